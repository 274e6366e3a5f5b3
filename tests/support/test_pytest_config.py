"""Reading pytest's configuration, and making it require the plugin."""

import pytest

from pytest_selectors.errors import SelectorsError
from pytest_selectors.support.edit_config import require_plugin
from pytest_selectors.support.settings import settings_near
from tests.repo import write

INI = "required_plugins = pytest-selectors\n"
TOML = 'required_plugins = ["pytest-selectors"]\n'
OPTIONS = "[tool.pytest.ini_options]\n"


@pytest.fixture
def project(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("pytest.ini", f"<[pytest]\n{INI}>"),
        ("pytest.ini", f"# é\n[pytest]  \n<{INI}>addopts = -q"),
        ("pytest.ini", "[pytest]\nrequired_plugins = <pytest-selectors >pytest-cov\n  b\n"),
        ("tox.ini", f"[tox]\nrequired_plugins = x\n[pytest]\n<{INI}>"),
        ("setup.cfg", f"[tool:pytest]\n<{INI}>; mine\n"),
        ("pytest.toml", f"[pytest]\n<{TOML}>"),
        ("pyproject.toml", f'[project]\nname = "x"\n<\n{OPTIONS}{TOML}>'),
        ("pyproject.toml", f"[tool.pytest] # native\n<{TOML}>xfail_strict = true\n"),
        (
            "pyproject.toml",
            f'{OPTIONS}required_plugins = [\n<  "pytest-selectors",\n>  "a"\n]\n',
        ),
        ("pyproject.toml", f'{OPTIONS}required_plugins = [<"pytest-selectors", >"a"]\n'),
        ("pyproject.toml", f"{OPTIONS}required_plugins = '<pytest-selectors >a'\n"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_requirement_is_inserted_once(project, name, template, newline):
    """The template shows what is inserted between < and >."""
    head, inserted, tail = template.replace("\n", newline).replace(">", "<").split("<")
    if not head:
        inserted = inserted.replace("\r", "")
    path = project.parent / name
    path.write_bytes((head + tail).encode())

    assert require_plugin(project).startswith("Added")
    assert require_plugin(project) == ""
    assert path.read_bytes().decode() == head + inserted + tail


@pytest.mark.parametrize(
    ("other", "made"),
    [
        ("tests/unit/test_a.py", "pytest.ini"),
        ("requirements-dev.txt", "pytest.ini"),
        ("server/scripts/test_a.py", "shop/pytest.ini"),
    ],
)
def test_a_new_file_is_at_the_root_only_if_that_is_a_python_project(project, other, made):
    write(project.parent / other, "")

    assert require_plugin(project).startswith("Added")
    assert (project.parent / made).read_text() == f"[pytest]\n{INI}"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[tool]\npytest = {addopts = ['-q']}\n"),
        ("pyproject.toml", "[tool.pytest]\nini_options.addopts = '-q'\n"),
        ("pytest.ini", "[pytest]\n  addopts = -q\n"),
    ],
)
def test_a_file_that_an_insertion_would_spoil_is_left_to_the_user(project, name, text):
    (project / name).write_text(text)

    assert require_plugin(project).startswith("Add pytest-selectors to `required_plugins` in")
    assert (project / name).read_text() == text


@pytest.mark.parametrize("value", ["600", "600.0", "'600'"])
def test_a_timeout_in_toml(project, value):
    (project / "pytest.toml").write_text(f"[pytest]\nselectors_timeout = {value}")

    assert settings_near(project).timeout == 600


@pytest.mark.parametrize("setting", ["timeout = true", "timeout = 0", "timeout = nan", "dbt = 1"])
def test_a_wrong_setting_is_named(project, setting):
    (project / "pytest.toml").write_text(f"[pytest]\nselectors_{setting}")

    with pytest.raises(SelectorsError, match=f"selectors_{setting.split()[0]} must be"):
        settings_near(project)


def test_an_unreadable_file_is_not_quoted(project):
    (project / "tox.ini").write_text("[pytest]\nhunter2\n")

    with pytest.raises(SelectorsError, match=r"tox\.ini:2: cannot be read") as caught:
        settings_near(project)
    assert "hunter2" not in str(caught.value)

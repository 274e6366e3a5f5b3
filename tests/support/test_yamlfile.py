"""YAML files of several documents, past the limits, and with secrets in them."""

import pytest

from pytest_selectors.errors import SelectorsError
from pytest_selectors.support import yamlfile


def test_every_document_keeps_its_lines(tmp_path):
    path = tmp_path / "a.yml"
    path.write_text("spec: {}\n---\njob: [a]\n")
    assert [(d.at.line, d.plain()) for d in yamlfile.parse_all(path.read_bytes(), str(path))] == [
        (1, {"spec": {}}),
        (3, {"job": ["a"]}),
    ]
    with pytest.raises(SelectorsError, match=r"a\.yml:2: invalid YAML: expected a single document"):
        yamlfile.load(path)
    assert yamlfile.parse_all(b"# nothing", "a.yml") == []


@pytest.mark.parametrize(
    "text",
    [
        "[" + "a," * 60 + "]",
        "---\n[a, b, c]\n" * 20,
        "---\n" * 60,
        "[&a [1, 2, 3], " + "*a," * 20 + "]",
        "---\n[&a [1, 2, 3], *a, *a, *a, *a]\n" * 3,
    ],
    ids=range(5),
)
def test_values_are_limited_however_they_are_written(monkeypatch, text):
    monkeypatch.setattr(yamlfile, "MAX_VALUES", 50)
    with pytest.raises(SelectorsError, match="past the limit of 50 values"):
        yamlfile.parse_all(text.encode(), "a.yml")


@pytest.mark.parametrize(
    "value",
    [
        *("!hunter2", "!hunter2!x", "*hunter2", "@hunter2", "%hunter2", "'hunter2", "hunter2: x"),
        *("!!int hunter2", "!!float hunter2", "!!bool hunter2", "!!timestamp hunter2"),
        *("!!binary hunter2é", "{{ hunter2 }}", '"hunter2\\q"', "hunter2\x07", "2024-13-45"),
    ],
)
def test_an_error_gives_the_line_and_never_the_value(value):
    with pytest.raises(SelectorsError, match=r"^profiles\.yml:2: ") as caught:
        yamlfile.parse(f"user: me\npassword: {value}".encode(), "profiles.yml").plain()
    assert "hunter2" not in str(caught.value)

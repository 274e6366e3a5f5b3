"""What is kept of a reading, and each thing that ends it."""

import re
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from msgspec import Struct

from pytest_selectors import jobs
from pytest_selectors.errors import Location
from pytest_selectors.jobs import cache, disk, readers
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.jobs.read import read_job
from pytest_selectors.model.project import Planner
from pytest_selectors.support import cache as store
from tests.jobs.shell.summary import summary, write


@pytest.fixture
def root(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    write(tmp_path, {"dbt_project.yml": "name: shop\n", "picks/a.txt": "a", "over/b.txt": "b"})
    return tmp_path


@pytest.fixture
def opened(monkeypatch):
    """The names of the files whose jobs are read afresh."""
    names = []
    read_file = readers.read_file

    def noting(file, given):
        names.append(file.name)
        return read_file(file, given)

    monkeypatch.setattr(readers, "read_file", noting)
    return names


def listing(root, *given):
    return {job.file.name: summary(job.calls) for job in find_jobs(root, *given)}


CHANGES = {
    "the job's file": ("dbt run", {"job.sh": "dbt test"}, "test"),
    "a file that it reads": ("dbt run -s $(cat picks/a.txt)", {"picks/a.txt": "b"}, "run -s b"),
    "a file that was missing": (". ./x.md; dbt run -s $X", {"x.md": "X=b"}, "run -s b"),
    "a folder that was missing": ("cd picks; [ -d ../new ] && dbt run", {"new/a.txt": ""}, "run"),
    "a pattern": ("dbt run -s picks/*", {"picks/b.txt": ""}, "run -s picks/a.txt picks/b.txt"),
    "a listing": ("dbt run; node go.js", {"go.js": "exec('dbt test')"}, "run; unread"),
    "a walk": ("dbt run -s picks/*", {"b/dbt_project.yml": ""}, "run -s <picks/*>"),
    "a copied folder": (
        "cp -r picks/. over; dbt run -s $(cat over/b.txt)",
        {"picks/b.txt": "c"},
        "run -s <over/b.txt>",
    ),
    "what git ignores": (
        "dbt run -s $(cat picks/a.txt)",
        {".git/info/exclude": "a.txt"},
        "run -s <picks/a.txt>",
    ),
}


@pytest.mark.parametrize(("script", "edit", "expected"), CHANGES.values(), ids=CHANGES)
def test_a_change_to_an_input_is_seen(root, script, edit, expected):
    write(root, {"job.sh": script})
    assert listing(root)["job.sh"] == summary(read_job(root / "job.sh").calls) != expected
    write(root, edit)
    assert listing(root)["job.sh"] == summary(read_job(root / "job.sh").calls) == expected


def link(root):
    (root / "link").symlink_to(root / "picks")


@pytest.mark.parametrize(
    ("ask", "change"),
    [
        (lambda root: disk.size(root / "picks/a.txt"), {"picks/a.txt": "longer"}),
        (lambda root: disk.resolve(root / "link"), link),
        (lambda root: disk.is_generated(root / "b/target"), {"b/dbt_project.yml": ""}),
        (lambda root: disk.repository_of(root / "picks"), {"picks/.git/HEAD": ""}),
        (lambda root: disk.names(root / "picks"), {"picks/b.txt": ""}),
        (lambda root: disk.glob(root, "*/*.txt"), {"picks/b.txt": ""}),
        (lambda root: disk.yaml_files_with(root, "word"), {"a.yml": "word"}),
    ],
    ids=["size", "links", "generated", "repository", "names", "pattern", "word"],
)
def test_each_question_is_an_input(root, ask, change):
    before = cache.remembered(root, str, lambda: str(ask(root)))
    if callable(change):
        change(root)
    else:
        write(root, change)
    assert cache.remembered(root, str, lambda: str(ask(root))) == str(ask(root)) != before


def test_a_new_job_and_a_deleted_one_are_seen(root):
    write(root, {"a.sh": "dbt run"})
    assert list(listing(root)) == ["a.sh"]
    (root / "a.sh").rename(root / "b.sh")
    assert list(listing(root)) == ["b.sh"]


def test_values_and_variables_are_inputs(root):
    write(root, {"job.sh": "dbt run -s $A"})
    for given, expected in [(({}, {}), "<A>"), (({"A": "x"}, {}), "x"), (({}, {"A": "y"}), "y")]:
        assert listing(root, *given)["job.sh"] == f"run -s {expected}"
        assert summary(read_job(root / "job.sh", None, *given).calls) == f"run -s {expected}"


def test_an_edit_has_only_the_files_that_rest_on_it_read_again(root, opened):
    write(root, {"a.sh": "./shared.sh", "b.sh": "./shared.sh", "c.sh": "dbt test"})
    write(root, {"shared.sh": "dbt run"})
    first = find_jobs(root)
    opened.clear()
    assert find_jobs(root) == first
    assert opened == []
    write(root, {"shared.sh": "dbt build"})
    find_jobs(root)
    assert sorted(opened) == ["a.sh", "b.sh", "shared.sh"]


def test_a_search_that_two_jobs_share_is_an_input_of_both(root):
    write(root, dict.fromkeys(["a.sh", "b.sh"], "dbt run; node go.js"))
    write(root, {"go.js": "require('./lib')", "lib.js": ""})
    assert set(listing(root).values()) == {"run"}
    write(root, {"lib.js": "exec('dbt test')"})
    assert [listing(root)[name] for name in ("a.sh", "b.sh")] == ["run; unread"] * 2


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(store, "_own_code", lambda: "another release"),
        lambda patch: patch.setattr(sys, "version", "another Python"),
        lambda patch: patch.chdir("/"),
    ],
    ids=["package", "Python", "folder"],
)
def test_the_surroundings_are_inputs(root, opened, monkeypatch, change):
    write(root, {"job.sh": "dbt run"})
    find_jobs(root)
    change(monkeypatch)
    find_jobs(root)
    assert opened == ["job.sh", "job.sh"]


def test_switching_schedules_on_is_an_input(root, opened):
    write(root, {"job.sh": "dbt run"})
    find_jobs(root)
    find_jobs(root, schedules_on=True)
    assert opened == ["job.sh", "job.sh"]


def test_the_clock_is_an_input(tmp_path, monkeypatch):
    moment = datetime.now() + timedelta(days=1)
    assert not cache.remembered(tmp_path, bool, lambda: disk.has_passed(moment))
    monkeypatch.setattr("time.time", lambda: moment.timestamp() + 1)
    assert cache.remembered(tmp_path, bool, lambda: disk.has_passed(moment))


class Narrowing(Planner, Struct, frozen=True, tag=f"{__name__}:Narrowing"):
    folders: tuple[Path, ...]


def test_a_planner_comes_back_with_its_call(tmp_path):
    plain = Call(at=Location("a"), text="")
    calls = [plain, Call(at=Location("b"), text="", planner=Narrowing((tmp_path,)))]
    cache.remembered(tmp_path, list[Call], lambda: calls)
    assert cache.recall(tmp_path, list[Call]) == calls


def test_what_would_come_back_changed_is_not_kept(tmp_path):
    assert cache.remembered(tmp_path, list, lambda: [(1, 2)]) == [(1, 2)]
    assert cache.recall(tmp_path, list) is None


@pytest.mark.slow
def test_a_warm_run_imports_no_reader(root):
    write(root, {"job.sh": "dbt run"})
    find_jobs(root)
    read_job(root / "job.sh")
    code = f"""if True:
        import sys, pathlib
        from pytest_selectors.jobs import discover, read
        (job,) = discover.find_jobs(pathlib.Path({str(root)!r}))
        assert read.read_job(job.file).calls
        print(*sys.modules)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert re.findall(r"jobs\.(?:shell|formats|python|signs|readers)\S*", done.stdout) == []


def test_the_readers_reach_files_only_through_disk():
    direct = re.compile(
        r"(?<!disk)\.(is_file|is_dir|exists|read_text|read_bytes|iterdir|r?glob|stat|resolve)\("
        r"|\bos\.(listdir|scandir|walk|path\.(is(file|dir|link)|exists|getsize|realpath))\("
        r"|yamlfile\.(load|load_all|read_bytes)\(|(?<![\w.\"'])open\(|\.(now|today)\(\)"
    )
    folder = Path(jobs.__file__).parent
    outside = "load/", "python/cosmos/named_selectors.py"  # a subprocess, and a planner
    found = []
    for file in folder.rglob("*.py"):
        name = file.relative_to(folder).as_posix()
        if name not in ("disk.py", "own_files.py", "digest.py") and not name.startswith(outside):
            found += [f"{name}: {match[0]}" for match in direct.finditer(file.read_text())]
    assert found == []


def test_a_file_that_only_speaks_of_a_script_is_not_read(root, opened):
    speaking = '# go.sh\necho "now run go.sh again"\ncat <<END\n./go.sh\nEND\n'
    write(root, {"go.sh": "dbt run", "help.sh": speaking, "ci.sh": f"{speaking}./go.sh"})
    write(root, {"piped.sh": "cat <<END | sh\n./go.sh\nEND\n"})
    write(root, {"values.yaml": "command: dbt-docs", "deploy.sh": "helm up -f values.yaml"})
    assert list(listing(root)) == ["ci.sh", "go.sh", "piped.sh"]
    assert sorted(opened) == ["ci.sh", "go.sh", "piped.sh", "values.yaml"]


def test_a_file_that_a_followed_script_may_write_is_no_longer_known(root):
    script = 'import os\nopen("picks/a.txt", "w").write("b")\nos.system("dbt seed")\n'
    write(root, {"job.sh": "python pick.py; dbt run -s $(cat picks/a.txt)", "pick.py": script})

    assert listing(root)["job.sh"] == "seed; run -s <picks/a.txt>"

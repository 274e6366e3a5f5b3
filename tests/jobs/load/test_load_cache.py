"""An import is repeated when anything that it depended on has changed, and only then."""

import os
import shutil
import sys
from datetime import date
from types import SimpleNamespace

import pytest

from pytest_selectors.jobs.load import importing
from pytest_selectors.model.selection import Text
from pytest_selectors.support.past_checkout import PastCheckout
from pytest_selectors.support.settings import Settings
from tests.repo import write

HEADER = """\
import glob, json, os, pathlib, sqlite3, subprocess, sys
open("../imports", "a").write(".")
"""


class Plans:
    """A repository whose one job is named by an expression."""

    def __init__(self, home):
        self.home = home
        self.root = home / "repo"
        self.packages = home / "site-packages"
        self.packages.mkdir()
        self.manifest = b'{"metadata": {}, "value": "old"}'
        self.env = {"PYTHONPATH": str(self.packages)}
        self.python = sys.executable

    def define(self, expression):
        write(self.root / "plans.py", f"{HEADER}jobs = [{{'name': str({expression})}}]\n")

    def name(self, past=None):
        project = SimpleNamespace(name="p", release="1.11", manifest_json=lambda: self.manifest)
        target, settings = Text("plans:jobs", None), Settings(python=self.python, past=past)
        root = past.copy if past else self.root
        result = importing.Importer(target, root, settings, project, self.env).result()
        return result.error or result.selections[0]["name"]

    @property
    def imports(self):
        return len((self.home / "imports").read_text())


@pytest.fixture
def plans(tmp_path):
    return Plans(tmp_path)


def rewrite(path, text):
    """Leaves the modification time as it was, as an edit within one second may."""
    before = path.stat() if path.exists() else None
    write(path, text)
    if before:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("expression", "file", "old"),
    [
        ("__import__('helper').VALUE", "repo/helper.py", "VALUE = 'old'"),
        ("open('list.txt').read()", "repo/list.txt", "VALUE = 'old'"),
        ("open('../outside.txt').read()", "outside.txt", "VALUE = 'old'"),
        ("glob.glob('jobs/*.yml')", "repo/jobs/new.yml", None),
        ("os.listdir('jobs')", "repo/jobs/new.yml", None),
        ("os.path.exists('jobs/new.yml')", "repo/jobs/new.yml", None),
        ("pathlib.Path('jobs/new.yml').is_file()", "repo/jobs/new.yml", None),
        ("__import__('importlib.util').util.find_spec('more')", "site-packages/more.py", None),
    ],
)
def test_a_changed_file_is_seen(plans, expression, file, old):
    plans.define(expression)
    write(plans.root / "jobs/other.yml", "")
    if old:
        write(plans.home / file, old)
    before = plans.name()
    assert (plans.name(), plans.imports) == (before, 1)

    rewrite(plans.home / file, "VALUE = 'new'")

    assert plans.name() != before


@pytest.mark.parametrize(
    ("expression", "changed", "imports"),
    [
        ("open('jobs/a.yml').read()", "README.md", 1),
        ("open('jobs/a.yml').read()", "NOTES.md", 1),
        ("sorted(os.listdir())", "NOTES.md", 2),
        ("bool(__import__('importlib.util').util.find_spec('more'))", "more.py", 2),
        ("os.path.abspath('jobs/a.yml')", "README.md", 1),
        ("open('jobs/a.yml').read()", "jobs/a.yml", 2),
        ("open('link/a.yml').read()", "jobs/a.yml", 2),
        ("sorted(os.listdir('jobs'))", "jobs/more/new.yml", 2),
        ("os.path.isdir('jobs/more')", "jobs/more/new.yml", 2),
    ],
)
def test_another_commit_is_imported_only_if_an_input_differs(plans, expression, changed, imports):
    plans.define(expression)
    write(plans.root / "jobs/a.yml", "old")
    write(plans.root / "README.md", "old")
    (plans.root / "link").symlink_to("jobs")
    copy = shutil.copytree(plans.root, plans.home / "copy", symlinks=True)
    write(plans.root / changed, "new")
    plans.name()

    found = plans.name(PastCheckout(copy, plans.root, [changed]))

    assert plans.imports == imports
    plans.root = copy
    assert found == plans.name()


def test_a_new_file_that_is_no_module_changes_nothing(plans):
    plans.define("__import__('importlib.metadata').metadata.version('pytest')")
    plans.name()
    write(plans.root / ".pytest_cache/README.md", "")
    write(plans.root / "report.json", "")
    plans.name()

    assert plans.imports == 1


def test_an_upgraded_package_is_seen(plans):
    plans.define("__import__('library').VALUE")
    write(plans.packages / "library.py", "VALUE = 'old'")
    assert [plans.name(), plans.name(), plans.imports] == ["old", "old", 1]

    write(plans.packages / "library.py", "VALUE = 'newer'")

    assert plans.name() == "newer"


@pytest.mark.parametrize("expression", ["os.getenv('TAG')", "'TAG' in list(os.environ)"])
def test_a_changed_variable_is_seen(plans, expression):
    plans.define(expression)
    before = plans.name()
    plans.env["TAG"] = "hourly"

    assert plans.name() != before


def test_a_variable_that_was_not_read_changes_nothing(plans):
    plans.define("os.getenv('TAG')")
    plans.name()
    plans.env["OTHER"] = "1"

    assert (plans.name(), plans.imports) == ("None", 1)


def test_a_changed_graph_is_seen(plans):
    plans.define("json.load(open('target/manifest.json'))['value']")
    assert plans.name() == "old"
    plans.manifest = plans.manifest.replace(b"old", b"new")

    assert plans.name() == "new"


def test_the_next_day_imports_again(plans, monkeypatch):
    plans.define("'daily'")
    plans.name()
    monkeypatch.setattr(importing, "date", SimpleNamespace(today=lambda: date(2000, 1, 1)))
    plans.name()

    assert plans.imports == 2


@pytest.mark.parametrize(
    "expression",
    [
        "sqlite3.connect('jobs.db') and 'a'",
        "subprocess.check_output([sys.executable, '-V']) and 'a'",
        "__import__('socket').getaddrinfo('127.0.0.1', 1) and 'a'",
        "__import__('psycopg2').connect()",
        "__import__('polars').read_csv()",
    ],
)
def test_an_import_that_cannot_be_watched_is_never_kept(plans, expression):
    write(plans.packages / "psycopg2.py", "def connect(): return 'a'")
    write(plans.packages / "polars.py", "def read_csv(): return 'a'")
    plans.define(expression)

    assert [plans.name(), plans.name(), plans.imports] == ["a", "a", 2]


def test_an_import_through_a_launcher_is_never_kept(plans):
    launcher = write(plans.home / "python", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    launcher.chmod(0o755)
    plans.python = str(launcher)
    plans.define("'a'")

    assert [plans.name(), plans.name(), plans.imports] == ["a", "a", 2]


def test_a_file_that_the_import_rewrites_as_it_was_changes_nothing(plans):
    state = write(plans.root / "state.json", "{}")
    os.utime(state, (0, 0))
    plans.define("(f := pathlib.Path('state.json')).exists() and f.write_text(f.read_text())")

    assert [plans.name(), plans.name(), plans.imports] == ["2", "2", 1]


def test_code_that_reads_every_variable_is_kept_from_one_test_to_the_next(plans, monkeypatch):
    plans.define("'PYTEST_CURRENT_TEST' in dict(os.environ)")
    plans.name()
    monkeypatch.setenv("PYTEST_CURRENT_TEST", "another")

    assert (plans.name(), plans.imports) == ("False", 1)

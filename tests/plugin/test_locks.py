"""--selectors-record and --selectors-update with a lock, through pytest."""

import json
import shutil

import pytest

from tests.repo import SPEC

LOCK = SPEC.replace(".yml", ".lock")
CHECKS = [f"{{name: {tag}, select: 'tag:{tag}', expect: {{locked: true}}}}" for tag in ("a", "b")]


def tag(repo, **tags):
    """Makes the project one of these tables, each with a tag for each letter."""
    path = repo.folder / "compiled.json"
    graph = json.loads(path.read_text())
    tables = [
        {"type": "table", "target": {"schema": "s", "name": name}, "tags": list(letters)}
        for name, letters in tags.items()
    ]
    kept = {key: graph[key] for key in ("projectConfig", "dataformCoreVersion")}
    path.write_text(json.dumps(kept | {"tables": tables}))


def nodes(repo):
    return (repo.folder / LOCK).read_text().split("\n\n")[-1].splitlines()


@pytest.fixture
def locked(recorded):
    shutil.rmtree(recorded.folder / "definitions")
    recorded.spec(*CHECKS)
    tag(recorded, one="a", two="b", three="")
    recorded.pytest().fails("the lock is missing")
    recorded.pytest("--selectors-record").passes(f"{LOCK}: updated its nodes: 3 added")
    return recorded


def test_only_an_update_accepts_a_move(locked):
    tag(locked, one="a", two="b", three="b", new="a")
    locked.pytest("--selectors-record").fails("1 failed", "three")
    assert nodes(locked) == ["s.new: a", "s.one: a", "s.three:", "s.two: b"]
    locked.pytest("--selectors-update").passes("b: accepted: 1 newly selected", "+ three")
    locked.pytest().passes()


@pytest.mark.slow
def test_a_partial_run_neither_reddens_nor_excuses_the_checks_that_it_leaves_out(locked):
    tag(locked, one="a", two="b", three="", new="ab")
    locked.pytest("--selectors-update", f"{SPEC}::a").passes()
    locked.pytest().passes()
    tag(locked, one="a", two="b", three="ab", new="ab")
    locked.pytest("--selectors-update", f"{SPEC}::a").passes()
    locked.pytest().fails(f"FAILED {SPEC}::b", "1 failed", "three")


def test_a_conflict_is_not_updated_away(locked):
    conflicted = (locked.folder / LOCK).read_text() + "=======\n"
    locked.write(LOCK, conflicted)
    locked.pytest("--selectors-update").fails("merge conflict")
    assert (locked.folder / LOCK).read_text() == conflicted


@pytest.mark.slow
def test_under_xdist_one_lock_gets_every_workers_checks(locked):
    expected = nodes(locked)
    (locked.folder / LOCK).unlink()
    run = locked.pytest("--selectors-record", "-n", "2").passes()
    assert (nodes(locked), run.text.count("updated its nodes")) == (expected, 1)


def test_an_update_removes_a_needless_waiver(locked):
    check = "{name: a, select: 'tag:a', expect: {within: 'one'}%s}"
    expected = locked.spec(check % "").read_text()
    spec = locked.spec(check % ", except: {within: {two: was shared}}")
    locked.pytest("--selectors-record").fails("not needed")
    locked.pytest("--selectors-update").passes("a: removed the waiver for two")
    assert spec.read_text() == expected

"""The lock's file: its format, what recording and updating do to it, and how it merges."""

import errno
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.findings import LockUpdate
from pytest_selectors.model.recording import RecordedGap, RecordedSubject, Recording
from pytest_selectors.spec.lock import lock_path, read_lock, write_lock
from pytest_selectors.spec.lock_format import Lock, format_lock, parse_lock

STORED = (Path(__file__).parents[1] / "stored" / "lock-v1.lock").read_text()
SECOND = (Path(__file__).parents[1] / "stored" / "lock-v2.lock").read_text()


@pytest.fixture
def spec(tmp_path):
    return tmp_path / "a.selectors.yml"


def seen(spec, check, selected, nodes, locked=("one", "two")):
    """Each letter is a node."""
    subject = RecordedSubject(marks={"": {"sure": frozenset(selected)} if selected else {}})
    recording = Recording(known=frozenset(nodes), subjects={check: subject})
    return LockUpdate(
        file=str(spec),
        check=check,
        recording=recording,
        locked_checks=tuple(locked),
        has_guard=True,
    )


def selected_by(lock, check):
    return lock.checks[check].subjects[check].members()


def held(spec, check):
    lock = read_lock(spec)
    return "".join(sorted(selected_by(lock, check))), "".join(sorted(lock.checks[check].known))


def node_lines(spec):
    return lock_path(spec).read_text().split("\n\n")[-1].splitlines()


@pytest.mark.parametrize(
    "saved",
    [
        STORED.encode(),
        STORED.replace("\n", "\r\n").encode("utf-8-sig"),
        STORED.replace("\n", "  \n").replace(": ", ":\t").rstrip().encode(),
        (STORED + "# mine\nmodel.library.fct_holds: hourly\n").encode(),
    ],
    ids=["as written", "BOM and CRLF", "stray spaces", "a line twice"],
)
def test_the_stored_format_opens_however_it_is_saved(spec, saved):
    lock_path(spec).write_bytes(saved)
    lock = read_lock(spec)
    assert len(lock.known) == 6
    assert selected_by(lock, "month end") == {"model.library.fct_fines"}
    assert "source.library.front desk.loans" in selected_by(lock, "nightly")
    assert lock.known - lock.checks["month end"].known == {"model.library.fct_new"}
    assert lock.checks["nightly"].known == lock.known
    assert lock.guard is None


def test_version_1_loses_nothing_when_it_is_written_again():
    written = format_lock(parse_lock(STORED.encode(), Path()))
    assert written.splitlines()[1:] == ["version 2", *STORED.splitlines()[2:]]


def test_version_2_opens_and_is_what_is_written():
    lock = parse_lock(SECOND.replace("\n", " \r\n").encode("utf-8-sig"), Path())
    nightly = lock.guard.subjects["job:nightly"]
    assert (nightly.schedule, nightly.wait, len(nightly.runs)) == ("0 2 * * *", "1d", 2)
    assert nightly.marks["us"] == {
        "possible": {"model.library.fct_loans"},
        "refresh": {"model.library.fct_loans"},
    }
    assert lock.guard.subjects["job:hourly"].marks["prod"]["tests"] == {"model.library.fct_loans"}
    assert lock.guard.tests == {"model.library.fct_loans": "0a1b2f00ba"}
    assert RecordedGap("reads", "model.library.dim_branches", "job:nightly") in lock.guard.gaps
    assert lock.known - lock.guard.known == {"test.library.unique_fct_holds_id.5e1f"}
    assert format_lock(lock) == SECOND


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (STORED + "<<<<<<< HEAD\n", r"lock:14: .*merge conflict"),
        ("<<<<<<< HEAD\n" + STORED, r"lock:1: .*merge conflict"),
        (STORED.replace("version 1", "version 3"), r"lock:2: .*version 3.*Upgrade"),
        (STORED.replace("version 1", ""), r"lock:4: .*does not start with its `version`"),
        ("", "does not start with its `version`"),
        (STORED + "model.library.fct_holds:\n", r"lock:14: .*fct_holds has two lines"),
        (STORED + "model.library.cut_sho", r"lock:14: .*not a line that a lock can have"),
        (STORED + 'a: "open', r"lock:14: .*not a line that a lock can have"),
        (SECOND + "job hourly wait 2h", r"lock:\d+: .*job hourly wait has two lines"),
        (STORED.encode("utf-16"), "UTF-8"),
    ],
    ids=range(10),
)
def test_a_lock_that_cannot_be_trusted_is_neither_read_nor_replaced(spec, data, message):
    data = data if isinstance(data, bytes) else data.encode()
    lock_path(spec).write_bytes(data)
    with pytest.raises(SelectorsError, match=message):
        read_lock(spec)
    with pytest.raises(SelectorsError, match=message):
        write_lock([seen(spec, "one", "a", "ab")])
    assert lock_path(spec).read_bytes() == data


def test_two_specs_cannot_share_a_lock(spec):
    spec.touch()
    spec.with_suffix(".yaml").touch()
    with pytest.raises(SelectorsError, match="would share this lock"):
        write_lock([seen(spec, "one", "a", "a")])


def test_an_unchanged_lock_is_not_written_even_in_an_older_version(spec):
    lock_path(spec).write_text("version 1\ncheck one\na: one\n")
    assert write_lock([seen(spec, "one", "a", "a")]) == []
    assert lock_path(spec).read_text().startswith("version 1")


def test_a_node_stays_new_to_a_check_that_did_not_run(spec):
    write_lock([seen(spec, "one", "a", "ab"), seen(spec, "two", "b", "ab")])
    write_lock([seen(spec, "one", "ac", "ac")])
    assert node_lines(spec) == ["a: one", "b: ?one two", "c: one ?two"]
    assert held(spec, "two") == ("b", "ab")
    write_lock([seen(spec, "two", "c", "ac")])
    assert node_lines(spec) == ["a: one", "c: one two"]


def test_a_check_that_is_no_longer_locked_is_dropped(spec):
    write_lock([seen(spec, "one", "a", "a"), seen(spec, "two", "z", "z")])
    assert "two: dropped" in write_lock([seen(spec, "one", "a", "a", locked=["one"])])[1]
    assert node_lines(spec) == ["a: one"]


def test_writing_keeps_line_ends_and_a_full_disk_loses_nothing(spec, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    lock_path(spec).write_bytes(b"version 1\r\n")
    write_lock([seen(spec, "one", "a", "a")])
    before = lock_path(spec).read_bytes()
    assert before.endswith(b"check one\r\n\r\na: one\r\n")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SelectorsError, match=r"not updated: .*No space left"):
        write_lock([seen(spec, "one", "ab", "ab")])
    assert [path.read_bytes() for path in spec.parent.iterdir()] == [before]


def test_branches_that_add_and_move_other_nodes_merge_cleanly(spec, tmp_path):
    def branch(name, selected, nodes):
        write_lock([seen(spec, "one", selected, nodes)])
        return lock_path(spec).rename(tmp_path / name)

    sides = [branch("ours", "ab", "abceg"), branch("base", "a", "aceg"), branch("x", "ag", "acefg")]
    subprocess.run(["git", "merge-file", *sides], check=True)
    sides[0].rename(lock_path(spec))
    assert held(spec, "one") == ("abg", "abcefg")


NAMES = st.sampled_from(["a", "check", "version", "?a", "a b", "#", "=======", 'a": b']) | st.text()


@pytest.mark.slow
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_a_run_changes_nothing_for_the_checks_that_it_leaves_out(tmp_path_factory, data):
    spec = tmp_path_factory.mktemp("lock") / "a.selectors.yml"
    checks = data.draw(st.lists(NAMES, min_size=2, max_size=3, unique=True))
    for _ in range(4):
        before = (read_lock(spec) or Lock()).checks
        check = data.draw(st.sampled_from(checks))
        selected = data.draw(st.frozensets(NAMES, max_size=3))
        nodes = selected | data.draw(st.frozensets(NAMES, max_size=3))
        write_lock([seen(spec, check, selected, nodes, locked=checks)])
        after = read_lock(spec).checks
        assert (after[check].subjects[check].members(), after[check].known) == (selected, nodes)
        assert after == before | {check: after[check]}

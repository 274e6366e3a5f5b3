"""Which of a script's calls wait for which, and which of them leave no run without one."""

import pytest

from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.conditions import in_words, one_always_holds
from pytest_selectors.jobs.order import between
from pytest_selectors.jobs.read import read_job
from tests.jobs.shell.summary import write

MAKEFILE = """\
.PHONY: all a b last
all: a b
last: a
\tdbt run -s b
a:
\tdbt run -s a
b:
\tdbt run -s b
"""


@pytest.fixture
def read(tmp_path):
    """The calls of a script in which A, B and C each stand for a call."""

    def calls(script):
        for name in "ABC":
            script = script.replace(name, f"dbt run -s {name.lower()}")
        write(tmp_path, {".git/HEAD": "", "Makefile": MAKEFILE, "job.sh": script})
        write(tmp_path, {"a.sh": "dbt run -s a", "a.py": "import os\nos.system('dbt run -s a')"})
        return classify(read_job(tmp_path / "job.sh").calls)

    return calls


def selecting(calls, *names):
    return [call for call in calls if call.command.arguments[-1] in names]


@pytest.mark.parametrize(
    ("script", "order"),
    [
        ("A; B", "BEFORE"),
        ("B && A", "AFTER"),
        ("f() { B; }; A; f", "BEFORE"),
        ("./a.sh; B", "BEFORE"),
        ("B; python -m a", "AFTER"),
        ("x=$(A); B", "BEFORE"),
        ("A | tee log; B", "BEFORE"),
        ("A | B", "PARALLEL"),
        ("A & B; wait", "PARALLEL"),
        ("(A; C) & B & wait", "PARALLEL"),
        ("(A; B) & C; wait", "BEFORE"),
        ("A & C & wait; B", "BEFORE"),
        ("A & (wait); B; wait", "PARALLEL"),
        ("A & if x; then wait; fi; B", "UNKNOWN"),
        ("A & wait $pid; B", "UNKNOWN"),
        ("A & B", "UNKNOWN"),
        ("docker run -d image A; B", "UNKNOWN"),
        ("make all", "BEFORE"),
        ("make -j 1 all", "BEFORE"),
        ("make -j 4 all", "PARALLEL"),
        ("make --jobs=2 a b", "PARALLEL"),
        ("make -j last", "BEFORE"),
        ("make -j a; B", "BEFORE"),
    ],
)
def test_order(read, script, order):
    calls = read(script)
    (a,), (b,) = selecting(calls, "a"), selecting(calls, "b")
    assert between(a.position, b.position).name == order


@pytest.mark.parametrize(("script", "count"), [("A; A", 1), ("A & A & A & wait", 2)])
def test_a_repeated_command_is_listed_again_only_if_it_can_collide(read, script, count):
    assert len(read(script)) == count


@pytest.mark.parametrize(
    ("script", "is_sure"),
    [
        ("if x; then A; else B; fi", True),
        ("if x || y; then A; else B; fi", True),
        ("if x && y; then A; else B; fi", True),
        ("if x; then C; fi; if y; then A; else B; fi", True),
        ("if x; then C; if y; then A; else B; fi; else A; fi", True),
        ("case $1 in x) A;; y) B;; z) A;; *) exit 1;; esac", True),
        ("s=a; if x; then s=b; fi; dbt run -s $s", True),
        ("if x; then A; elif y; then B; fi", False),
        ("if x; then A; elif y; then B; else C; fi", False),
        ("if x; then A; fi; if ! x; then B; fi", False),
        ("trap 'A' err; C; if x; then B; fi", False),
        ("x || exit 0; if y; then A; else B; fi", False),
        ("f() { if x; then $1; else $2; fi; }; f 'A' true; f true 'B'", False),
    ],
)
def test_whether_every_run_has_one_of_two_calls(read, script, is_sure):
    calls = selecting(read(script), "a", "b")
    assert [call.status.value for call in calls] == ["possible", "possible"]
    assert one_always_holds([way for call in calls for way in call.ways]) is is_sure


def test_a_trap_that_only_notes_each_command_leaves_the_calls_sure(read):
    noting, other = read("trap 'last=$_' debug; A"), read("trap 'exit' debug; A")
    assert [call.status.value for call in noting] == ["sure"]
    assert [call.status.value for call in other] == ["unread", "possible"]


def test_the_wording_of_a_condition_survives_an_edit_above_it(read):
    script = 'if grep -q hunter2 /etc/x; then A; fi; [ "$1" = x ] || exit 0; B'
    wordings = [in_words(call.conditions) for call in read(script)]
    assert wordings == ["a test in job.sh is true", "the test of 1 is true"]
    assert [in_words(call.conditions) for call in read(f"\n\n{script}")] == wordings


def test_a_recipe_is_read_once_for_all_the_ways_that_give_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_selectors.jobs.context.MAX_STEPS", 1000)
    flags = "".join(f"F{n} := $(if $(shell ask {n}),-x)\n" for n in range(4))
    makefile = flags + "all:\n\t" + "check; " * 100 + "\n\tdbt run\n"
    write(tmp_path, {".git/HEAD": "", "Makefile": makefile})
    (call,) = classify(read_job(tmp_path / "Makefile", "all").calls)
    assert (call.label, call.status.value) == ("dbt run", "sure")

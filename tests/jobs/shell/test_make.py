"""Makefiles as jobs. test_against_bash.py compares generated ones with GNU make."""

import pytest

from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.formats import open_file
from pytest_selectors.jobs.read import read_job
from tests.jobs.shell.summary import summary, write

MAKEFILE = """\
DBT := dbt
SELECT ?= tag:$(TAG) # which
TAG = a
TAG += b
export DBT_TARGET = ci
ifdef CI
STATE = new
else
STATE = all
endif
define twice
dbt run -s $(1)
@dbt test -s $(1)
endef
.PHONY: run all
all: run seed $(wildcard *.sql)
run: seed
\t@cd dbt && $(DBT) run \\
\t  -s $(SELECT)
seed: ; -dbt seed -s '$$x'
own: TAG = c
own: run
calls:
\t$(call twice,x)
\t$(MAKE) test-y
test-%:
\tdbt test -s $*
state:
\tdbt run -s $(STATE) $(UNSET)
conditional:
ifeq ($(X),y)
\tdbt run
endif
snapshots:
\tdbt snapshot
seeds: a.sql
\tdbt seed
.stamp:
\tdbt run && touch $@
loop:
\t$(MAKE) loop
"""


def read(root, text, target, **values):
    files = {".git/HEAD": "", "dbt/keep": "", "snapshots/keep": "", "seeds/keep": "", "a.sql": ""}
    write(root, files | {"Makefile": text, "prod.env": "DBT_TARGET=prod\n"})
    return read_job(root / "Makefile", target, values).calls


@pytest.mark.parametrize(
    ("target", "values", "expected"),
    [
        ("all", {}, "seed -s $x; run -s tag:a b"),
        ("own", {}, "seed -s $x; run -s tag:c"),
        ("run", {"SELECT": "x"}, "seed -s $x; run -s x"),
        ("calls", {}, "run -s x; test -s x; test -s y"),
        ("test-z", {}, "test -s z"),
        ("state", {}, "run -s all <UNSET>?; run -s new <UNSET>?"),
        ("state", {"CI": "1", "UNSET": ""}, "run -s new"),
        ("conditional", {}, "run?"),
        ("conditional", {"X": "y"}, "run"),
        ("snapshots", {}, "snapshot (idle)"),  # a folder has that name, and it is not phony
        ("seeds", {}, "seed?"),
        (".stamp", {}, "run?"),
    ],
)
def test_reads(tmp_path, target, values, expected):
    assert summary(read(tmp_path, MAKEFILE, target, **values)) == expected


def test_places_and_surroundings(tmp_path):
    seed, run = classify(read(tmp_path, MAKEFILE, "run"))
    assert (seed.at.line, seed.steps, seed.command.folder) == (20, ("run", "seed"), tmp_path)
    assert (run.at.line, run.command.folder) == (18, tmp_path / "dbt")
    assert run.command.env == {"DBT_TARGET": "ci"}
    lines = {job.name: job.line for job in open_file(tmp_path / "Makefile").jobs()}
    assert (lines["all"], lines["state"]) == (16, 28)


@pytest.mark.parametrize(
    ("head", "values", "target", "needs"),
    [
        ('include prod.env\nexport $(shell sed "s/=.*//" prod.env)', {}, "prod", ()),
        ("include prod.env\nexport", {}, "prod", ()),
        ("include prod.env", {}, None, ()),
        ("-include .env\nexport", {}, None, (".env",)),
        ("-include local.mk", {}, None, ("local.mk",)),
        ("-include .env\nexport", {".env": "DBT_TARGET=x"}, "x", ()),
        ("ifneq (,$(wildcard .env))\ninclude .env\nendif", {}, None, (".env",)),
        ("ifneq (,$(wildcard .env))\ninclude .env\nendif", {".env": ""}, None, ()),
    ],
)
def test_includes(tmp_path, head, values, target, needs):
    [call] = classify(read(tmp_path, f"{head}\ngo:\n\tdbt run\n", "go", **values))
    assert (call.command.env.get("DBT_TARGET"), call.needs, call.conditions) == (
        target,
        needs,
        set(),
    )


def test_conditionals_that_do_not_touch_a_call_leave_it_sure(tmp_path):
    head = "".join(f"ifdef V{n}\nX{n} = 1\nendif\n" for n in range(12))
    assert summary(read(tmp_path, head + "go:\n\tdbt run\n", "go")) == "run"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("include shared.mk\ngo:\n\tdbt run", "shared.mk was not found"),
        (".SECONDEXPANSION:\ngo:\n\tdbt run", "this kind of rule"),
        ("SHELL = python\ngo:\n\tdbt run", "SHELL"),
        ("go: absent\n\tdbt run", "no rule for absent"),
        ("go:\n\t$(MAKE) go\n\t# dbt", "past the limit"),
        ("go:\n" + "".join(f"ifdef V{n}\n\tdbt run\nendif\n" for n in range(7)), "64 ways"),
    ],
)
def test_refuses(tmp_path, text, cause):
    unread = [call for call in read(tmp_path, text + "\n", "go") if call.command is None]
    assert cause in unread[0].cause
    assert unread[0].has_sign


def test_conditionals_in_other_recipes_do_not_multiply_the_ways(tmp_path):
    others = "".join(f"t{n}:\nifdef V{n}\n\techo {n}\nendif\n" for n in range(9))
    own = "run: step\nstep:\nifdef FULL\n\tdbt run\nendif\n\tdbt test\n"
    (tmp_path / "Makefile").write_text(others + own)

    calls = classify(read_job(tmp_path / "Makefile", "run").calls)

    assert {call.label: call.status.value for call in calls} == {
        "dbt run": "possible",
        "dbt test": "sure",
    }

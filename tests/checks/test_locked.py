"""`locked: true` is exact about the nodes that exist, and calm about new and deleted ones."""

import pytest

from tests.repo import SPEC

LOCK = "selector_tests/a.selectors.lock"


@pytest.fixture
def locked(tiny):
    tiny.check("select: 'tag:daily', expect: {locked: true}", "--selectors-record").passes()
    return tiny


def test_a_missing_lock_or_check_fails_until_it_is_recorded(locked):
    locked.pytest().passes()
    locked.edit(SPEC, "name: it", "name: other")
    locked.pytest().fails("the lock lacks this check", "--selectors-record")
    (locked.folder / LOCK).unlink()
    locked.pytest().fails("the lock is missing")


def test_a_known_node_may_not_change_side_and_only_update_accepts_it(locked):
    locked.edit("models/inline.sql", "tags=['daily']", "tags=['weekly']")
    locked.write("models/base.sql", "{{ config(tags=['daily']) }} select 1")
    locked.write("models/marts/mart.sql", "{{ config(enabled=false) }} select 1")
    locked.write("models/marts/fresh.sql", "select 1")
    (locked.folder / "models/described.sql").unlink()
    moves = [
        "1 newly selected, 2 no longer selected",
        "+ base",
        "- inline",
        "- mart",
        "is disabled",
    ]

    run = locked.pytest().fails(*moves, "--selectors-update")
    assert "fresh" not in run.text
    assert "described" not in run.text
    locked.pytest("--selectors-record").fails(*moves)
    assert "model.tiny.fresh: it\n" in locked.read(LOCK)
    assert "described" not in locked.read(LOCK)
    locked.pytest("--selectors-update").passes()
    locked.pytest().passes()


def test_a_failure_is_diagnosed_and_mutation_trusts_the_lock(tiny):
    tiny.check("select: 'tag:daily,base+', expect: {locked: true}", "--selectors-record").passes()
    tiny.pytest("--selectors-mutate").passes()
    tiny.edit(SPEC, "daily,", "daily ")

    tiny.pytest().fails("2 newly selected", "As an intersection, with a comma")


def test_a_dead_term_is_never_recorded(locked):
    before = locked.read(LOCK)
    locked.edit(SPEC, "tag:daily", "base tag:dayly")

    locked.pytest("--selectors-update").fails("tag:dayly matches no node")

    assert locked.read(LOCK) == before


def test_a_lock_that_has_fallen_far_behind_fails(locked):
    for number in range(21):
        locked.write(f"models/m{number}.sql", "select 1")

    locked.pytest().fails("the lock lacks 21 of the 25 nodes")
    locked.pytest("--selectors-record").passes()


def test_update_removes_a_needless_waiver_and_never_adds_one(tiny):
    check = "select: 'tag:daily', expect: {disjoint_from: base+}"
    tiny.check(
        f"{check}, except: {{disjoint_from: {{base: x, mart: y}}}}", "--selectors-update"
    ).fails("+ inline")
    assert "inline" not in tiny.read(SPEC)
    tiny.edit(SPEC, "mart: y", "mart: y, inline: z")

    tiny.pytest("--selectors-update").passes()

    assert "base: x" not in tiny.read(SPEC)
    assert "mart: y" in tiny.read(SPEC)

"""The logic of conditions, held to trying every answer."""

import random
from itertools import product

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.conditions import Condition, one_always_holds, simplified
from pytest_selectors.model.command import Command, Status

KEYS = "abcd"
AT = Location("job")


def runs_meeting(alternatives):
    runs = set()
    for answers in product([True, False], repeat=len(KEYS)):
        run = dict(zip(KEYS, answers, strict=True))
        if any(all(run[one.key] == one.holds for one in way) for way in alternatives):
            runs.add(answers)
    return runs


def test_merging_keeps_exactly_the_runs_that_make_a_call():
    chance = random.Random(0)
    for _ in range(300):
        ways = []
        for _ in range(chance.randint(1, 7)):
            keys = chance.sample(KEYS, chance.randint(1, 3))
            ways.append(frozenset(Condition("alike", key, chance.random() < 0.5) for key in keys))
        runs = runs_meeting(ways)
        is_sure = len(runs) == 2 ** len(KEYS)
        assert one_always_holds(ways) == is_sure
        assert runs_meeting(simplified(ways)) == runs
        command = Command("dbt", ("run",), AT)
        calls = [Call(at=AT, text="", command=command, conditions=way) for way in ways]
        assert calls[0].status is Status.UNREAD
        (call,) = classify(classify(calls))
        assert runs_meeting(call.ways) == runs
        assert (call.status is Status.SURE) == is_sure

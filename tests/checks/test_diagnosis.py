"""Seeded single-edit faults. The faults and the check of each fix share no code with the search."""

import copy
import json
import random

import pytest

from benchmarks import generate
from pytest_selectors.checks import expectations
from pytest_selectors.checks.edits import diagnosis
from pytest_selectors.checks.edits.search import Kind
from pytest_selectors.checks.resolved_check import ResolvedCheck
from pytest_selectors.model.expression import UNLIMITED, Term
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.read import read_spec
from pytest_selectors.support.settings import Settings
from tests import tools

FAULTS = 200
TAGS = [*generate.CADENCES, "pii", "team_t0", "team_t1"]


@pytest.fixture(scope="module")
def case_of(tmp_path_factory):
    root = tmp_path_factory.mktemp("faults")
    generate.dbt_project(root, size=200, selectors=1, shape="layers", seed=7)
    workspace = Workspace(Settings(dbt=tools.dbt()))

    def build(definition, expect):
        path = root / "a.selectors.yml"
        check = {"name": "it", "definition": definition, "expect": expect}
        path.write_text(json.dumps({"checks": [check]}))
        return ResolvedCheck(read_spec(path).checks[0], workspace)

    return build


def random_term(rng):
    method, value = rng.choice(
        [
            ("tag", rng.choice(TAGS)),
            ("tag", rng.choice(TAGS)),
            ("fqn", f"m{rng.randrange(200)}"),
            ("config.materialized", rng.choice(["table", "view"])),
            ("path", f"models/{rng.choice(generate.LAYERS)}"),
        ]
    )
    term = {"method": method, "value": value}
    if direction := rng.choice(["parents", "children", None, None]):
        term |= {direction: True, f"{direction}_depth": rng.choice([None, None, 1, 2])}
    return term


def random_definition(rng, depth=0):
    items = [random_term(rng) for _ in range(rng.randint(2, 3))]
    if not depth and rng.random() < 0.4:
        items[0] = random_definition(rng, 1)
    if rng.random() < 0.4:
        items.append({"exclude": [random_term(rng)]})
    return {rng.choice(["union", "intersection"]): items}


def mappings(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list):
            yield from mappings(inner)


def slip(definition, rng):
    """One edit, in place. Returns its kind, or None if the spot chosen does not take it."""
    spot = rng.choice(list(mappings(definition)))
    kind = rng.choice(["operator", "side", "depth", "exclude", "mode", "spelling"])
    group = next((key for key in ("union", "intersection") if key in spot), None)
    side = next((key for key in ("parents", "children") if key in spot), None)
    if kind == "operator" and group:
        spot["union" if group == "intersection" else "intersection"] = spot.pop(group)
    elif kind == "exclude" and group and "exclude" in spot[group][-1]:
        spot[group].pop()
    elif kind == "side" and side:
        other = "parents" if side == "children" else "children"
        spot[other], spot[f"{other}_depth"] = spot.pop(side), spot.pop(f"{side}_depth")
    elif kind == "depth" and side:
        spot[f"{side}_depth"] = rng.choice([None, 1, 2])
    elif kind == "mode" and "method" in spot:
        spot["indirect_selection"] = rng.choice(["cautious", "empty"])
    elif kind == "spelling" and spot.get("method") == "tag":
        tag = spot["value"]
        spot["value"] = rng.choice([tag.title(), tag + "s", tag[1] + tag[0] + tag[2:], tag[:-1]])
    else:
        return None
    return kind


def as_definition(expression):
    if isinstance(expression, Term):
        term = {"method": expression.method, "value": expression.value}
        for side, depth in (("parents", expression.parents), ("children", expression.children)):
            term |= {side: bool(depth), f"{side}_depth": None if depth == UNLIMITED else depth}
        mode = {"indirect_selection": expression.indirect} if expression.indirect else {}
        return term | mode | {"childrens_parents": expression.at_sign}
    parts = list(map(as_definition, expression.parts))
    if expression.operator == "difference":
        return {"union": [parts[0], {"exclude": parts[1:]}]}
    return {expression.operator: parts}


@pytest.mark.slow
def test_the_diagnosis_restores_the_set_and_is_never_wrong(case_of, record_property):
    rng = random.Random(1)
    faults, missed = [], []
    while len(faults) < FAULTS:
        right = random_definition(rng)
        wrong = copy.deepcopy(right)
        if not (kind := slip(wrong, rng)):
            continue
        intended = case_of(right, {"count": 1})
        graph, selected = intended.graph, intended.subject.selected
        tests = sorted(selected & graph.tests) if kind == "mode" else "any"
        expect = {"exactly": sorted(selected - graph.tests), "tests": tests}
        if not expect["exactly"]:
            continue
        case = case_of(wrong, expect)
        if not (breaches := list(expectations.breaches(case))):
            continue
        faults.append(kind)
        fix = diagnosis.find_fix(case, diagnosis.goal_of(case, breaches), list(Kind))
        if not fix:
            missed.append((kind, right, wrong))
            continue
        restored = case_of(as_definition(fix.query.expression), expect).subject.selected
        assert sorted(restored - graph.tests) == expect["exactly"], (wrong, fix.change)
        assert tests in ("any", sorted(restored & graph.tests)), (wrong, fix.change)

    record_property("diagnosed", FAULTS - len(missed))
    assert len(set(faults)) == 6
    assert len(missed) <= FAULTS * 0.05, missed

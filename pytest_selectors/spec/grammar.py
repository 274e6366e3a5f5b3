"""Every key of a spec file: its shape, its help for editors, and the record that it fills."""

from __future__ import annotations

import os
from contextlib import suppress
from itertools import combinations, product
from pathlib import Path
from typing import Any

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.context import Context
from pytest_selectors.model.selection import Job, Selection, Text
from pytest_selectors.spec.combinators import (
    ANYTHING,
    BLANK,
    FLAG,
    SCALAR,
    WHOLE,
    YAML_TAG,
    Fields,
    Shape,
    SpecScope,
    either,
    list_of,
    map_of,
    one_or_more,
    record,
    reference,
    text,
    unspaced,
    word,
)
from pytest_selectors.spec.contradictions import refuse_senseless
from pytest_selectors.spec.model import (
    GUARD_RULES,
    Audit,
    Check,
    Count,
    Expect,
    Given,
    GuardKeys,
    Ignore,
    InventoryKeys,
    JobsAudit,
    Names,
    SelectorsAudit,
    TagsAudit,
    Waiver,
)
from pytest_selectors.support.yamlfile import Yaml

Keys = dict[str, Shape[Any]]


def _located(shape: Shape[str]) -> Shape[Text]:
    return shape.then(lambda string, value, _: Text(string, value.at))


def _path(written: str, value: Yaml, scope: SpecScope) -> Path:
    try:
        return Path(os.path.realpath(scope.base / os.path.expanduser(written)))
    except ValueError as error:
        raise SelectorsError(f"{scope.label} is not a path: {error}.", value.at) from None


def _dict_of(key: Shape[str], item: Shape[Any]) -> Shape[dict[str, Any]]:
    return map_of(key, item, "a mapping of names to values").then(lambda pairs, *_: dict(pairs))


def _names(value: Yaml, scope: SpecScope) -> Names:
    # Lists hold thousands of names, so one made of plain values is accepted in bulk.
    nodes = value.node.value
    names = tuple([node.value for node in nodes if node.tag in _NAME_TAGS])
    with suppress(TypeError):  # from a list or mapping that is tagged as a string
        if len(names) == len(nodes) and all(map(str.strip, names)):
            return Names(names, value)
    return Names(_NAME_LIST.convert(value, scope), value)


def _misplaced(key: str, _: Yaml) -> str:
    homes = {
        "under `expect`": EXPECT,
        "on a check, beside `expect`": CHECK,
        "at the top of the file": FILE,
        "under `guard`": GUARD,
        "under `audit`": AUDIT,
        "under `inventory`": INVENTORY,
    }
    return next((f" It belongs {home}." for home, keys in homes.items() if key in keys), "")


_NAME_TAGS = {YAML_TAG + kind for kind in ("str", "int", "float", "bool")}
_NAME = text("a name")
_NAME_LIST = list_of(text("a node's name").then(lambda _, value, __: value.text), "a list of nodes")
_NAMES = Shape(_NAME_LIST.what, _NAME_LIST.schema, _NAME_LIST.fits, _names)
_UNFILLED = BLANK.then(lambda _, value, __: Names((), value))
_PATH = text("a path").then(_path)
_TERMS = _located(text("a selection string"))
# Not a boolean, or `empty: false` would be a reason to expect nothing.
_REASON = text("a reason in words", flags=False)

CONTEXT: Keys = {
    "project": _PATH.doc("The dbt or Dataform project. Default: the nearest at or above here."),
    "target": _NAME.doc("As dbt's --target."),
    "vars": _dict_of(_NAME, ANYTHING).doc("As dbt's --vars."),
    "profile": _NAME.doc("As dbt's --profile."),
    "profiles_dir": _PATH.doc("As dbt's --profiles-dir."),
    "env": _dict_of(text("a variable's name", r"^[^=\s]+$"), SCALAR).doc(
        "Environment variables to parse the project with."
    ),
    "state": _PATH.doc("The folder of artifacts that state terms compare with."),
    "manifest": _PATH.doc("A manifest.json or compiled Dataform graph to use instead of parsing."),
}

# Selections

_OPERAND: Shape[Selection] = reference(
    "selection", "a selection string, a list of them, or a mapping", lambda: OPERAND
)
_JOB_PLACE: Keys = {
    "file": _PATH.doc("A workflow, flow, DAG, Makefile or script."),
    "name": _NAME.doc("The job in that file, or a loaded one. Default: the whole file."),
    "step": text("text").doc("A step's name, or a piece of its command."),
}
_VALUES = _dict_of(_NAME, SCALAR)


def _job(fields: Fields, *_: object) -> Job:
    return Job(
        file=fields.get("file"),
        name=fields.get("name"),
        step=fields.get("step"),
        values=fields.get("with", {}),
        each=fields.get("each", {}),
        disabled=fields.get("disabled", False),
        scheduled=fields.get("scheduled", False),
    )


_JOB = record(
    {
        **_JOB_PLACE,
        "with": _VALUES.doc("Values for the placeholders in the commands."),
        "each": _dict_of(_NAME, list_of(SCALAR, "a list of values", empty=False)).doc(
            "As `with`, but one job for each value."
        ),
        "disabled": FLAG.doc("The job is meant to be switched off. Fails once it is on."),
        "scheduled": FLAG.doc("The job starts by itself. Fails once its schedule is gone or off."),
    },
    needs=[["file", "name"]],
).then(_job)
_DEFINITION = Shape(
    "a definition as in selectors.yml",
    {"type": ["string", "number", "boolean", "object"], "pattern": r"\S", "minProperties": 1},
    lambda value: bool(value.pairs()) or _NAME.fits(value),
    lambda value, _: value,
)
_RESOURCE_TYPE = word(
    *("all", "analysis", "default", "exposure", "function", "metric", "model", "saved_query"),
    *("seed", "semantic_model", "snapshot", "source", "test", "unit_test"),
)
_LISTINGS: list[Keys] = [
    {"selector": _located(_NAME).doc("The name of a selector in selectors.yml.")},
    {
        "select": one_or_more(_TERMS).doc("As dbt's --select. A list is a union."),
        "exclude": one_or_more(_TERMS).doc("As dbt's --exclude. A list is a union."),
    },
    {"definition": _DEFINITION.doc("A definition in the syntax of selectors.yml.")},
]
_RUNS: list[Keys] = [
    {"command": _located(text("a command line")).doc("What this line would execute. Never run.")},
    {"job": _JOB.doc("What the commands of a job would execute.")},
    {
        "jobs": either(list_of(_OPERAND, empty=False), word("scheduled", "selectors")).doc(
            "The union of these selections, of every scheduled job, or of every named selector."
        )
    },
]
_FORMS = {key: shape for form in _LISTINGS + _RUNS for key, shape in form.items()}
SELECTION: Keys = _FORMS | {
    "resource_types": one_or_more(_RESOURCE_TYPE).doc("As dbt's --resource-type."),
}
_CLASHES = {
    pair: "a selection has one form. To unite several, list them under `jobs`"
    for one, other in combinations(_LISTINGS + _RUNS, 2)
    for pair in product(one, other)
} | {
    ("resource_types", key): "it narrows only `selector`, `select`, `exclude` and `definition`"
    for form in _RUNS
    for key in form
}


def selection_of(fields: Fields) -> Selection:
    keys = fields.among(SELECTION)
    if isinstance(keys.get("jobs"), str):
        keys["every"] = keys.pop("jobs")
    return Selection(at=min(map(fields.at, fields.among(_FORMS))), **keys)


def context_of(fields: Fields) -> Context:
    return Context(**fields.among(CONTEXT))


def _not_in_operand(key: str, mapping: Yaml) -> str:
    is_method = key.partition(".")[0].lstrip("@+") in ("tag", "path", "config", "package", "source")
    return unspaced(mapping) if is_method else _misplaced(key, mapping)


OPERAND: Shape[Selection] = either(
    one_or_more(_TERMS).then(lambda terms, value, _: Selection(at=value.at, select=terms)),
    record(SELECTION, needs=[_FORMS], clashes=_CLASHES, advice=_not_in_operand).then(
        lambda fields, *_: selection_of(fields)
    ),
)

# Checks

_RANGE = record(
    {"min": WHOLE.doc("At least this many."), "max": WHOLE.doc("At most this many.")},
    needs=[["min", "max"]],
).then(lambda fields, *_: Count(fields.get("min", 0), fields.get("max")))
_DURATION = _located(
    text("a duration such as 15m, 6h or 1d", r"^([1-9]\d{0,5} ?[mhdw] ?)+$", flags=False)
)
_WAIVABLE: Keys = {
    "within": _OPERAND.doc("Every member is in this selection."),
    "covers": _OPERAND.doc("Every member of this selection is a member."),
    "disjoint_from": _OPERAND.doc("No member is in this selection."),
    "reads": either(word("none"), _OPERAND).doc(
        "Whatever the members read, but do not include, is in this selection."
    ),
    "overlap": word("none").doc("No two of `jobs` share a member."),
    "every": _DURATION.doc("No member waits longer than this between two scheduled builds."),
    "stale_parents": word("none").doc("No member is built more often than a table that it reads."),
    "in_order": FLAG.doc("No step reads what only a later or a parallel step builds."),
    "full_refresh": either(word("none"), _OPERAND).doc(
        "Each incremental member that a call rebuilds in full is in this selection."
    ),
}
EXPECT: Keys = {
    "exactly": either(_NAMES, _UNFILLED).doc(
        "All the members. Leave it blank for --selectors-update to fill."
    ),
    "locked": FLAG.doc("No node that the lock knows has entered or left the selection."),
    "tests": either(word("attached", "none", "any"), _NAMES, _UNFILLED).doc(
        "The selected tests: those attached to the members, none, any, or exactly this list."
    ),
    "includes": _NAMES.doc("These nodes are selected."),
    "excludes": _NAMES.doc("These nodes are not selected."),
    "count": either(WHOLE.then(lambda n, *_: Count(n, n)), _RANGE).doc("The number of members."),
    **_WAIVABLE,
    "empty": _REASON.doc("Nothing is selected, for this reason."),
}
_WAIVED = map_of(_TERMS, _REASON, "a mapping of selections to reasons")
_STATE_TERM = text(
    "one `state:`, `result:` or `source_status:` term, with no graph operator and no space",
    r"^(state|result|source_status):[\w.-]+$",
)
_GIVEN: Keys = {
    "given": map_of(_located(_STATE_TERM), _NAMES, "a mapping of state terms to lists of nodes")
    .then(lambda pairs, *_: tuple(Given(*pair) for pair in pairs))
    .doc("Pretends that each state, result or source_status term matches just these nodes."),
}
CHECK: Keys = {
    "name": _NAME.doc("The pytest item's name. Default: the selector's."),
    "description": SCALAR.doc("Printed when the check fails."),
    **SELECTION,
    "expect": record(EXPECT, needs=[EXPECT], advice=_misplaced).doc("What must hold."),
    "members": word("nodes", "tests").doc("Whether the check is about tests or the other nodes."),
    "may_match_nothing": either(FLAG, list_of(_TERMS, "a list of terms")).doc(
        "Terms, operands or jobs that may match no node, or true for all of them."
    ),
    "except": record(
        {rule: _WAIVED.doc("Selections to waive, each with its reason.") for rule in _WAIVABLE}
    ).doc("Waives rules of `expect` for some nodes."),
    **_GIVEN,
    **CONTEXT,
}


def _check(fields: Fields, value: Yaml, _: SpecScope) -> Check:
    refuse_senseless(fields)
    return Check(
        name=fields.get("name") or fields["selector"].text,
        at=value.at,
        selection=selection_of(fields),
        expect=Expect(**fields["expect"]),
        context=context_of(fields),
        description=fields.get("description", "").strip(),
        members=fields.get("members"),
        may_match_nothing=fields.get("may_match_nothing") or (),
        waivers=tuple(
            Waiver(rule, *entry)
            for rule, entries in fields.get("except", {}).items()
            for entry in entries
        ),
        given=fields.get("given", ()),
    )


_CHECK = record(
    CHECK, needs=[_FORMS, ["name", "selector"], ["expect"]], clashes=_CLASHES, advice=_misplaced
).then(_check)

# Files

_UNCHECKED = map_of(_located(_NAME), _REASON, "a mapping of selectors to reasons")
AUDIT: Keys = {
    "selectors": either(
        FLAG,
        record({"except": _UNCHECKED.doc("Selectors that need no check.")}, needs=[["except"]]),
    ).doc("Every named selector has a check, and dbt reads each as it is written."),
    "tags": either(FLAG, list_of(_NAME, "a list of the allowed tags")).doc(
        "No two tags differ only by case or separator. A list also allows just those tags."
    ),
    "jobs": FLAG.doc("Every call in the repository is read, and every scheduled job is checked."),
}


def _audits(fields: Fields, *_: object) -> tuple[Audit, ...]:
    audits: list[Audit] = []
    selectors = fields.get("selectors")
    if selectors:
        waivers = () if selectors is True else tuple(selectors["except"])
        audits.append(SelectorsAudit(fields.at("selectors"), waivers))
    tags = fields.get("tags", False)
    if tags is not False:
        audits.append(TagsAudit(fields.at("tags"), None if tags is True else tags))
    if fields.get("jobs"):
        audits.append(JobsAudit(fields.at("jobs")))
    return tuple(audits)


_IGNORE = record(
    {**_JOB_PLACE, "reason": _REASON.doc("Why it need not be read or checked.")},
    needs=[["file", "name"], ["reason"]],
).then(lambda fields, value, _: Ignore(at=value.at, **fields))
_IMPORT = text("a module and a name, such as package.module:defs", r"^[\w.]+:[\w.]+$")
INVENTORY: Keys = {
    "with": _VALUES.doc("Values for every job that asks. A job's own `with` wins."),
    "scheduled": list_of(_OPERAND).doc("Jobs whose schedule is kept elsewhere."),
    "load": one_or_more(_located(_IMPORT)).doc(
        "Dagster Definitions, or functions that list jobs, to import in a subprocess."
    ),
    "ignore": list_of(_IGNORE).doc("Jobs or steps to leave out. One that is not needed fails."),
    "assume_schedules_on": FLAG.doc(
        "Schedules that start off have been switched on in Dagster's or Airflow's pages."
    ),
}


def _inventory(fields: Fields, value: Yaml, _: SpecScope) -> InventoryKeys:
    keys = fields.among(["scheduled", "load", "ignore", "assume_schedules_on"])
    for entry in keys.get("scheduled", ()):
        if any(inner.every == "scheduled" for inner in entry.inside()):
            raise SelectorsError("`scheduled` cannot list itself.", entry.at)
    return InventoryKeys(at=value.at, values=fields.get("with", {}), **keys)


GUARD: Keys = {
    "leave_out": _OPERAND.doc("Nodes not to track, such as those whose names hold a date."),
    "skip": one_or_more(word(*GUARD_RULES)).doc("Rules not to apply."),
}


def _guard(written: bool | Fields, value: Yaml, _: SpecScope) -> GuardKeys | None:
    if written is False:
        return None
    return GuardKeys(at=value.at, **({} if written is True else written))


FILE: Keys = {
    "guard": either(FLAG, record(GUARD, advice=_misplaced))
    .then(_guard)
    .doc("Guards every named selector and every job, against the lock."),
    "checks": list_of(_CHECK, "a list of checks", each="a check").doc("One pytest item each."),
    "audit": record(AUDIT, advice=_misplaced).then(_audits).doc("Checks of the whole project."),
    "inventory": record(INVENTORY, advice=_misplaced)
    .then(_inventory)
    .doc("What the repository's files cannot say about its jobs. One for a project."),
    **CONTEXT,
}
SPEC = record(FILE, needs=[["guard", "checks", "audit", "inventory"]], advice=_misplaced)
# What the Python API's `select` takes.
QUERY = record(SELECTION | _GIVEN | CONTEXT, needs=[_FORMS], clashes=_CLASHES)

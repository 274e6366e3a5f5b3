"""The single edits of a query: the slips that people make, and so the fixes that undo them."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import MISSPELT, Location, nearest
from pytest_selectors.expression import (
    INDIRECT_MODES,
    UNLIMITED,
    Expression,
    Group,
    Operator,
    Term,
    terms,
)
from pytest_selectors.graph import Ids
from pytest_selectors.project import Query
from pytest_selectors.resolution import Part

NOTHING: Ids = frozenset()
MAX_CANDIDATES = 30
_OPPOSITE: dict[Operator, Operator] = {"union": "intersection", "intersection": "union"}
_ARTICLE = {"union": "a union", "intersection": "an intersection"}
_SEPARATORS = {
    " ": (",", "has a space, which makes a union", "As an intersection, with a comma"),
    ",": (" ", "has a comma, which makes an intersection", "As a union, with a space"),
}


class Kind(IntEnum):
    """Likeliest first. The last two can fit any small drift, so they prove little."""

    SET_OPERATION = 0
    SPELLING = 1
    GRAPH_OPERATOR = 2
    INDIRECT_MODE = 3
    REMOVAL = 4
    OTHER_VALUE = 5
    ADDITION = 6


class Note(Struct, frozen=True):
    """Reads as "<at> <fact>. <change> it selects ..."."""

    kind: Kind
    at: Location | None
    fact: str
    change: str


class Goal(Struct, frozen=True):
    """Nodes that an edit must bring in, take out and keep. They narrow the search."""

    gain: Ids = NOTHING
    lose: Ids = NOTHING
    keep: Ids = NOTHING


Rewrites = Iterator[tuple[Expression, Note]]


class Editor:
    def __init__(self, part: Part) -> None:
        self._part = part
        self._project = part.project
        self._query = part.query
        self._is_dbt = part.project.tool == "dbt"

    def edits(self, goal: Goal, kinds: Iterable[Kind]) -> Iterator[tuple[Query, Note]]:
        query = self._query
        for kind in kinds:
            for expression, note in self._anywhere(query.expression, goal, kind):
                yield replace(query, expression=expression), note
            if kind == Kind.GRAPH_OPERATOR and not self._is_dbt:
                yield from self._include_flags()
            if kind == Kind.INDIRECT_MODE and self._is_dbt and not (goal.gain or goal.lose):
                yield from self._indirect_flags()

    def _anywhere(self, expression: Expression, goal: Goal, kind: Kind) -> Rewrites:
        if goal.gain or goal.lose:  # only a part that is wrong about every one of them can help
            taken = self._project.takes(expression, self._query)
            if not goal.lose <= taken or not goal.gain.isdisjoint(taken):
                return
        yield from _EDITS[kind](self, expression, goal)
        if isinstance(expression, Term):
            if expression.inner:
                is_plain = not (expression.parents or expression.children or expression.at_sign)
                for inner, note in self._anywhere(
                    expression.inner, goal if is_plain else Goal(), kind
                ):
                    yield replace(expression, inner=inner), note
            return
        parts = expression.parts
        for index, part in enumerate(parts):
            is_exclusion = expression.operator == "difference" and index > 0
            for new, note in self._anywhere(
                part, Goal(goal.lose, goal.gain) if is_exclusion else goal, kind
            ):
                yield replace(expression, parts=(*parts[:index], new, *parts[index + 1 :])), note

    def _set_operations(self, group: Expression, goal: Goal) -> Rewrites:
        if not isinstance(group, Group) or group.operator == "difference" or is_implicit(group):
            return
        other = _OPPOSITE[group.operator]
        if not self._is_dbt:
            if group.on_command_line and group.parts[1:]:
                fact = 'takes its values to mean "or", a union'
                change = "Dataform has no intersection, so give those actions a tag of their own: as an intersection"
                yield (
                    replace(group, operator=other),
                    Note(Kind.SET_OPERATION, group.at, fact, change),
                )
        elif not group.on_command_line:
            if group.parts[1:]:
                note = Note(
                    Kind.SET_OPERATION,
                    group.at,
                    f"is {_ARTICLE[group.operator]}",
                    f"As {_ARTICLE[other]}",
                )
                yield replace(group, operator=other), note
        elif group.operator == "union":
            yield from _spaces_and_commas(group)

    def _spellings(self, term: Expression, goal: Goal) -> Rewrites:
        if not isinstance(term, Term) or not _has_plain_value(term):
            return
        is_dead = not self._project.matches(term, self._query)
        if is_dead or term.method == "tag":
            known = self._project.spellings(term.method)
            near = (
                nearest(term.value, known, 5)
                if is_dead
                else nearest(term.value, known, 3, MISSPELT)
            )
            yield from (_changed(Kind.SPELLING, term, _with_value(term, value)) for value in near)

    def _other_values(self, term: Expression, goal: Goal) -> Rewrites:
        if not isinstance(term, Term) or not _has_plain_value(term):
            return
        if term.method == "tag" or term.method.startswith("config."):
            for value in sorted(set(self._project.spellings(term.method)) - {term.value})[
                : MAX_CANDIDATES * 4
            ]:
                yield _changed(Kind.OTHER_VALUE, term, _with_value(term, value))

    def _graph_operators(self, term: Expression, goal: Goal) -> Rewrites:
        if not isinstance(term, Term) or term.implicit or not self._is_dbt:
            return
        up, down = term.parents, term.children
        shapes = (
            [(down, up, False)]
            if not term.at_sign
            else [(0, UNLIMITED, False), (UNLIMITED, 0, False), (UNLIMITED, UNLIMITED, False)]
        )
        shapes += [
            (depth, down, term.at_sign) for depth in _depths(up, bool(goal.gain or goal.lose))
        ]
        shapes += [(up, depth, False) for depth in _depths(down, bool(goal.gain or goal.lose))]
        shapes += [(0, 0, not term.at_sign)]
        for parents, children, at_sign in dict.fromkeys(shapes):
            grows = at_sign > term.at_sign or parents > up or children > down
            shrinks = at_sign < term.at_sign or parents < up or children < down
            if (grows or shrinks) and (grows or not goal.gain) and (shrinks or not goal.lose):
                yield _changed(
                    Kind.GRAPH_OPERATOR,
                    term,
                    replace(term, parents=parents, children=children, at_sign=at_sign),
                )

    def _include_flags(self) -> Iterator[tuple[Query, Note]]:
        group = self._query.expression
        if not isinstance(group, Group) or not group.on_command_line:
            return
        found = [term for term, _ in terms(group)]
        had = (
            "--include-deps" * bool(found[0].parents),
            "--include-dependents" * bool(found[0].children),
        )
        for flags in (("", ""), ("--include-deps", ""), ("", "--include-dependents")):
            if flags != had:
                parts = tuple(
                    replace(
                        t,
                        parents=UNLIMITED if flags[0] else 0,
                        children=UNLIMITED if flags[1] else 0,
                    )
                    for t in found
                )
                fact = f"has {' '.join(filter(None, had)) or 'no include flag'}"
                change = f"With {''.join(flags) or 'no include flag'}" + " alone" * (
                    any(had) and any(flags)
                )
                yield (
                    replace(self._query, expression=replace(group, parts=parts)),
                    Note(Kind.GRAPH_OPERATOR, group.at, fact, change),
                )

    def _indirect_flags(self) -> Iterator[tuple[Query, Note]]:
        query = self._query
        fact = f"selects tests in the {query.indirect} mode"
        for mode in INDIRECT_MODES if self._part.command else ():
            if mode != query.indirect:
                change = f"With --indirect-selection {mode}"
                yield replace(query, indirect=mode), Note(Kind.INDIRECT_MODE, None, fact, change)

    def _indirect_modes(self, term: Expression, goal: Goal) -> Rewrites:
        is_in_yaml = isinstance(term, Term) and (self._query.selector or self._query.definition)
        if is_in_yaml and isinstance(term, Term) and not (goal.gain or goal.lose or term.inner):
            mode = term.indirect or self._query.indirect
            for other in (other for other in INDIRECT_MODES if other != mode):
                note = Note(
                    Kind.INDIRECT_MODE,
                    term.at,
                    f"selects the tests of {term} in the {mode} mode",
                    f"With `indirect_selection: {other}`",
                )
                yield replace(term, indirect=other), note

    def _removals(self, group: Expression, goal: Goal) -> Rewrites:
        if not isinstance(group, Group) or not group.parts[1:] or is_implicit(group):
            return
        if group.operator == "difference":
            yield (
                group.parts[0],
                Note(
                    Kind.REMOVAL,
                    group.at,
                    f"excludes {_text(group.parts[1])}",
                    "Without that exclude",
                ),
            )
            return
        for index, part in enumerate(group.parts):
            rest = group.parts[:index] + group.parts[index + 1 :]
            yield (
                replace(group, parts=rest),
                Note(Kind.REMOVAL, part.at, f"has {_text(part)}", "Without it"),
            )

    def _additions(self, expression: Expression, goal: Goal) -> Rewrites:
        is_whole = expression is self._query.expression
        is_yaml_group = isinstance(expression, Group) and not expression.on_command_line
        if (
            not self._is_dbt
            or not (is_whole or is_yaml_group)
            or bool(goal.gain) == bool(goal.lose)
        ):
            return
        ways: list[tuple[Operator, Ids, str]] = [("union", goal.gain, "United with {}")]
        ways += [
            ("difference", goal.lose, "With an exclude of {}"),
            ("intersection", goal.keep if goal.lose else NOTHING, "Intersected with {}"),
        ]
        for operator, ids, change in ways:
            for term in self._terms_for(ids) if ids else ():
                note = Note(
                    Kind.ADDITION,
                    expression.at or self._part.at,
                    "may have lost a term",
                    change.format(term),
                )
                yield Group(operator, (expression, term)), note

    def _terms_for(self, ids: Ids) -> Iterator[Term]:
        """Plain terms that take all of these nodes."""
        graph = self._project.graph
        nodes = [graph.nodes[id] for id in sorted(ids)]
        shared = [("tag", tag) for tag in nodes[0].tags if ids.issubset(graph.by_tag[tag])]
        if len(kinds := {node.materialized for node in nodes}) == 1 and (kind := kinds.pop()):
            shared.append(("config.materialized", kind))
        if len({node.kind for node in nodes}) == 1:
            shared.append(("resource_type", nodes[0].kind))
        if folder := posixpath.commonpath(
            [posixpath.dirname(node.file).lstrip("/") for node in nodes]
        ):
            shared.append(("path", folder))
        yield from (
            Term(method=method, value=value, criterion=f"{method}:{value}")
            for method, value in shared
        )
        tops = [n for n in nodes if ids.isdisjoint(n.parents)]
        ends = [n for n in nodes if ids.isdisjoint(graph.children[n.id])]
        shapes = [(nodes[0], 0.0, 0.0)] if len(nodes) == 1 else []
        shapes += [(tops[0], 0, UNLIMITED)] * (len(tops) == 1) + [(ends[0], UNLIMITED, 0)] * (
            len(ends) == 1
        )
        for node, parents, children in shapes:
            method, _, value = node.names[0].rpartition(":")
            yield Term(
                method=method or "fqn",
                value=value,
                criterion=node.names[0],
                parents=parents,
                children=children,
            )


_EDITS: dict[Kind, Callable[[Editor, Expression, Goal], Rewrites]] = {
    Kind.SET_OPERATION: Editor._set_operations,
    Kind.SPELLING: Editor._spellings,
    Kind.GRAPH_OPERATOR: Editor._graph_operators,
    Kind.INDIRECT_MODE: Editor._indirect_modes,
    Kind.REMOVAL: Editor._removals,
    Kind.OTHER_VALUE: Editor._other_values,
    Kind.ADDITION: Editor._additions,
}


def is_implicit(expression: Expression) -> bool:
    return next(terms(expression), None) is None


def _spaces_and_commas(union: Group) -> Rewrites:
    """A command line's list with all separators of one kind swapped, or just one of them."""
    words = [word.parts for word in union.parts if isinstance(word, Group)]
    pieces = [piece for word in words for piece in word]
    real = [piece for piece in pieces if isinstance(piece, Term) and piece.criterion]
    if real and real != pieces:  # as after a comma and then a space
        for separator in " ,":
            edited = _joined(real, separator * (len(real) - 1), union)
            fact = "has a stray comma or space"
            yield edited, Note(Kind.SET_OPERATION, union.at, fact, f"As {_text(edited)}")
        return
    written = " ".join("," * (len(word) - 1) for word in words)
    swaps = [(written.replace(old, _SEPARATORS[old][0]), old) for old in " ," if old in written]
    for index, old in enumerate(written if written[1:] else ""):
        swaps.append((written[:index] + _SEPARATORS[old][0] + written[index + 1 :], old))
    for separators, old in swaps:
        edited = _joined(pieces, separators, union)
        _, fact, change = _SEPARATORS[old]
        yield edited, Note(Kind.SET_OPERATION, union.at, fact, f"{change} ({_text(edited)}),")


def _joined(pieces: Sequence[Expression], separators: str, union: Group) -> Group:
    words = [[pieces[0]]]
    for separator, piece in zip(separators, pieces[1:], strict=True):
        if separator == " ":
            words.append([])
        words[-1].append(piece)
    parts = (Group("intersection", tuple(word), union.at, on_command_line=True) for word in words)
    return replace(union, parts=tuple(parts))


def _depths(depth: float, is_search: bool) -> list[float]:
    """A search for a fix tries more depths than a slip would plausibly give."""
    if is_search:
        return [0, UNLIMITED, 1, 2, 3, 4, 5, *([depth - 1, depth + 1] if depth else [])]
    return [0, UNLIMITED, 1, max(depth - 1, 0), depth + 1] if depth else [UNLIMITED]


def _has_plain_value(term: Term) -> bool:
    return isinstance(term.value, str) and not (term.implicit or term.inner or term.needs_state)


def _with_value(term: Term, value: str) -> Term:
    return replace(term, value=value, criterion=term.criterion.removesuffix(term.value) + value)


def _changed(kind: Kind, old: Term, new: Term) -> tuple[Term, Note]:
    return new, Note(kind, old.at, f"has {old}", f"As {new}")


def _text(expression: Expression) -> str:
    if isinstance(expression, Term):
        return str(expression)
    texts = list(map(_text, expression.parts))
    if expression.on_command_line and expression.operator != "difference":
        return (" " if expression.operator == "union" else ",").join(texts)
    return f"{expression.operator}({', '.join(texts)})"

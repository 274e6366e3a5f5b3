"""Has dbt parse an excerpt, and puts its nodes in the place of those from before the edit.

dbt's own partial parse is never used, as it is known to lose edits.
"""

from __future__ import annotations

from msgspec.structs import replace

from pytest_selectors.dbt.parse.incremental import NeedsFullParse
from pytest_selectors.dbt.parse.incremental.changes import Changes
from pytest_selectors.dbt.parse.incremental.excerpt import Excerpt, KeptUnits, group_of, referable
from pytest_selectors.dbt.parse.incremental.parse_excerpt import ExcerptParser
from pytest_selectors.dbt.parse.influence.macros import words_of
from pytest_selectors.dbt.parse.influence.names import FUNCTIONS
from pytest_selectors.dbt.parse.influence.values import Influence
from pytest_selectors.dbt.parse.pieces import Pieces, TiedNode
from pytest_selectors.model.graph import Idle

MAX_ROUNDS = 2


def updated(
    parser: ExcerptParser,
    before: Pieces,
    changes: Changes,
    influence: Influence,
    entangled: set[str],
) -> Pieces:
    """The graph of today's files. Those in `entangled` cannot be parsed without each other."""
    dbt, macros = parser.dbt, parser.analysis.macros
    if not dbt.files.can_be_moved:
        raise NeedsFullParse("the project names a folder by its whole path")
    if influence.has_computed_names:
        raise NeedsFullParse("a schema file computes a name")

    kept = KeptUnits(before)
    given_vars = repr(dbt.config.context.vars)
    # dbt calls its own macros at any time, and a project may put its own in their place.
    builtin = {*before.builtin_macros, *FUNCTIONS}
    builtin.update(name.partition("__")[2] for name in before.builtin_macros)
    root_text = changes.parts.root_jinja(with_hooks=True)
    changes.follow_macros(macros, builtin | words_of(f"{root_text} {given_vars}"))

    excerpt = Excerpt(dbt.files, changes, kept, macros)
    excerpt.add_text(" ".join([given_vars, *builtin, *changes.macros]))
    if influence.calls_unnamed:
        excerpt.add_macro_files(macros.texts)
    excerpt.grow(changes.units | _askers(kept, changes.arrived_or_left))

    for _ in range(MAX_ROUNDS):
        if shared := entangled & {*excerpt.real_files(), *changes.files}:
            raise NeedsFullParse(f"{min(shared) or 'a macro'} reads a var that a node may change")
        fresh = KeptUnits(parser.pieces(excerpt))
        _refuse_strangers(fresh, excerpt)
        affected, missing = _affected(kept, fresh, excerpt), _missing(kept, fresh, excerpt)
        if not affected and not missing:
            return _spliced(before, fresh.pieces, excerpt.units)
        excerpt.grow(affected, missing)
    raise NeedsFullParse("the edit reaches from node to node")


def _refuse_strangers(fresh: KeptUnits, excerpt: Excerpt) -> None:
    """The excerpt must have given its own units, and stubs that look like what they stand for."""
    if fresh.partly_whole or fresh.members.keys() - excerpt.units - excerpt.stubs.keys():
        raise NeedsFullParse("the edit bears on the semantic layer")
    for unit, original in excerpt.stubs.items():
        if _outside(fresh.of(unit)) != _outside([original]):
            raise NeedsFullParse(f"nothing can stand in for {original.node.name}")


def _affected(kept: KeptUnits, fresh: KeptUnits, excerpt: Excerpt) -> set[str]:
    """The units outside the excerpt that may now parse differently, or clash with one inside."""
    changed, sharing = set(), set()
    for unit in excerpt.units:
        if _outside(kept.of(unit)) != _outside(fresh.of(unit)):
            changed.add(unit)
        for piece in fresh.of(unit):
            sharing |= kept.with_alias.get(piece.tie.alias, set())
    return (_askers(kept, changed) | sharing) - excerpt.units


def _missing(kept: KeptUnits, fresh: KeptUnits, excerpt: Excerpt) -> set[str]:
    """The units that were asked for in vain. dbt disables a test for that, and does not fail."""
    missing = set()
    for unit, askers in fresh.askers.items():
        if referable(kept.of(unit)) and not askers.isdisjoint(excerpt.units):
            missing.add(unit)
    return missing - excerpt.units - excerpt.stubs.keys()


def _askers(kept: KeptUnits, units: set[str]) -> set[str]:
    return {asker for unit in units for asker in kept.askers.get(unit, ())}


def _outside(pieces: list[TiedNode]) -> list[str]:
    """All that the nodes of other units can see of these."""
    seen = []
    for piece in referable(pieces):
        node = piece.node
        is_ephemeral = node.idle is Idle.EPHEMERAL
        visible = node.id, node.enabled, node.access, node.latest_version, is_ephemeral
        seen.append(repr((*visible, None if node.source else group_of(piece))))
    return sorted(seen)


def _spliced(before: Pieces, fresh: Pieces, units: set[str]) -> Pieces:
    items = [piece for piece in before.items if piece.tie.unit not in units]
    items += [piece for piece in fresh.items if piece.tie.unit in units]
    variables = None
    if before.variables is not None and fresh.variables is not None:
        variables = sorted({*before.variables, *fresh.variables})
    return replace(before, items=items, variables=variables)

"""A graph taken apart, so that the nodes of a few files can be replaced.

A *unit* is all that goes by one name: a model's file, its entries in schema files, and its tests.
dbt works out a unit's nodes from that, from the macros, and from little of the units they ask for.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from enum import Enum
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from pytest_selectors.dbt.manifest import (
    DbtNode,
    Document,
    Manifest,
    Metadata,
    config_key,
    decode,
    reduce,
)
from pytest_selectors.dbt.parse.run_parse import ParseOutput
from pytest_selectors.support import cache

HOOKS = "<hooks>"  # the unit of on-run-start and on-run-end
WHOLE = "<whole>"  # that of the nodes which only a full parse gives, such as the semantic layer's
QUOTED_NAME = re.compile(r"""(?<=['"])[\w.-]+(?=\\*['"])""")
_NAMED_BY_FILE = ("model", "seed", "snapshot", "analysis", "test", "function")
_SOURCE_CALL = re.compile(r"source\('(.*)', '(.*)'\)")
_DEFAULT_TIME_SPINE = "metricflow_time_spine"


class AliasSharing(Enum):
    """Whether any two nodes have one alias."""

    NONE = "none"
    IN_CUSTOM_SCHEMAS = "in custom schemas"  # each of them has one, and no two the same
    ELSEWHERE = "elsewhere"


class KeptGraph(Struct):
    """A graph as the cache holds it, for every context that shares it."""

    manifest: Manifest
    digest: str
    masked: frozenset[str]  # the config keys that are left out
    variables: list[str] | None  # those that dbt read, if it says
    alias_sharing: AliasSharing
    ties: bytes  # Ties, which a run with nothing changed need not decode


class Tie(Struct, array_like=True, gc=False):
    """How one node hangs together with the rest of its project."""

    unit: str
    asks: tuple[str, ...]  # the units that it refers to, whether or not they exist
    alias: str  # empty if it has no relation


class DeclaredName(Struct, gc=False):
    """A group or a macro."""

    name: str
    package_name: str
    original_file_path: str


class Ties(Struct):
    """All that is kept of a parse beside its graph."""

    of_node: dict[str, Tie] = {}
    groups: list[DeclaredName] = []
    builtin_macros: list[str] = []


class TiedNode(Struct, gc=False):
    """One node, enabled or not."""

    node: DbtNode
    config: bytes
    tie: Tie


class Pieces(Struct):
    """A whole graph."""

    metadata: Metadata
    items: list[TiedNode]
    groups: list[DeclaredName]
    builtin_macros: list[str]
    variables: list[str] | None

    @classmethod
    def of_output(cls, output: ParseOutput, packages: Collection[str], with_ties: bool) -> Pieces:
        """`packages` names the project and its packages. All other macros are dbt's own."""
        document = decode(output.manifest_json, Document, "<the manifest.json that dbt wrote>")
        ties = _ties_of(document, packages) if with_ties else Ties()
        return cls._of(reduce(document), ties, output.variables)

    @classmethod
    def of_graph(cls, graph: KeptGraph) -> Pieces:
        ties = msgspec.msgpack.decode(graph.ties, type=Ties)
        return cls._of(graph.manifest, ties, graph.variables)

    @classmethod
    def _of(cls, manifest: Manifest, ties: Ties, variables: list[str] | None) -> Pieces:
        untied = Tie(WHOLE, (), "")
        items = []
        for node in (*manifest.nodes, *manifest.disabled):
            tie = ties.of_node.get(node.id, untied)
            items.append(TiedNode(node, manifest.configs[node.config], tie))
        return cls(manifest.metadata, items, ties.groups, ties.builtin_macros, variables)

    def assembled(self, masked: frozenset[str]) -> KeptGraph:
        """In one order, however the pieces were got."""
        manifest = Manifest(self.metadata, [], [], {})
        ties = Ties({}, self.groups, self.builtin_macros)
        shown = {config: _without(masked, config) for config in {p.config for p in self.items}}
        keys = {config: config_key(config) for config in shown.values()}
        by_alias: dict[str, list[bytes]] = {}
        for piece in sorted(self.items, key=lambda piece: (piece.node.id, piece.node.file)):
            config = shown[piece.config]
            manifest.configs[keys[config]] = config
            place = manifest.nodes if piece.node.enabled else manifest.disabled
            place.append(replace(piece.node, config=keys[config]))
            ties.of_node[piece.node.id] = piece.tie
            if piece.tie.alias and piece.node.enabled:
                by_alias.setdefault(piece.tie.alias, []).append(config)
        sharing = _alias_sharing(by_alias.values())
        encoded = msgspec.msgpack.encode(ties)
        digest = cache.digest(manifest)
        return KeptGraph(manifest, digest, masked, self.variables, sharing, encoded)


def source_unit(source: str, table: str) -> str:
    return f"source:{source}:{table}".lower()


def section_unit(section: str, name: str) -> str:
    """That of what a schema file lists in `section`, other than a source."""
    prefix = f"{section}:" if section in ("exposures", "macros") else ""
    return (prefix + name).lower()


class _Reference(Struct, gc=False):
    """One call of `ref`."""

    name: str


class _UnitTestInput(Struct, gc=False):
    """One input of a unit test."""

    input: str


class _TestArguments(Struct, gc=False):
    """Those of a generic test."""

    model: Any = None


class _TestMetadata(Struct, gc=False):
    """What makes a test generic."""

    kwargs: _TestArguments | None = None


class _Written(Struct, gc=False):
    """The fields of a manifest's node that say where it comes from and what it asks for."""

    unique_id: str
    name: str
    resource_type: str
    alias: str | None = None
    relation_name: str | None = None
    refs: tuple[_Reference, ...] = ()
    sources: tuple[tuple[str, ...], ...] = ()
    metrics: Any = None
    functions: tuple[tuple[str, ...], ...] = ()
    source_name: str = ""
    file_key_name: str | None = None
    test_metadata: _TestMetadata | None = None
    model: Any = None
    given: tuple[_UnitTestInput, ...] = ()


def _ties_of(document: Document, packages: Collection[str]) -> Ties:
    written: list[_Written] = list(document.entries(_Written).values())
    for same_id in document.section("disabled", list[_Written]).values():
        written += same_id
    ties = Ties(groups=list(document.section("groups", DeclaredName).values()))
    for node in written:
        alias = (node.alias or "").lower() if node.relation_name else ""
        # Disabled nodes may share an id, with each other and with one that is enabled.
        tie = ties.of_node.setdefault(node.unique_id, Tie(_unit_of(node), (), alias))
        tie.asks = tuple(sorted({*tie.asks, *_asked_by(node)}))
    for macro in document.section("macros", DeclaredName).values():
        if macro.package_name not in packages:
            ties.builtin_macros.append(macro.name)
    return ties


def _unit_of(node: _Written) -> str:
    kind = node.resource_type
    if kind == "source":
        return source_unit(node.source_name, node.name)
    if kind == "test" and node.file_key_name:
        section, _, name = node.file_key_name.partition(".")
        if section != "sources":
            return name.lower()
        arguments = node.test_metadata.kwargs if node.test_metadata else None
        call = _SOURCE_CALL.search(str(arguments.model)) if arguments else None
        return source_unit(call[1], call[2]) if call else WHOLE
    if kind == "unit_test":
        return str(node.model).lower()
    if kind == "exposure":
        return section_unit("exposures", node.name)
    if kind == "operation":
        return HOOKS
    return node.name.lower() if kind in _NAMED_BY_FILE else WHOLE


def _asked_by(node: _Written) -> Iterable[str]:
    asked = [reference.name.lower() for reference in node.refs]
    asked += [source_unit(*source) for source in node.sources if len(source) == 2]
    asked += [function[-1].lower() for function in node.functions]
    if node.metrics:
        asked.append(WHOLE)
    for given in node.given:
        asked += QUOTED_NAME.findall(given.input.lower())
    if node.resource_type == "semantic_model":
        asked.append(_DEFAULT_TIME_SPINE)
    return asked


def _alias_sharing(configs_by_alias: Iterable[list[bytes]]) -> AliasSharing:
    sharing = AliasSharing.NONE
    for configs in configs_by_alias:
        if len(configs) == 1:
            continue
        sharing = AliasSharing.IN_CUSTOM_SCHEMAS
        schemas = set()
        for config in map(msgspec.json.decode, configs):
            if config.get("schema") and not config.get("target_schema"):
                schemas.add(str(config["schema"]).strip().lower())
        if len(schemas) < len(configs):
            return AliasSharing.ELSEWHERE
    return sharing


def _without(keys: frozenset[str], config: bytes) -> bytes:
    fields = msgspec.json.decode(config, type=dict[str, Raw] | None) or {}
    return msgspec.json.encode({key: value for key, value in fields.items() if key not in keys})

"""Works out the influence on each file of a project, by what dbt does with its Jinja."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from pytest_selectors.dbt.environment.inputs import FileKind, ProjectFiles
from pytest_selectors.dbt.environment.render import has_jinja
from pytest_selectors.dbt.parse.influence import effects as sinks
from pytest_selectors.dbt.parse.influence.effects import Effects, only_values
from pytest_selectors.dbt.parse.influence.handed import Handed, all_but
from pytest_selectors.dbt.parse.influence.macros import MacroLibrary, words_of
from pytest_selectors.dbt.parse.influence.names import READING_WORDS
from pytest_selectors.dbt.parse.influence.naming import NamingFlow
from pytest_selectors.dbt.parse.influence.project_jinja import ProjectJinja, VarTemplates
from pytest_selectors.dbt.parse.influence.values import (
    CONFIG,
    DECISIVE,
    EVERY_NODE,
    FREE_TEXT,
    IS_SET,
    Influence,
    Reads,
)
from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml

TEMPLATE_KINDS = (
    FileKind.MODEL,
    FileKind.SNAPSHOT,
    FileKind.ANALYSIS,
    FileKind.TEST,
    FileKind.FUNCTION,
)
#: A call that names its docs block outright.
PLAIN_DOC = re.compile(r"""\{\{-?\s*doc\(\s*(\\?['"])(\w+)\1\s*\)\s*-?\}\}""")
PROJECT_HOOKS = ("on-run-start", "on-run-end")
# dbt renders such a value as if it had braces.
_BARE_CALL = re.compile(r"\s*(env_var|ref|var|source|doc|metric|function)\s*\(.+\)\s*$", re.S)
# A ref or source whose arguments are more than strings and numbers.
_COMPUTED_CALL = re.compile(
    r"""\b(env_var|var)\s*\(|\b(ref|source)\s*\((?!([\s,\d]|\bv\w*\s*=|['"][\w. -]*['"])*\))"""
)
# Where the result of a ref may be looked at as text, which holds a schema.
_MAKES_TEXT = re.compile(r"\{%|\{\{[^}]*[~|]")
# A word that is a whole key or value, but for a package's name, and so may name a generic test.
_TEST_NAME = re.compile(
    r"""(?:^|[-\[,{.:?]|[&!][\w!-]+ )[ \t]*['"]?(\w+)(?=['"]?[ \t]*(?:[:,\]}#\r]|$))""", re.M
)
_HOOKS = ("pre-hook", "post-hook", "pre_hook", "post_hook")
_TESTS = ("tests", "data_tests")
_CONFIG_SECTIONS = frozenset(
    """
    models seeds snapshots sources tests data_tests unit_tests analyses exposures metrics
    semantic-models saved-queries functions
    """.split()
)
_SCHEMA_SECTIONS = _CONFIG_SECTIONS | {
    "macros",
    "groups",
    "semantic_models",
    "saved_queries",
    "checks",
}
# Settings of a project that can make its parse fail, and change no node.
_SETTINGS_BESIDE_GRAPH = frozenset(
    """
    profile target-path log-path clean-targets require-dbt-version query-comment version quoting
    dbt-cloud packages-install-path
    """.split()
)
# What a schema file can say that is no part of a node's place in the graph, nor of its config.
_PROPERTIES_BESIDE_GRAPH = frozenset(
    """
    description identifier loader quoting external owner url label data_type given expect
    overrides constraints filter
    """.split()
)
# Those that dbt moves into the config of a test, a source or a column.
_PROPERTIES_THAT_CONFIGURE = FREE_TEXT | set(
    """
    severity limit warn_if error_if fail_calc store_failures store_failures_as alias docs
    loaded_at_field loaded_at_query
    """.split()
)
_NAMES_OF_ENTRIES = ("name", "model", "v", "defined_in")
_TO_DBTS_MACRO = re.compile(r"dispatch|__generate_|\b(dbt|context)\b")
# What dbt calls for every node without being asked to.
_CALLED_FOR_EVERY_NODE = "{{ ref('a') }}{{ source('a', 'b') }}{{ get_where_subquery(this) }}"


class FileAnalysis:
    """Reads one state of a project's files.

    `vars` are those of the command line, and `adapters` all whose macros dbt may dispatch to.
    """

    def __init__(
        self, files: ProjectFiles, vars: Mapping[str, Any], adapters: Collection[str] = ()
    ) -> None:
        self._adapters = adapters
        self._files = files
        self._given_vars = vars

    @cached_property
    def macros(self) -> MacroLibrary:
        names = self._files.of_kind(FileKind.MACRO)
        return MacroLibrary({name: self._files.text(name) for name in names}, self._adapters)

    def of_files(self, names: Iterable[str]) -> dict[str, Influence]:
        """Those that read any value."""
        found = {}
        for name in names:
            influence = self._of_every_node() if name == EVERY_NODE else self._of_file(name)
            if influence != Influence():
                found[name] = influence
        return found

    def _of_file(self, name: str) -> Influence:
        kinds = self._files.kinds[name]
        if FileKind.SCHEMA in kinds:
            found = self._of_schema(name)
            found.guards = self._that_can_fail(found.guards)
        elif name.endswith("dbt_project.yml") and FileKind.ROOT in kinds:
            found = self.of_project_file(name, with_hooks=True)
        elif any(kind in TEMPLATE_KINDS for kind in kinds) and not name.endswith((".py", ".js")):
            found = self._of_template(name)
            found.guards = self._that_can_fail(found.guards)
        else:
            return Influence()
        found.shaped = dict.fromkeys(found.graph, name)
        return found

    def _that_can_fail(self, guards: Reads) -> Reads:
        """A var of the project is set for every node, though not in dbt_project.yml itself."""
        return {value: at for value, at in guards.items() if value not in self._always_set}

    @cached_property
    def _always_set(self) -> set[str]:
        has_file = "dbt_project.yml" in self._files.kinds
        written = self._yaml("dbt_project.yml").get("vars") if has_file else None
        return {f"{IS_SET}var.{name}" for name in written.fields()} if written else set()

    def _of_every_node(self) -> Influence:
        """That of the macros which dbt calls by itself."""
        nowhere = Location("dbt_project.yml")
        effects = Effects()
        effects.merge(self._jinja.of_template(_CALLED_FOR_EVERY_NODE, nowhere))
        feeds = {}
        for part in ("database", "schema", "alias"):
            name = f"generate_{part}_name"
            naming = self._jinja.of_template(f"{{{{ {name}() }}}}", nowhere)
            effects.merge(naming)
            if self._replaces_dbts(name):  # so the target only counts as far as it reads it
                naming = self._jinja.of_macro(name)
            feeds[CONFIG + part] = (
                Effects({sinks.GRAPH: naming.get(sinks.RESULT)}).influence().graph
            )
        found = effects.influence()
        found.feeds |= feeds
        jinja = ProjectJinja(self.macros, self._jinja.packages, self._vars, NamingFlow)
        for name in ("generate_database_name", "generate_schema_name"):
            for macro in (name, *self.macros.implementations(name)):
                if macro in self.macros:
                    found.merges_names |= only_values(jinja.of_macro(macro).get(sinks.MERGES_NAMES))
        return found

    def _replaces_dbts(self, macro: str) -> bool:
        """Whether the project itself has this macro, and no way from there to dbt's own."""
        if macro not in self.macros:
            return False
        files, project = self._files, next(iter(self._files.packages), "")
        if all(files.package_of(file) != project for file, _ in self.macros.definitions(macro)):
            return False
        reached = self.macros.files_for([macro])
        return not any(_TO_DBTS_MACRO.search(files.text(file)) for file in reached)

    @cached_property
    def _jinja(self) -> ProjectJinja:
        return ProjectJinja(self.macros, frozenset({"dbt", *self._files.packages}), self._vars)

    @cached_property
    def _reading_words(self) -> frozenset[str]:
        return READING_WORDS | self.macros.reached_as | self._files.packages.keys()

    @cached_property
    def _vars(self) -> VarTemplates:
        templates: dict[str, list[tuple[str, Location]]] = {}
        given = json.dumps({"vars": self._given_vars}, default=str).encode()
        documents = [yamlfile.parse(given, "--vars")]
        for name in self._files.of_kind(FileKind.ROOT):
            if name.endswith(("dbt_project.yml", "vars.yml")):
                documents.append(self._yaml(name))
        for document in documents:
            for path, value in _templates(document):
                if path[:1] == ("vars",):
                    for var in path[1:3]:  # it may stand under a package's name
                        templates.setdefault(var, []).append((value.text, value.at))
        return templates

    def _of_template(self, name: str) -> Influence:
        text = self._files.text(name)
        if self._reading_words.isdisjoint(words_of(text)) and not _MAKES_TEXT.search(text):
            return Influence()
        return self._jinja.of_template(text, Location(name, 1)).influence()

    def of_project_file(self, name: str, with_hooks: bool) -> Influence:
        effects = Effects()
        for path, value in _templates(self._yaml(name)):
            if not path or path[0] == "vars" or (path[0] in PROJECT_HOOKS and not with_hooks):
                continue
            own = self._jinja.of_template(value.text, value.at)
            if path[0] in PROJECT_HOOKS:
                effects.add(sinks.GUARD, own.get(sinks.GRAPH))
                of_hook = {sinks.GRAPH: {}, sinks.GUARD: self._that_can_fail(own.get(sinks.GUARD))}
                effects.merge(Effects(own.sinks | of_hook, own.calls_unnamed))
                continue
            result = effects.absorb(own, {}, {})
            if path[0] in _CONFIG_SECTIONS:
                marked = [index for index, key in enumerate(path) if key.startswith("+")]
                keys = path[marked[0] : marked[0] + 1] if marked else path[1:]
                _configure(effects, keys, result)
            elif path[0] not in _SETTINGS_BESIDE_GRAPH:
                effects.add(sinks.GRAPH, result)
        return effects.influence()

    def _of_schema(self, name: str) -> Influence:
        text = PLAIN_DOC.sub("", self._files.text(name))
        effects = Effects()
        test_arguments: Reads = {}
        keys_above: set[str] = set()  # of those, which name their parameters
        has_computed_names = False
        if has_jinja(text) or _COMPUTED_CALL.search(text):
            document = self._yaml(name)
            if document.is_mapping and _SCHEMA_SECTIONS.isdisjoint(document.fields()):
                return Influence()  # another tool's file, which dbt does not render
            for path, value in _templates(document):
                code = value.text if has_jinja(value.text) else f"{{{{ {value.text} }}}}"
                result = effects.absorb(self._jinja.of_template(code, value.at), {}, {})
                if result and any(key in _TESTS for key in path[1:]):
                    test_arguments |= result
                    keys_above.update(path)
                _describe(effects, path, result)
                is_name = path[-1:] in [(key,) for key in _NAMES_OF_ENTRIES]
                if (
                    is_name
                    and path[1:-1] in ((), ("versions",), ("tables",))
                    and has_jinja(value.text)
                ):
                    has_computed_names = True

        for word in sorted(set(_TEST_NAME.findall(text))):
            if f"test_{word}" in self.macros:
                handed: Handed = {}
                if test_arguments:
                    handed = all_but(keys_above, self.macros.definitions(f"test_{word}"))
                effects.absorb(self._jinja.of_macro(f"test_{word}", handed), test_arguments, {})
        for test in ("unique", "not_null", "accepted_values", "relationships"):
            for implementation in self.macros.implementations(f"test_{test}"):
                effects.absorb(self._jinja.of_macro(implementation), test_arguments, {})
        found = effects.influence()
        found.has_computed_names = has_computed_names
        return found

    def _yaml(self, name: str) -> Yaml:
        try:
            return yamlfile.parse(self._files.texts[name], name)
        except SelectorsError:  # dbt says what is wrong, unless it can read it: then as one value
            return yamlfile.parse(json.dumps(self._files.text(name)).encode(), name)


def jinja_in(document: Yaml, with_hooks: bool) -> str:
    """All that dbt may render of dbt_project.yml, or of a file beside it."""
    texts = []
    for path, value in _templates(document):
        if with_hooks or not path or path[0] not in PROJECT_HOOKS:
            texts.append(value.text)
    return "\n".join(texts)


def _templates(document: Yaml) -> Iterator[tuple[tuple[str, ...], Yaml]]:
    for path, value in document.walk():
        if has_jinja(value.text) or _BARE_CALL.match(value.text):
            yield path, value


def _configure(effects: Effects, keys: tuple[str, ...], result: Reads) -> None:
    """Sends a value to its config, which is one of `keys`."""
    plain = [key.lstrip("+").strip() for key in keys]
    if any(key in _HOOKS for key in plain[-2:]):
        return  # the config holds a hook as it is written
    if DECISIVE.intersection(plain[-1:]) or "freshness" in plain:
        effects.add(sinks.GRAPH, result)
    for key in keys:
        effects.add_config(key, result)


def _describe(effects: Effects, path: tuple[str, ...], result: Reads) -> None:
    """Sends a value of a schema file to what it sets. What is not known to be harmless is not."""
    for index, key in enumerate(path[1:], start=1):
        if key == "config":
            _configure(effects, path[index + 1 : index + 2], result)
            return
        if key in _PROPERTIES_THAT_CONFIGURE:
            if path[0] != "sources" or key not in ("database", "schema", "project", "dataset"):
                effects.add_config(key, result)
            return
        if key in _PROPERTIES_BESIDE_GRAPH and path[-1] not in (*DECISIVE, "to"):
            return
    is_test_argument = any(key in _TESTS for key in path[1:-1])
    if not is_test_argument or path[-1] in (*DECISIVE, "name", "test_name"):
        effects.add(sinks.GRAPH, result)

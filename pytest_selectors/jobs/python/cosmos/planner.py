"""Which nodes a DbtDag or DbtTaskGroup runs: the tasks that Cosmos makes, as dbt reads each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Refusal, SelectorsError
from pytest_selectors.jobs.python.cosmos.manifest_mode import ManifestMode
from pytest_selectors.jobs.python.cosmos.nodes import RUNNABLE, fqn_of, resource_name
from pytest_selectors.jobs.python.cosmos.rendering import Rendering
from pytest_selectors.model.context import Context
from pytest_selectors.model.graph import NOTHING, Idle, Ids
from pytest_selectors.model.project import Planner, Project, Query

_VERBS = {"model": "run", "seed": "seed", "snapshot": "snapshot"}
# What a node's `meta.cosmos` may set that changes what its tasks run.
_OVERRIDES = """
    operator_kwargs.select operator_kwargs.exclude operator_kwargs.selector operator_kwargs.models
    operator_kwargs.indirect_selection operator_kwargs.dbt_cmd_flags operator_kwargs.vars
    operator_kwargs.dbt_cmd_global_flags operator_kwargs.env profile_config.target_name
""".split()


class CosmosPlanner(Planner, Struct, frozen=True, tag=f"{__name__}:CosmosPlanner"):
    """Cosmos selects as the DAG loads, and then calls dbt once for each node."""

    name: ClassVar[str] = "Cosmos"
    rendering: Rendering

    def __hash__(self) -> int:
        return hash(self.rendering.command.arguments)

    def executed(self, project: Project, query: Query, selected: Ids) -> Ids:
        rendering = self.rendering
        at = rendering.command.at
        if rendering.text_for_list:
            message = f"Cosmos reads `{rendering.text_for_list}` letter by letter, as it is text."
            raise Refusal(f"{message} Make it a list.", at)
        _refuse_repeated_terms(rendering)
        if rendering.is_watcher and rendering.test_behavior == "BUILD":
            raise Refusal("Cosmos refuses TestBehavior.BUILD in a watcher's execution mode", at)
        if "CUSTOM" in rendering.load_modes:
            raise Refusal(
                "Cosmos uses its own parser here (LoadMode.CUSTOM), which misses tags and configs "
                "that dbt sees. Give it a `profile_config` and LoadMode.DBT_LS, or a manifest.",
                at,
            )
        plan = _Plan(rendering, project, query)
        results = {plan.executed(mode) for mode in rendering.load_modes}
        if len(results) > 1:
            message = "which tests run depends on whether `manifest_path` is None."
            raise SelectorsError(f"{message} Set `load_method` in RenderConfig.", at)
        return results.pop()


class _Plan:
    """The tasks on one graph. `query` is the selection as written, or an edit that is tried."""

    def __init__(self, rendering: Rendering, project: Project, query: Query) -> None:
        self._rendering = rendering
        self._project = project
        self._graph = project.graph
        self._query = query
        written = project.command_query(rendering.command, Context(state=query.state))
        self._is_edited = query.expression != written.expression

    def executed(self, load_mode: str) -> Ids:
        rendering = self._rendering
        listing = self._task_query(["ls", *self._selection()])
        nodes = self._select(listing)
        tests = nodes & self._graph.of_kinds(["test"])
        if load_mode == "DBT_MANIFEST":
            own = ManifestMode(rendering, self._project).select(listing)
            nodes = nodes if self._is_edited else own
            tests = self._graph.of_kinds(["test"])

        if rendering.is_watcher:
            executed = self._of_whole_selection("build")
            if rendering.test_behavior in ("NONE", "AFTER_ALL"):
                executed &= self._graph.of_kinds(RUNNABLE)
        else:
            executed = self._of_each_node(nodes, tests)
        if rendering.test_behavior == "AFTER_ALL" and nodes:
            executed |= self._of_whole_selection("test")
        return executed

    def _of_each_node(self, nodes: Ids, tests: Ids) -> Ids:
        """`tests` are the data tests that Cosmos knows of."""
        rendering = self._rendering
        tests &= self._graph.tests_of(nodes) | nodes
        self._refuse_overrides(nodes | tests)
        detached = NOTHING
        if rendering.detaches_tests and rendering.test_behavior in ("AFTER_EACH", "BUILD"):
            detached = frozenset(id for id in tests if len(self._graph.nodes[id].parents) > 1)
        attached = tests - detached

        # The --select of each task, by its verb and the detached tests that it excludes.
        tasks: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for id in sorted(nodes):
            children = self._graph.children[id]
            excluded = sorted(map(_test_name, detached.intersection(children)))
            verb = self._verb(id)
            if verb:
                key = (verb, *excluded) if verb == "build" else (verb,)
                tasks[key].append(f"fqn:{fqn_of(self._graph.nodes[id])}")
            if self._has_test_task(id) and not attached.isdisjoint(children):
                prefix = "source:" if self._graph.nodes[id].kind == "source" else ""
                tasks[("test", *excluded)].append(prefix + resource_name(id))
        for id in sorted(detached):
            tasks[("test",)].append(_test_name(id))

        queries = []
        for (verb, *excluded), selects in tasks.items():
            queries += self._task_queries(verb, selects, excluded)
        self._project.prefetch(queries, [])
        return NOTHING.union(*map(self._project.select, queries))

    def _verb(self, id: str) -> str | None:
        """That of the task that builds a node, if it gets one."""
        rendering, node = self._rendering, self._graph.nodes[id]
        if node.kind not in RUNNABLE or node.idle is Idle.FOREIGN:
            return None
        if node.kind == "seed" and rendering.seed_behavior in ("NONE", "RENDER_ONLY"):
            return None
        if node.materialized == "ephemeral" and rendering.skips_ephemeral:
            return None
        return "build" if rendering.test_behavior == "BUILD" else _VERBS[node.kind]

    def _has_test_task(self, id: str) -> bool:
        rendering, node = self._rendering, self._graph.nodes[id]
        if rendering.test_behavior != "AFTER_EACH" or node.idle is Idle.FOREIGN:
            return False
        if node.kind == "source":
            return rendering.renders_sources
        if node.kind == "seed":
            return rendering.seed_behavior != "NONE"
        return node.kind in RUNNABLE

    def _task_queries(self, verb: str, selects: list[str], excluded: list[str]) -> list[Query]:
        rendering = self._rendering
        flags = list(rendering.task_flags)
        excluded = [*rendering.task_exclude, *excluded]
        if verb in ("test", "build"):
            flags += rendering.test_flags
            excluded += rendering.exclude
        if excluded:
            flags += ["--exclude", *excluded]
        together = self._task_query([verb, "--select", *selects, *flags])
        if verb not in ("test", "build") or together.indirect == "eager":
            return [together]
        # In one command, a test could find its parents in what are really two tasks.
        return [self._task_query([verb, "--select", select, *flags]) for select in selects]

    def _of_whole_selection(self, verb: str) -> Ids:
        flags = [*self._rendering.test_flags, *self._rendering.task_flags]
        return self._select(self._task_query([verb, *self._selection(), *flags]))

    def _selection(self) -> list[str]:
        rendering = self._rendering
        words = ["--selector", rendering.selector] if rendering.selector else []
        if rendering.select:
            words += ["--select", *rendering.select]
        if rendering.exclude:
            words += ["--exclude", *rendering.exclude]
        return words

    def _task_query(self, words: Sequence[str]) -> Query:
        command = replace(self._rendering.command, arguments=tuple(words))
        query = self._project.command_query(command, Context(state=self._query.state))
        return replace(query, given=self._query.given)

    def _select(self, query: Query) -> Ids:
        """For a command that is given the whole selection."""
        if self._is_edited:
            return self._project.evaluate(replace(query, expression=self._query.expression))
        return self._project.select(query)

    def _refuse_overrides(self, ids: Ids) -> None:
        for id in sorted(ids):
            if self._project.setting(id, "config.meta.cosmos") is None:
                continue
            for key in _OVERRIDES:
                if self._project.setting(id, f"config.meta.cosmos.{key}") is not None:
                    raise SelectorsError(
                        f"{self._graph.name(id)} sets meta.cosmos.{key}, which may change what "
                        "its task runs, and is not followed",
                        self._rendering.command.at,
                    )


def _test_name(id: str) -> str:
    return resource_name(id).partition(".")[0]


def _refuse_repeated_terms(rendering: Rendering) -> None:
    both = _tags_and_paths(rendering.select) & _tags_and_paths(rendering.exclude)
    if both:
        message = f"Cosmos refuses to load a DAG with {min(both)} in both `select` and `exclude`"
        raise Refusal(message, rendering.command.at)


def _tags_and_paths(items: list[str]) -> set[str]:
    found = set()
    for piece in ",".join(items).split(","):
        if "+" in piece or piece.startswith("@"):
            continue
        if piece.startswith("tag:"):
            found.add(piece)
        elif piece.startswith("path:") or ("/" in piece and ":" not in piece):
            found.add("path:" + piece.removeprefix("path:").rstrip("*").rstrip("/"))
    return found

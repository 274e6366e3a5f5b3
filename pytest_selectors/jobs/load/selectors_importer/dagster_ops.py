"""The ops of one Dagster job: their order, their config and resources, and what may skip them."""

from __future__ import annotations

import importlib
import inspect
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .answer import DagsterOp, DbtAssets, LiveValue, LoadFailure, OpPlace
from .dbt_stand_in import has_project
from .run_requests import NO_CONFIG, requests_of, run_config
from .values import closure_of, dbt_settings, described, is_dagsters, object_of, variable

UNIQUE_ID = "dagster_dbt/unique_id"


@dataclass
class _JobOp:
    """An op or a hook of the job, before any run config is applied."""

    op: DagsterOp
    definition: Any
    config_path: list[str] | None  # None where a graph's own function makes the config


class OpReader:
    """`metadata` is that of today's manifest."""

    def __init__(self, job: Any, metadata: dict[str, Any]) -> None:
        self._job = job
        self._metadata = metadata
        self._job_config = _config_of_job(job)
        self._steps: list[_JobOp] = []
        self._add_graph(job.graph, None, [], [], [], job.hook_defs)

    def ops(self, requested: LiveValue) -> list[DagsterOp]:
        """As they run with this run config."""
        ops = []
        for step in self._steps:
            config = LiveValue()
            if step.config_path is not None:
                given = self._given(requested, *step.config_path, "config")
                config = _op_config(step.definition, given)
            resources = dict(step.op.resources)
            for key in sorted(step.definition.required_resource_keys):
                resources[key] = self._resource(key, requested)
            ops.append(replace(step.op, config=config, resources=resources))
        return ops

    def _add_graph(
        self,
        graph: Any,
        parent: Any,
        places: list[OpPlace],
        conditions: list[str],
        config_path: list[str] | None,
        hooks: Any,
    ) -> None:
        handle_type = importlib.import_module("dagster._core.definitions.dependency").NodeHandle
        earlier: dict[str, set[str]] = {}
        doubts: dict[str, list[str]] = {}
        for node in graph.nodes_in_topological_order:
            earlier[node.name] = set()
            doubts[node.name] = list(conditions)
            for output in graph.dependency_structure.all_upstream_outputs_from_node(node.name):
                before = output.node
                earlier[node.name] |= {before.name, *earlier[before.name]}
                doubts[node.name] += doubts[before.name]
                if self._may_be_missing(output, handle_type(before.name, parent)):
                    doubts[node.name].append(f"{before.name} gives an output")
            handle = handle_type(node.name, parent)
            place = OpPlace(str(parent or ""), node.name, sorted(earlier[node.name]))
            own_doubts = doubts[node.name] = sorted(set(doubts[node.name]))
            path = None if config_path is None else [*config_path, "ops", node.name]
            own_hooks = {*hooks, *node.hook_defs}
            if hasattr(node.definition, "compute_fn"):
                op = DagsterOp(node.name, LiveValue(), NO_CONFIG, {}, [*places, place], own_doubts)
                self._add_op(op, node.definition, handle, path)
                self._add_hooks(own_hooks, op)
            else:
                inner_path = None if node.definition.has_config_mapping else path
                inner_places = [*places, place]
                self._add_graph(
                    node.definition, handle, inner_places, own_doubts, inner_path, own_hooks
                )

    def _may_be_missing(self, output: Any, handle: Any) -> bool:
        """Whether an output may not be given, which skips the ops that wait for it."""
        assets = self._job.asset_layer.get_assets_def_for_node(handle)
        if assets is not None and assets.can_subset:  # all its outputs are optional, for that alone
            return False
        definition = output.node.definition
        outputs = [output.output_def]
        if not hasattr(definition, "compute_fn"):
            for op in definition.iterate_op_defs():
                outputs += op.output_defs
        return any(one.is_dynamic or not one.is_required for one in outputs)

    def _add_op(self, op: DagsterOp, definition: Any, handle: Any, path: list[str] | None) -> None:
        function = getattr(definition.compute_fn, "decorated_fn", definition.compute_fn)
        op.function = described(function)
        assets = self._job.asset_layer.get_assets_def_for_node(handle)
        specs = [*assets.specs, *assets.check_specs] if assets else []
        specs = [spec for spec in specs if UNIQUE_ID in spec.metadata]
        if specs:
            metadata = next(iter(assets.metadata_by_key.values()))
            if not self._is_current(metadata["dagster_dbt/manifest"].manifest):
                return
            op.assets = _selection_of(assets)
            if not op.function.file:
                component = closure_of(inspect.unwrap(function)).get("self")
                op.component_arguments = _component_arguments(component)
                op.resources["dbt"] = dbt_settings(metadata.get("dagster_dbt/project"))
                op.function.parts.clear()
        self._steps.append(_JobOp(op, definition, path))

    def _add_hooks(self, hooks: set[Any], op: DagsterOp) -> None:
        for hook in sorted(hooks, key=lambda hook: hook.name):
            *outer, place = op.places
            places = [*outer, OpPlace(place.graph, hook.name, [*place.after, place.name])]
            conditions = [f"the hook {hook.name} is called"]
            function = described(hook.decorated_fn or hook.hook_fn)
            called = DagsterOp(hook.name, function, NO_CONFIG, {}, places, conditions)
            self._steps.append(_JobOp(called, hook, None))

    def _is_current(self, manifest: dict[str, Any]) -> bool:
        """Whether assets are of this project. Those from an old manifest of it are refused."""
        theirs = manifest.get("metadata", {})
        if theirs.get("project_name") != self._metadata.get("project_name"):
            return False
        if theirs.get("generated_at") != self._metadata.get("generated_at"):
            raise LoadFailure("its manifest does not come from a manifest.json, so it may be stale")
        return True

    def _given(self, requested: LiveValue, *path: str) -> LiveValue | None:
        """Releases differ in how much of a job's own config is left once a run has one too."""
        of_run, of_job = requested.part(*path), self._job_config.part(*path)
        if requested == NO_CONFIG:
            return of_job
        if of_job is None or of_job == of_run:
            return of_run
        if of_run is None or "unknown" in (of_run.kind, of_job.kind):
            return LiveValue()
        return replace(of_run, parts=dict.fromkeys(of_job.parts, LiveValue()) | of_run.parts)

    def _resource(self, key: str, requested: LiveValue) -> LiveValue:
        definition = self._job.resource_defs.get(key)
        if definition is None or not hasattr(definition.resource_fn, "__self__"):
            return LiveValue()
        resource = described(definition.resource_fn.__self__)
        resource = _overlaid(resource, self._given(requested, "resources", key, "config"))
        folder = resource.part("project_dir") if resource.kind == "dbt" else None
        if folder and folder.kind == "data":
            path = Path(str(folder.data)).absolute()
            is_ours = has_project(path, self._metadata.get("project_name", ""))
            resource.parts["project_dir"] = LiveValue("data", None if is_ours else str(path))
        return resource


def _config_of_job(job: Any) -> LiveValue:
    if job.name.startswith("__ASSET_JOB"):  # Dagster's own, of all assets
        return NO_CONFIG
    config = job._original_config_argument
    if not hasattr(config, "partitions_def"):
        return run_config(config)
    configs = requests_of(config._decorated_fn).configs  # it makes one for each partition
    return configs[0] if len(configs) == 1 else LiveValue()


def _op_config(op: Any, given: LiveValue | None) -> LiveValue:
    """The given settings over the defaults of its schema, as its own Config class if it has one."""
    schema = op.config_schema
    if not hasattr(schema, "config_type") or type(schema).__name__.startswith("Configured"):
        return LiveValue()
    defaults = {}
    for name, field in getattr(schema.config_type, "fields", {}).items():
        defaults[name] = LiveValue()
        if "ENUM" in str(field.config_type.kind):
            continue
        if field.default_provided:
            defaults[name] = described(field.default_value)
        elif not field.is_required:
            defaults[name] = LiveValue("data", None)
    if not defaults:
        return given or LiveValue()
    config = _overlaid(LiveValue("dict", parts=defaults), given)
    if not op.compute_fn.has_config_arg():
        return config
    kind = op.compute_fn.get_config_arg().annotation
    validators = getattr(kind, "__pydantic_decorators__", None)
    if validators and (validators.field_validators or validators.model_validators):
        return LiveValue()  # they may change any value
    return object_of(kind, config.parts)


def _overlaid(value: LiveValue, settings: LiveValue | None) -> LiveValue:
    if settings is None:
        return value
    parts = {}
    for name, part in value.parts.items():
        setting = settings.part(name) or part
        if setting.parts.keys() == {"env"}:
            setting = variable(str(setting.parts["env"].data))
        parts[name] = setting
    if settings.kind == "unknown" and value.kind == "dbt":  # it would still be this project
        for name in ("project_dir", "profiles_dir", "profile", "global_config_flags"):
            parts[name] = value.parts[name]
    return replace(value, parts=parts)


def _selection_of(assets: Any) -> DbtAssets:
    utilities = importlib.import_module("dagster_dbt.asset_utils")
    manifest, translator = utilities.get_manifest_and_translator_from_dbt_assets([assets])[:2]
    context = SimpleNamespace(
        assets_def=assets,
        selected_asset_keys=assets.keys,
        selected_asset_check_keys=assets.check_keys,
    )
    selection, indirect = utilities.get_subset_selection_for_context(
        context=context,
        manifest=manifest,
        select=assets.op.tags.get("dagster_dbt/select"),
        exclude=assets.op.tags.get("dagster_dbt/exclude"),
        selector=assets.op.tags.get("dagster_dbt/selector"),
        dagster_dbt_translator=translator,
        current_dbt_indirect_selection_env=None,
    )
    is_part = assets.keys_by_output_name != assets.node_keys_by_output_name
    names = []
    if is_part or indirect:
        specs = [spec for spec in assets.specs if spec.key in assets.keys]
        read = {dep.asset_key for spec in specs for dep in spec.deps}
        for spec in sorted(specs, key=lambda spec: (spec.key in read, spec.key)):
            names.append(spec.metadata.get(UNIQUE_ID, "..").split(".")[2])
    return DbtAssets(selection, indirect or "", names)


def _component_arguments(component: Any) -> LiveValue | None:
    """The `cli_args` of a DbtProjectComponent that runs them in Dagster's own way."""
    if not hasattr(component, "cli_args"):
        return None
    for name in ("execute", "get_cli_args", "_get_dbt_event_iterator"):
        method = getattr(type(component), name, None)
        if method is not None and not is_dagsters(method):
            return None
    return described(list(component.cli_args))

"""Imports what `inventory.load` names, and writes its jobs as JSON.

This text runs in the user's interpreter, which may lack this package, so it stands alone.
"""

from __future__ import annotations

import ast
import builtins
import importlib
import importlib.util
import inspect
import io
import json
import os
import re
import subprocess
import sys
import textwrap
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

UNIQUE_ID = "dagster_dbt/unique_id"
_DBT_LINE = re.compile(r"(?:^|[\s/;&])dbt(?:f|-ol|\.exe|\.cli\.main)? (.*)", re.DOTALL)
_PREPARING = {"parse", "deps", "compile", "clean", "debug", "docs", "--version"}
_DECIDING = (ast.If, ast.IfExp, ast.For, ast.While, ast.Try, ast.comprehension)
_NARROWING = re.compile(r"asset_selection|asset_check_keys|stale_assets_only|SkipReason|\*\*")


class LoadFailure(BaseException):
    """Ends the import, past any `except Exception` in the user's code."""


def serve_manifest(current: str, project_name: str) -> None:
    """Makes every manifest.json of the project, written or not, open as today's."""
    real_open = io.open
    real_stat = os.stat

    def is_ours(path: Path) -> bool:
        for folder in path.parents:
            if os.path.isfile(folder / "dbt_project.yml"):
                text = (folder / "dbt_project.yml").read_text("utf-8-sig")
                return bool(re.search(rf"""(?m)^name *: *["']?{project_name}\b""", text))
        try:
            with real_open(path, "rb") as file:
                return bool(json.load(file)["metadata"]["project_name"] == project_name)
        except OSError:
            return True
        except (ValueError, LookupError, TypeError):
            return False

    def redirected(function: Callable[..., Any], kind: Callable[[str], Any]) -> Callable[..., Any]:
        def call(file: Any, *arguments: Any, **options: Any) -> Any:
            is_manifest = isinstance(file, str | Path) and os.path.basename(file) == "manifest.json"
            if is_manifest and is_ours(Path(os.path.abspath(file))):
                file = kind(current)
            return function(file, *arguments, **options)

        return call

    builtins.open = io.open = redirected(real_open, str)
    os.stat = redirected(real_stat, str)
    for name in ("exists", "isfile"):
        setattr(os.path, name, redirected(getattr(os.path, name), str))
    for name in ("open", "stat"):
        setattr(Path, name, redirected(getattr(Path, name), Path))


def is_preparation(line: Any) -> bool:
    """Whether a command is dbt making a manifest, which is there already. Other dbt is refused."""
    text = line if isinstance(line, str) else " ".join(map(os.fsdecode, line))
    call = _DBT_LINE.search(text)
    if not call or text.startswith(("git ", "pip ", "uv pip ")):
        return False
    if _PREPARING.isdisjoint(call[1].split()):
        raise LoadFailure("it runs dbt as it is imported, other than to make a manifest")
    return True


def hold_back_dbt(release: str) -> None:
    start = subprocess.Popen.__init__
    system = os.system

    def start_other(self: Any, args: Any, *arguments: Any, **options: Any) -> None:
        if not isinstance(args, os.PathLike) and is_preparation(args):
            output = release if "--version" in args else ""
            args = [sys.executable, "-c", f"print(end={output!r})"]
            options.update(shell=False, executable=None)
        start(self, args, *arguments, **options)

    subprocess.Popen.__init__ = start_other  # type: ignore[method-assign]
    os.system = lambda command: 0 if is_preparation(command) else system(command)
    sys.meta_path.insert(0, RunnerHook())


class RunnerHook:
    """Disarms dbtRunner once it is imported. Importing it ahead would cost seconds."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "dbt.cli.main":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def invoke(runner: Any, args: list[str], **options: Any) -> Any:
            is_preparation(["dbt", *args])
            return SimpleNamespace(success=True, exception=None, result=None)

        def execute_and_disarm(module: Any) -> None:
            execute(module)
            module.dbtRunner.invoke = invoke

        spec.loader.exec_module = execute_and_disarm
        return spec


def load(target: str, metadata: Mapping[str, Any]) -> dict[str, Any]:
    module_name, _, name = target.partition(":")
    module = importlib.import_module(module_name)
    if not hasattr(module, name):
        raise LoadFailure(f"{module_name} has no {name}")
    value = getattr(module, name)
    if callable(value) and not hasattr(value, "get_all_jobs"):
        value = value()
    if hasattr(value, "get_repository_def"):
        value = value.get_repository_def()
    if hasattr(value, "get_all_jobs"):
        return {"file": module.__file__, "dagster": dagster_jobs(value, metadata)}
    if not isinstance(value, list | tuple) or not all(isinstance(job, Mapping) for job in value):
        raise LoadFailure(
            f"it gives a {type(value).__name__}, not Dagster's Definitions or a list of mappings"
        )
    line = place_of(getattr(module, name))[1]
    return {"file": module.__file__, "line": line, "selections": [dict(job) for job in value]}


def dagster_jobs(repository: Any, metadata: Mapping[str, Any]) -> list[dict[str, Any]]:
    jobs = []
    for job in repository.get_all_jobs():
        starts = starts_of(job.name, repository)
        if not job.name.startswith("__") or starts:
            runs = dbt_runs(job.asset_layer.asset_graph.assets_defs, job.resource_defs, metadata)
            runs += other_runs(job)
            jobs.append({"name": job.name, "starts": starts, "runs": runs})
    jobs.append(automated(repository, metadata))
    return [job for job in jobs if job["runs"]]


def starts_of(job: str, repository: Any) -> list[dict[str, Any]]:
    """The schedules and sensors of a job."""
    starts = []
    for schedule in repository.schedule_defs:
        if schedule.job_name == job:
            cron = schedule.cron_schedule
            start = _start(cron if isinstance(cron, str) else ", ".join(cron), schedule)
            if may_hold_back(schedule):
                start["condition"] = f"the schedule {schedule.name} asks for it"
            starts.append(start)
    for sensor in repository.sensor_defs:
        if any(target.job_name == job for target in sensor.targets):
            condition = f"the sensor {sensor.name} asks for it"
            starts.append(_start(f"sensor {sensor.name}", sensor) | {"condition": condition})
    return starts


def may_hold_back(schedule: Any) -> bool:
    """Whether the team's code may make a tick run less than the whole job."""
    if is_users(getattr(schedule, "_should_execute", None)):
        return True
    function = getattr(schedule._execution_fn, "decorated_fn", schedule._execution_fn)
    if not is_users(function):
        return False
    source = textwrap.dedent(inspect.getsource(function))
    if _NARROWING.search(source) or not re.search(r"RunRequest\(|return \{", source):
        return True
    return any(isinstance(node, _DECIDING) for node in ast.walk(ast.parse(source)))


def is_users(code: Any) -> bool:
    module = getattr(code, "__module__", None) or ""
    return code is not None and module.partition(".")[0] not in ("dagster", "dagster_dbt")


def automated(repository: Any, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The assets that have automation conditions, as one job."""
    definitions = []
    for assets in repository.asset_graph.assets_defs:
        keys = {spec.key for spec in assets.specs if spec.automation_condition}
        if keys and assets.is_executable and assets.can_subset:
            definitions.append(assets.subset_for(keys, None))
    starts = []
    for sensor in repository.sensor_defs:
        if sensor.sensor_type.name in ("AUTO_MATERIALIZE", "AUTOMATION"):
            condition = "an automation condition holds"
            starts.append(_start("automation conditions", sensor) | {"condition": condition})
    runs = dbt_runs(definitions, repository.get_top_level_resources(), metadata)
    return {"name": "automation_conditions", "starts": starts, "runs": runs}


def _start(text: str, source: Any) -> dict[str, Any]:
    return {"text": text, "is_on": source.default_status.name == "RUNNING"}


def dbt_runs(definitions: Any, resources: Any, metadata: Mapping[str, Any]) -> list[dict[str, Any]]:
    """What a job takes of each definition of the project's assets, each of which is one call."""
    runs = []
    for assets in definitions:
        specs = [spec for spec in assets.specs if UNIQUE_ID in spec.metadata]
        checks = [spec for spec in assets.check_specs if UNIQUE_ID in spec.metadata]
        if not assets.is_executable or not (specs or checks):
            continue
        if specs and not is_current(specs[0].metadata["dagster_dbt/manifest"].manifest, metadata):
            continue
        selection, indirect = selection_of(assets)
        project = specs[0].metadata.get("dagster_dbt/project") if specs else None
        run = run_of(assets.op, resources, project)
        runs.append(run | {"is_assets": True, "selection": selection, "indirect": indirect or ""})
    return runs


def other_runs(job: Any) -> list[dict[str, Any]]:
    """The ops and plain assets of a job that have a dbt resource."""
    of_dbt = set()
    for assets in job.asset_layer.asset_graph.assets_defs:
        specs = [*assets.specs, *assets.check_specs]
        if assets.is_executable and any(UNIQUE_ID in spec.metadata for spec in specs):
            of_dbt.add(assets.op.name)
    runs = []
    for op in job.graph.iterate_op_defs():
        if op.name not in of_dbt and dbt_resources(op, job.resource_defs):
            runs.append(run_of(op, job.resource_defs, None))
    return runs


def run_of(op: Any, resources: Any, project: Any) -> dict[str, Any]:
    """A component has no resource, and makes one from its `project`."""
    function = inspect.unwrap(op.compute_fn.decorated_fn)
    own = dbt_resources(op, resources)
    every_flags = [flags_of(resource) for resource in own.values()] or [flags_of(project)]
    if any(flags != every_flags[0] for flags in every_flags):
        raise LoadFailure(f"{op.name} has several dbt resources with different settings")
    file, line = place_of(function) if is_users(function) else ("", 0)
    closure = inspect.getclosurevars(function).nonlocals
    data = {name: value if is_data(value) else None for name, value in closure.items()}
    return {
        "flags": every_flags[0],
        "function": {"file": file, "line": line, "resources": sorted(own), "closure": data},
        "component_arguments": None if file else component_arguments(closure.get("self")),
    }


def is_data(value: Any) -> bool:
    if type(value) in (list, tuple):  # Dagster's records are tuples too
        return all(map(is_data, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_data(item) for key, item in value.items())
    return type(value) in (str, bool, int)


def selection_of(assets: Any) -> tuple[list[str], str | None]:
    """The flags that Dagster adds for a job's part of a definition, and its indirect selection."""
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
    return selection, indirect


def component_arguments(component: Any) -> list[Any] | None:
    """The `cli_args` of a DbtProjectComponent that runs them in Dagster's own way."""
    if not hasattr(component, "cli_args"):
        return None
    for method in ("execute", "get_cli_args", "_get_dbt_event_iterator"):
        if is_users(getattr(type(component), method, None)):
            return None
    return list(component.cli_args)


def is_current(manifest: Mapping[str, Any], metadata: Mapping[str, Any]) -> bool:
    """Whether assets are of this project. Those from an old manifest of it are refused."""
    theirs = manifest.get("metadata", {})
    if theirs.get("project_name") != metadata.get("project_name"):
        return False
    if theirs.get("generated_at") != metadata.get("generated_at"):
        raise LoadFailure("its manifest does not come from a manifest.json, so it may be stale")
    return True


def dbt_resources(op: Any, resources: Any) -> dict[str, Any]:
    found = {}
    for key in op.required_resource_keys & resources.keys():
        resource = getattr(resources[key].resource_fn, "__self__", None)
        if hasattr(resource, "dbt_executable"):
            found[key] = resource
    return found


def flags_of(resource: Any) -> list[str]:
    """What a DbtCliResource adds to each command."""
    flags = list(getattr(resource, "global_config_flags", []))
    for name in ("profile", "target", "profiles_dir"):
        value = getattr(resource, name, None)
        if value is not None and hasattr(value, "env_var_name"):
            if value.get_value() is None:
                raise LoadFailure(f"dbt's {name} is ${value.env_var_name}. Give it under `env`")
            value = value.get_value()
        if value:
            flags += [f"--{name.replace('_', '-')}", str(value)]
    return flags


def place_of(function: Any) -> tuple[str, int]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else ("", 0)


def failure(error: BaseException, root: str) -> dict[str, Any]:
    """The first line of an error, and the last line of the repository that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    while error.__cause__ and not is_users(type(error)):  # Dagster's only say where it was
        error = error.__cause__
        frames += traceback.extract_tb(error.__traceback__)
    cause = str(error).strip().partition("\n")[0]
    if not isinstance(error, LoadFailure):
        cause = f"{type(error).__name__}: {cause}"
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    answer: dict[str, Any] = {"error": cause}
    for file, line in places:
        if file.startswith(root) and "site-packages" not in file:
            answer.update(file=file, line=line or 0)
    return answer


def main() -> None:
    request = json.load(sys.stdin)
    sys.path[:1] = request["path"]
    metadata = {}
    if request["manifest"]:
        metadata = json.loads(Path(request["manifest"]).read_bytes())["metadata"]
        serve_manifest(request["manifest"], request["project"])
    hold_back_dbt(request["release"])
    try:
        text = json.dumps(load(request["target"], metadata), default=os.fspath)
    except BaseException as error:
        text = json.dumps(failure(error, request["path"][0]))
    Path(request["answer"]).write_text(text)
    os._exit(0)  # the user's code may have left threads running


if __name__ == "__main__":
    main()

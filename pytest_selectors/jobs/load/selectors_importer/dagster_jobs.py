"""The jobs of a Dagster repository, and what starts each."""

from __future__ import annotations

import inspect
from typing import Any

from .answer import DagsterJob, DagsterLaunch, DagsterTrigger, LiveValue
from .dagster_ops import OpReader
from .run_requests import NO_CONFIG, RunRequests, requests_of, run_config
from .values import described, is_dagsters, is_installed

_AUTOMATION = ("AUTO_MATERIALIZE", "AUTOMATION")


def jobs_of(repository: Any, metadata: dict[str, Any]) -> list[DagsterJob]:
    """`metadata` is that of today's manifest."""
    jobs = []
    for job in repository.get_all_jobs():
        triggers = []
        for schedule in repository.schedule_defs:
            if schedule.job_name == job.name:
                triggers.append(_schedule(schedule))
        for sensor in repository.sensor_defs:
            if any(target.job_name == job.name for target in sensor.targets):
                triggers.append(_sensor(sensor, repository))
        if triggers or not job.name.startswith("__"):
            reader = OpReader(job, metadata)
            launches = []
            for trigger, configs in triggers:
                launches += [DagsterLaunch(trigger, reader.ops(config)) for config in configs]
            jobs.append(DagsterJob(job.name, reader.ops(NO_CONFIG), launches))
    return jobs + _without_a_job(repository, metadata)


def _schedule(schedule: Any) -> tuple[DagsterTrigger, list[LiveValue]]:
    function = getattr(schedule._execution_fn, "decorated_fn", schedule._execution_fn)
    make_config = schedule._run_config_fn
    if not is_dagsters(function):
        requests = requests_of(function)
    elif make_config is None:  # Dagster's own, for a job with partitions
        requests = RunRequests([NO_CONFIG], is_sure=True)
    elif is_dagsters(make_config):
        requests = RunRequests([run_config(make_config(None))], is_sure=True)
    else:
        function = make_config
        configs = requests_of(function).configs
        requests = RunRequests(configs if len(configs) == 1 else [LiveValue()], is_sure=True)
    should_execute = getattr(schedule, "_should_execute", None)
    if hasattr(schedule._execution_fn, "wrapped_fn"):  # @schedule keeps it in a closure
        outer = inspect.getclosurevars(schedule._execution_fn.wrapped_fn).nonlocals
        should_execute = outer.get("should_execute")
    cron = schedule.cron_schedule
    trigger = DagsterTrigger(
        name=schedule.name,
        is_on=schedule.default_status.name == "RUNNING",
        crons=[cron] if isinstance(cron, str) else list(cron),
        zone=schedule.execution_timezone or "UTC",
        is_sure=requests.is_sure and (should_execute is None or is_dagsters(should_execute)),
        function=described(function),
    )
    return trigger, requests.configs


def _sensor(sensor: Any, repository: Any) -> tuple[DagsterTrigger, list[LiveValue]]:
    function = (
        getattr(sensor, "_run_status_sensor_fn", None)
        or getattr(sensor, "_asset_materialization_fn", None)
        or sensor._raw_fn
    )
    while hasattr(function, "__wrapped__") and is_installed(function.__code__.co_filename):
        function = function.__wrapped__
    requests = requests_of(function)
    after_jobs = _watched_jobs(sensor, repository)
    trigger = DagsterTrigger(
        name=sensor.name,
        is_on=sensor.default_status.name == "RUNNING",
        after_jobs=after_jobs,
        is_sure=requests.is_sure and bool(after_jobs) and len(sensor.targets) == 1,
        function=described(function),
    )
    return trigger, requests.configs


def _watched_jobs(sensor: Any, repository: Any) -> list[str]:
    """The jobs whose every successful run sets the sensor off."""
    names = []
    status = getattr(sensor, "_run_status", None)
    if status is not None and status.name == "SUCCESS":
        for job in sensor._monitored_jobs or ():
            if not type(job).__name__.endswith("Selector"):  # which names another repository
                names.append(job.name)
    elif sensor.sensor_type.name == "ASSET" and sensor.asset_key not in _automated(repository):
        for job in repository.get_all_jobs():
            if sensor.asset_key in job.asset_layer.executable_asset_keys:
                names.append(job.name)
    return names


def _without_a_job(repository: Any, metadata: dict[str, Any]) -> list[DagsterJob]:
    """Assets that automation conditions ask for are one job, and those of a sensor another."""
    graph = repository.asset_graph
    automated = _automated(repository)
    automation = DagsterJob("automation_conditions", [], [])
    if automated:
        automation.by_hand = OpReader(_job_of(automated, repository), metadata).ops(NO_CONFIG)
    jobs = [automation]
    for sensor in repository.sensor_defs:
        if sensor.targets or sensor.asset_selection is None:
            continue
        keys = sensor.asset_selection.resolve(graph) & graph.executable_asset_keys
        if sensor.sensor_type.name in _AUTOMATION:
            job, keys, configs = automation, keys & automated, [NO_CONFIG]
            trigger = DagsterTrigger("", sensor.default_status.name == "RUNNING", is_sure=False)
        else:
            job = DagsterJob(sensor.name, [], [])
            jobs.append(job)
            trigger, configs = _sensor(sensor, repository)
        if keys:
            reader = OpReader(_job_of(keys, repository), metadata)
            job.by_hand = job.by_hand or reader.ops(NO_CONFIG)
            job.launches += [DagsterLaunch(trigger, reader.ops(config)) for config in configs]
    return jobs


def _automated(repository: Any) -> set[Any]:
    graph = repository.asset_graph
    return {key for key in graph.executable_asset_keys if graph.get(key).automation_condition}


def _job_of(keys: set[Any], repository: Any) -> Any:
    return repository.get_implicit_global_asset_job_def().get_subset(asset_selection=keys)

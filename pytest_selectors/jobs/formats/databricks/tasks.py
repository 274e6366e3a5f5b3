"""The tasks of a Databricks job."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import listed, text
from pytest_selectors.jobs.formats.databricks.deployment import DeployedBundle
from pytest_selectors.support.yamlfile import Yaml

_SHARED_KEYS = """
    description email_notifications notification_settings webhook_notifications health
    timeout_seconds
""".split()
_JOB_KEYS = """
    name tasks schedule trigger continuous parameters job_clusters environments git_source tags
    permissions run_as queue max_concurrent_runs format edit_mode deployment budget_policy_id
    usage_policy_id performance_target lifecycle
""".split()
_JOB_KEYS += _SHARED_KEYS
_TASK_KEYS = """
    task_key dbt_task run_job_task depends_on run_if disabled new_cluster job_cluster_key libraries
    existing_cluster_id environment_key max_retries min_retry_interval_millis retry_on_timeout
    disable_auto_optimization
""".split()
_TASK_KEYS += _SHARED_KEYS
_DBT_KEYS = """
    commands project_directory profiles_directory warehouse_id catalog schema source
""".split()


def read_job(record: JobRecord, deployment: DeployedBundle, name: str, context: JobContext) -> None:
    """Parameters that `deployment` already knows are those that another job has passed."""
    job = deployment.job(name)
    assert job is not None
    context = gates.doubting_keys(job, _JOB_KEYS, context)
    context = context.switched_off_if(text(job.get("max_concurrent_runs")) == "0")
    for older in listed(deployment.bundle.get("environments")):
        context = gates.doubt(older, context, "the bundle's environments leave the job as it is")
    for mutators in listed(deployment.settings.get("python", "mutators")):
        context = gates.doubt(mutators, context, "no mutator changes the job")
    record.include_others(job, context, "tasks")
    for parameter in listed(job.get("parameters")):
        key = f"job.parameters.{text(parameter.get('name'))}"
        deployment.known.setdefault(key, deployment.render(parameter.get("default")))
    tasks = {text(task.get("task_key")): task for task in listed(job.get("tasks"))}
    waits_for = {}
    for key, task in tasks.items():
        waits_for[key] = [text(entry.get("task_key")) for entry in listed(task.get("depends_on"))]
    for key, task in tasks.items():
        earlier = gates.ancestors(key, waits_for)
        chain = [tasks[other] for other in earlier if other in tasks]
        inner = _after(chain, task, context)
        within = f"{job.file} {name} {deployment.target}"
        inner = inner.named(key).placed(within, key, earlier)
        inner = gates.doubting_keys(task, _TASK_KEYS, inner).decided_by(task.at)
        record.include(task, inner)
        task = task.get("for_each_task", "task") or task
        if task.get("run_job_task"):
            _run_other(record, deployment, task.fields()["run_job_task"], inner)
        if task.get("dbt_task"):
            _run_dbt(record, deployment, job, task, inner)


def _after(chain: list[Yaml], task: Yaml, outside: JobContext) -> JobContext:
    """A task is left out with any that it depends on, unless a `run_if` says otherwise."""
    context = outside
    for other in chain:
        context = gates.behind_gate(_gate(other, outside), context)
    needs_all = {text(one.get("run_if")) for one in [task, *chain]} <= {"", "ALL_SUCCESS"}
    if context.off > outside.off and not needs_all:
        context = gates.doubt(task, outside, "its run_if is met")
    return gates.behind_gate(_gate(task, outside), context)


def _gate(task: Yaml, context: JobContext) -> JobContext:
    context = gates.switch(task.get("disabled"), context)
    run_if = task.get("run_if")
    if run_if and run_if.text not in ("ALL_SUCCESS", "ALL_DONE"):
        context = gates.doubt(run_if, context, f"run_if {run_if.text} is met")
    for earlier in listed(task.get("depends_on")):
        if earlier.get("outcome"):
            words = f"the task {text(earlier.get('task_key'))}"
            key = f"{words} {earlier.file} {' '.join(context.steps)} {gates.path_to(context)}"
            holds = text(earlier.get("outcome")) == "true"
            context = context.when(Condition(words, key, holds, is_quoted=False))
    return context


def _run_other(
    record: JobRecord, deployment: DeployedBundle, use: Yaml, context: JobContext
) -> None:
    job_id = use.get("job_id") or use
    reference = re.fullmatch(r"\$\{resources\.jobs\.([\w-]+)\.id\}", job_id.text)
    if not (reference and deployment.job(reference[1])):
        record.not_in_repository(job_id, f"the job {job_id.text}", context)
        return
    if use.get("dbt_commands"):
        record.refuse(use, "`dbt_commands` replaces the commands of the other job", context)
        return
    inner = DeployedBundle(record.reading, deployment.bundle, deployment.target)
    inner.known = dict(deployment.known)  # a job's own parameters are pushed down
    for name, value in deployment.variables(use.get("job_parameters")).items():
        inner.known[f"job.parameters.{name}"] = value
    with record.reading.deeper(job_id.at):
        read_job(record, inner, reference[1], context)


def _run_dbt(
    record: JobRecord, deployment: DeployedBundle, job: Yaml, task: Yaml, context: JobContext
) -> None:
    reading, settings = record.reading, task.fields()["dbt_task"]
    record.understand(settings)
    context = gates.doubting_keys(settings, _DBT_KEYS, context)
    for holder in [task, *listed(job.get("job_clusters"))]:
        if text(holder.get("job_cluster_key")) == text(task.get("job_cluster_key")):
            variables = holder.get("new_cluster", "spark_env_vars")
            context = context.with_env(deployment.variables(variables))

    folder = settings.get("project_directory")
    is_from_git = job.get("git_source") and text(settings.get("source")) != "WORKSPACE"
    base = reading.root if is_from_git or folder is None else Path(folder.file).parent
    context = replace(context, folder=base).cd(deployment.render(folder))
    profiles = deployment.render(settings.get("profiles_directory"))
    if profiles:
        context = context.with_env({"DBT_PROFILES_DIR": str(context.path(profiles))})
    elif settings.get("warehouse_id"):  # for which Databricks writes a profile
        context = replace(context, profiles=reading.value_or_placeholder("profiles.yml"))
    for index, command in enumerate(listed(settings.get("commands"))):
        line = deployment.render(command).strip()
        record.add(scripts.run_line(context.in_turn("commands", index), line, command.at))

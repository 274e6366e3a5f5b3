"""The tasks of a Databricks job."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.checkouts import other_code
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.databricks.deployment import DeployedBundle

# The keys of a job, of a task and of a dbt_task.
_KEYS = """
    description email_notifications notification_settings webhook_notifications health
    timeout_seconds name tasks schedule trigger continuous parameters job_clusters environments
    git_source tags permissions run_as queue max_concurrent_runs format edit_mode deployment
    budget_policy_id usage_policy_id performance_target lifecycle
    task_key dbt_task run_job_task depends_on run_if disabled new_cluster job_cluster_key libraries
    existing_cluster_id environment_key max_retries min_retry_interval_millis retry_on_timeout
    disable_auto_optimization
    commands project_directory profiles_directory warehouse_id catalog schema source
""".split()


def read_job(record: JobRecord, bundle: DeployedBundle, name: str, context: JobContext) -> None:
    """Parameters that `bundle` already knows are those that another job has passed."""
    job = bundle.job(name)
    context = gates.doubting_keys(job, _KEYS, context)
    context = context.switched_off_if(job["max_concurrent_runs"].text == "0")
    words = "the bundle's environments leave the job as it is"
    context = gates.doubt(bundle.bundle["environments"], context, words)
    context = gates.doubt(bundle.settings["python"]["mutators"], context, "no mutator changes it")
    record.include_others(job, context, "tasks")
    defaults = {one["name"].text: bundle.render(one["default"]) for one in job["parameters"].listed}
    bundle = bundle.knowing(defaults, "job.parameters.").knowing(bundle.known)
    tasks = {task["task_key"].text: task for task in job["tasks"].listed}
    waits_for = {}
    for key, task in tasks.items():
        waits_for[key] = [entry["task_key"].text for entry in task["depends_on"].listed]
    for key, task in tasks.items():
        gate_of = partial(_gate, tasks, key, context)
        inner = gates.in_graph(f"{job.file} {name} {bundle.target}", key, waits_for, gate_of)
        inner = gates.doubting_keys(task, _KEYS, inner.named(key)).decided_by(task.at)
        record.include(task, inner)
        task = task["for_each_task"]["task"] or task
        if task["run_job_task"]:
            _run_other(record, bundle, task["run_job_task"], inner)
        for hosted in task.listed_under("dbt_platform_task", "dbt_cloud_task"):
            record.refuse(hosted, "this starts a job of dbt Cloud, which cannot be followed", inner)
        if task["dbt_task"]:
            with record.on_another_machine():
                _run_dbt(record, bundle, job, task, inner)


def _gate(tasks: dict[str, JobYaml], wanted: str, context: JobContext, name: str) -> JobContext:
    """The gate of one task, as it stands in the way of the `wanted` one."""
    task, run_if = tasks[name], tasks[name]["run_if"]
    needs_all = all(one["run_if"].text in ("", "ALL_SUCCESS") for one in tasks.values())
    if task["disabled"].is_true and name != wanted and not needs_all:
        return gates.doubt(task, context, "its run_if is met")
    inner = gates.switch(task["disabled"], context)
    if run_if.text not in ("ALL_SUCCESS", "ALL_DONE"):
        inner = gates.doubt(run_if, inner, f"run_if {run_if.text} is met")
    for earlier in task["depends_on"].listed:
        if earlier["outcome"]:
            words = f"the task {earlier['task_key'].text}"
            key = f"{words} {earlier.file} {' '.join(context.steps)} {gates.path_to(context)}"
            inner = inner.when(Condition(words, key, earlier["outcome"].is_true, is_quoted=False))
    return inner


def _run_other(
    record: JobRecord, bundle: DeployedBundle, use: JobYaml, context: JobContext
) -> None:
    job_id = use["job_id"] or use
    reference = re.fullmatch(r"\$\{resources\.jobs\.([\w-]+)\.id\}", job_id.text)
    if not (reference and bundle.job(reference[1])):
        record.not_in_repository(job_id, f"the job {job_id.text}", context)
    elif use["dbt_commands"]:
        record.refuse(use, "`dbt_commands` replaces the commands of the other job", context)
    else:  # a job's own parameters are pushed down too
        inner = bundle.knowing(bundle.variables(use["job_parameters"]), "job.parameters.")
        with record.reading.deeper(job_id.at):
            read_job(record, inner, reference[1], context)


def _run_dbt(
    record: JobRecord, bundle: DeployedBundle, job: JobYaml, task: JobYaml, context: JobContext
) -> None:
    reading, settings, git = record.reading, task["dbt_task"], job["git_source"]
    record.understand(settings)
    context = gates.doubting_keys(settings, _KEYS, context)
    for holder in [task, *job["job_clusters"].listed]:
        if holder["job_cluster_key"].text == task["job_cluster_key"].text:
            context = context.with_env(bundle.variables(holder["new_cluster"]["spark_env_vars"]))

    folder = settings["project_directory"]
    base = Path(folder.file).parent if folder else reading.root
    if git and settings["source"].text != "WORKSPACE":
        ref = bundle.render(git.first_of("git_branch", "git_tag", "git_commit"))
        record.checkouts[Path()] = other_code(reading, git.at, bundle.render(git["git_url"]), ref)
        base = reading.root
    context = replace(context, folder=base).cd(bundle.render(folder))
    if profiles := bundle.render(settings["profiles_directory"]):
        context = context.with_env({"DBT_PROFILES_DIR": str(context.path(profiles))})
    elif settings["warehouse_id"]:  # for which Databricks writes a profile
        context = replace(context, profiles=reading.value_or_placeholder("profiles.yml"))
    for index, command in enumerate(settings["commands"].listed):
        line = bundle.render(command).strip()
        record.add(scripts.run_line(context.in_turn("commands", index), line, command.at))

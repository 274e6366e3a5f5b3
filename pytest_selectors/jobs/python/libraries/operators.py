"""What Airflow's operators run. Each function is for use inside `cases`."""

from __future__ import annotations

import json
import re
import shlex
from typing import Any

from msgspec.structs import replace

from pytest_selectors.jobs import scripts, signs
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.python.cosmos.calls import is_cosmos_job
from pytest_selectors.jobs.python.evaluator import methods, paths
from pytest_selectors.jobs.python.evaluator.machine import restored
from pytest_selectors.jobs.python.evaluator.values import (
    REST,
    CallArguments,
    last_name,
)
from pytest_selectors.jobs.python.libraries import cosmos_bridge, unseen
from pytest_selectors.jobs.python.libraries.base import TaskOptions
from pytest_selectors.jobs.python.recorder import Recorder, texts_in
from pytest_selectors.jobs.shell import images

_DBT_VERBS = {"Run": "run", "Test": "test", "Seed": "seed", "Snapshot": "snapshot", "Ls": "ls"}
_DBT_VERBS |= {"Build": "build", "Compile": "compile", "SourceFreshness": "source freshness"}
_OVERRIDES = ("overrides", "container_overrides", "containerOverrides")


def read(recorder: Recorder, kind: str, options: TaskOptions) -> None:
    """`kind` is the dotted name of the operator's class."""
    name = last_name(kind)
    action = name.removeprefix("Dbt").removesuffix("Operator")
    if name in ("BashOperator", "BashSensor"):
        bash(recorder, options.raw("bash_command"), options)
    elif name == "SSHOperator":
        recorder.script(options.text("command"), recorder.state(env=options.get("environment")))
    elif name.endswith("PodOperator") or name in ("KubernetesJobOperator", "GKEStartJobOperator"):
        _pod(recorder, name, options)
    elif name in ("DockerOperator", "DockerSwarmOperator"):
        words = _split(options, "entrypoint") + _split(options, "command")
        state = recorder.state(options.get("working_dir"), options.get("environment"))
        _container(recorder, options.text("image"), words, state)
    elif is_cosmos_job(name):
        cosmos_bridge.read(recorder, name, options)
    elif kind.startswith("airflow_dbt") and action in _DBT_VERBS:
        _airflow_dbt(recorder, _DBT_VERBS[action], kind.startswith("airflow_dbt_python"), options)
    elif name == "DbtCloudRunJobOperator":
        _dbt_cloud(recorder, options)
    elif options.values.keys() & _OVERRIDES:
        _overridden(recorder, name, options)
    else:
        _other(recorder, kind, options)


def bash(recorder: Recorder, command: Any, options: TaskOptions) -> None:
    """A command that ends in .sh is the name of a template, which is sought beside the DAG."""
    machine = recorder.machine
    text = machine.data(command)
    if isinstance(text, str) and text.endswith((".sh", ".bash")) and " " not in text:
        file = paths.in_repository(machine, text.removeprefix("./"))
        if file and re.search(r"\{[{%]", read_text(file)):
            recorder.turn.job.accounted[str(file)].update(range(read_text(file).count("\n") + 2))
            command = read_text(file)
        elif file:
            command = f"source {shlex.quote(str(file))}"
    text = machine.text(options.render(command))
    env = options.get("env") if "env" in options.values else None
    recorder.script(text, recorder.state(options.render(options.values.get("cwd")), env))


def _pod(recorder: Recorder, name: str, options: TaskOptions) -> None:
    words = options.words("cmds") if "cmds" in options.values else []
    words += options.words("arguments")
    state = _with_variables(recorder, options, options.values.get("env_vars"))
    if options.values.get("env_from"):
        state = scripts.load_env(state, "env_from")
    if words or not options.values.keys() & {"full_pod_spec", "pod_template_dict"}:
        _container(recorder, options.text("image"), words, state)
    else:
        _other(recorder, name, options)


def _with_variables(recorder: Recorder, options: TaskOptions, variables: Any) -> JobContext:
    """From a dict, or from a list whose items have a name and a value."""
    machine = recorder.machine
    content = machine.data(options.render(variables))
    if not isinstance(content, tuple):
        return recorder.state(env=content)
    env: dict[Any, Any] = {}
    for item in map(options.of, content):
        if REST in item.values:
            env[REST] = item.values[REST]
        elif "value" in item.values:
            env[item.text("name")] = item.get("value")
        else:
            env[item.text("name")] = machine.setting(item.text("name"))
    return recorder.state(env=env)


def _split(options: TaskOptions, name: str) -> list[str]:
    """Docker takes a list, or a line that it splits as a shell would."""
    if name not in options.values:
        return []
    value = options.machine.data(options.get(name))
    if not isinstance(value, str):
        return options.words(name)
    try:
        return list(methods.edited(value, shlex.split))
    except ValueError:
        return [value]


def _container(recorder: Recorder, image: str, words: list[str], state: JobContext) -> None:
    tool = images.tool_of(image)
    if len(words) == 1 and not images.lacks_program(words[0].split()):  # for the image's shell
        recorder.script(words[0], state)
    elif not images.lacks_program(words[0].split() + words[1:] if words else []):
        recorder.words(words, state)
    elif tool and words and words[0] != "-c":
        recorder.words([tool, *(words[0].split() if len(words) == 1 else words)], state)
    elif words[:1] == ["-c"]:
        recorder.words(["sh", *words], state)
    elif tool or signs.shows_hint(" ".join([*words, *(f"{name}=_" for name in state.env)])):
        cause = f"the image's own command may call {tool or 'dbt'}"
        recorder.unread(cause, text=" ".join(["dbt", *words]))


def _overridden(recorder: Recorder, name: str, options: TaskOptions) -> None:
    """ECS, AWS Batch and Cloud Run, whose image is defined elsewhere."""
    machine = recorder.machine
    inner = options.inner(*_OVERRIDES)
    found = [inner]
    if inner.values.keys() & _OVERRIDES:
        found = [inner.of(item) for item in machine.items(inner.raw(*_OVERRIDES))]
    job = options.text("task_definition", "job_definition", "job_name")
    containers = []
    for one in found:
        variables = one.values.get("environment") or one.values.get("env")
        containers.append((one.words("command", "args"), _with_variables(recorder, one, variables)))
    for words, state in containers:
        _container(recorder, job, words, state)


def _airflow_dbt(recorder: Recorder, verb: str, is_in_process: bool, options: TaskOptions) -> None:
    """The operators of airflow-dbt, and those of airflow-dbt-python, which calls dbt's classes."""
    machine = recorder.machine
    words = ["dbt", *verb.split()]
    if is_in_process:
        select = options.words("select") or options.words("models")
        for kind in ("singular", "generic"):
            if kind in options.values and options.is_on(kind):
                select.append(f"test_type:{kind}")
        words += ["--select", *select] if select else []
    else:
        words += options.flag("--models", "models") + options.flag("--select", "select")
        for kind in ("data", "schema"):
            if kind in options.values and options.is_on(kind):
                words.append(f"--{kind}")
    words += options.flag("--exclude", "exclude")
    for key in "selector selector_name indirect_selection target profile state".split():
        if key in options.values or key == "target":
            words += options.flag("--" + key.removesuffix("_name").replace("_", "-"), key)
    for key in ("project_dir", "profiles_dir"):
        if key in options.values:
            words += options.flag("--" + key.replace("_", "-"), key)
    if "vars" in options.values and options.has("vars"):
        value = machine.plain(options.get("vars"))
        words += ["--vars", value if isinstance(value, str) else restored(json.dumps(value))]
    if verb in ("run", "build", "seed") and options.has("full_refresh"):
        words.append("--full-refresh")  # if it may be on: a graph that depends on it is refused
    env = options.render(options.values.get("env_vars") or options.values.get("env"))
    state = recorder.state(options.values.get("dir"), env)
    if is_in_process and not options.values.get("profiles_dir"):  # a connection is the target
        state = replace(state, hosted_target=options.text("target", "dbt_conn_id") or None)
    recorder.words(words, state)


def _dbt_cloud(recorder: Recorder, options: TaskOptions) -> None:
    steps = options.words("steps_override") if "steps_override" in options.values else []
    if not steps:
        recorder.unread("this starts a job of dbt Cloud, whose steps are kept there")
    target = recorder.reading.value_or_placeholder("target_name")
    for step in steps:
        recorder.script(step, JobContext(recorder.reading, hosted_target=target))


def _other(recorder: Recorder, kind: str, options: TaskOptions) -> None:
    cause = unseen.why_unread(kind, CallArguments([], options.values))
    if cause:
        recorder.unread(cause, text=" ".join(["dbt", *texts_in(options.values)]))

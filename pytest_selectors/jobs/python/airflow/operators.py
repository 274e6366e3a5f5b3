"""What Airflow's operators run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk, scripts, signs
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.python.airflow import containers
from pytest_selectors.jobs.python.airflow.graph import is_foreign
from pytest_selectors.jobs.python.cosmos import calls as cosmos
from pytest_selectors.jobs.python.evaluator import paths
from pytest_selectors.jobs.python.evaluator.values import (
    CallArguments,
    Entries,
    Value,
    keys_in,
    last_name,
    texts_in,
)
from pytest_selectors.jobs.python.libraries import unseen
from pytest_selectors.jobs.python.options import TaskOptions
from pytest_selectors.jobs.python.recorder import Recorder
from pytest_selectors.jobs.signs import named_files
from pytest_selectors.jobs.signs.prose import PROSE_KEY
from pytest_selectors.model.placeholder import readable

_DBT_VERBS = {"Run": "run", "Test": "test", "Seed": "seed", "Snapshot": "snapshot", "Ls": "ls"}
_DBT_VERBS |= {"Build": "build", "Compile": "compile", "SourceFreshness": "source freshness"}
_DBT_FLAGS = (
    "selector selector_name indirect_selection target profile state project_dir profiles_dir"
)
_OF_AIRFLOW_DBT = (
    f"{_DBT_FLAGS} select models exclude singular generic data schema vars full_refresh dir"
)
# The arguments that hold variables. Their items may differ by branch without making variants.
_VARIABLES = ("env", "env_vars", "environment", "private_environment")
# An operator's argument of one of these names says which job of another service it starts.
_REMOTE_JOBS = "job_name job_definition task_definition workflow_id function_name state_machine_arn"


class KnownOperator(Struct, frozen=True):
    """A row of `_OPERATORS`, at the end of this file."""

    name: str  # a pattern for the end of its class's dotted name
    reader: Callable[[Recorder, TaskOptions], None]
    deciding: Sequence[str]  # the arguments that decide what it runs
    as_written: Sequence[str] = ()  # those, or of `_VARIABLES`, that Airflow does not render
    package: str = ""  # where that is not Airflow's. Its class is then trusted not to skip


def read(
    recorder: Recorder,
    kind: str,
    given: CallArguments,
    render: Callable[[Value], Value],
    dag: CallArguments,
) -> None:
    """`kind` is the dotted name of the operator's class, and `dag` has its DAG's arguments."""
    state = recorder.state
    operator = _operator_of(kind, given)
    reader, names = operator.reader, operator.deciding
    keywords = dict(given.keywords)
    if "bash_command" in names:
        folders = texts_in(dag.keywords.get("template_searchpath"))
        command = given.get(None, "bash_command")
        keywords["bash_command"] = state.ways.each(
            command, lambda one: _script(recorder, one, folders)
        )
    for name in (*names, *_VARIABLES) if names else ():
        if name in keywords and name not in operator.as_written:
            keywords[name] = render(keywords[name])
    options = TaskOptions(state, CallArguments([], keywords, given.rest), kind=kind)
    values = tuple(keywords.get(name) for name in names)

    def read_variants() -> Value:
        recorder.in_each_case(values, lambda: reader(recorder, options))
        return None

    state.ways.cases(tuple(map(keywords.get, _VARIABLES)), read_variants, is_deep=False)


def is_trusted(kind: str, given: CallArguments) -> bool:
    """Whether it is known that this class skips no task, other than by its arguments."""
    return not is_foreign(kind) or bool(_operator_of(kind, given).package)


def _operator_of(kind: str, given: CallArguments) -> KnownOperator:
    for operator in _OPERATORS:
        if kind.startswith(operator.package) and re.search(rf"(^|\.)({operator.name})$", kind):
            return operator
    if not given.keywords.keys().isdisjoint(containers.OVERRIDES):
        return KnownOperator(
            "", containers.overridden, [*containers.OVERRIDES, *_REMOTE_JOBS.split()]
        )
    return KnownOperator("", _other, [])


def _script(recorder: Recorder, command: Value, folders: list[str]) -> Value:
    """A command that ends in .sh names a template, beside the DAG or in `folders`."""
    reading = recorder.state.reading
    if not isinstance(command, str) or not command.endswith((".sh", ".bash")) or " " in command:
        return command
    for folder in "", *folders:
        file = paths.in_repository(reading, str(Path(folder, command)))
        if file and re.search(r"\{[{%]", disk.read_text(file)):
            reading.accounted[str(file)].update(range(disk.read_text(file).count("\n") + 2))
            return disk.read_text(file)
        if file:
            return f"source {shlex.quote(str(file))}"
    return command


def _bash(recorder: Recorder, options: TaskOptions) -> None:
    adds = options.state.truth(options.get("append_env")) is not False
    context = recorder.context(options.get("cwd"), options.get("env"), adds)
    if options.has("env") and options.switch("", "append_env") not in ([], [""]):
        context = context.needing(*keys_in(options.get("append_env")))
    command = options.text("bash_command")
    recorder.script(command, context)
    for line in re.findall(r"\bairflow dags trigger ([^\n;&|]*)", command):
        words = line.split()
        is_plain = len(words) == 1
        given = {
            "trigger_dag_id": words[0].strip("'\"") if is_plain else options.state.unknown("dag_id")
        }
        trigger(recorder, TaskOptions(options.state, CallArguments([], given)))


def may_exit_99(reading: Reading, command: str) -> bool:
    """That status skips a task. It may come from a script that the command names."""
    texts = [command]
    for name in re.findall(r"[\w./-]+\.(?:sh|bash|py)\b", command):
        with suppress(SelectorsError):
            file = paths.in_repository(reading, name)
            texts += [disk.read_text(file)] if file else []
    return any(re.search(r"exit[ (]+99\b|=99\b", text) for text in texts)


def _ssh(recorder: Recorder, options: TaskOptions) -> None:
    context = recorder.with_variables(JobContext(options.state.reading), options.get("environment"))
    recorder.script(options.text("command"), context)


def trigger(recorder: Recorder, options: TaskOptions) -> None:
    """Notes the start of another DAG, which is followed once its file is found."""
    state = options.state
    name = options.text("trigger_dag_id", "dag_id")
    conf = options.get("conf")
    is_followed = conf is None or (
        isinstance(state.data(conf), Entries) and not state.table(conf).rest
    )
    needs = keys_in(name) if is_followed else keys_in(name, conf)
    cause = f"this starts the DAG {readable(name)}, which is not found in the repository"
    if needs or not is_followed:
        cause = f"this starts the DAG {readable(name)} with values that are only known when it runs"
    call = Call(
        at=state.at, text="", cause=cause, needs=tuple(needs), has_sign=signs.names_tool(name)
    )
    waits = state.truth(options.get("wait_for_completion")) is True
    recorder.start_job(name, state.json(conf or Entries()) if is_followed else "", waits, call)


def _airflow_dbt(recorder: Recorder, options: TaskOptions) -> None:
    """The operators of airflow-dbt, and those of airflow-dbt-python, which calls dbt's classes."""
    is_in_process = options.kind.startswith("airflow_dbt_python")
    verb = _DBT_VERBS[last_name(options.kind).removeprefix("Dbt").removesuffix("Operator")]
    words = ["dbt", *verb.split()]
    if is_in_process:
        select = options.words("select", "models")
        for test in ("singular", "generic"):
            select += options.switch(f"test_type:{test}", test)
        words += ["--select", *select] if select else []
    else:
        words += options.flag("--models", "models") + options.flag("--select", "select")
        words += options.switch("--data", "data") + options.switch("--schema", "schema")
    words += options.flag("--exclude", "exclude")
    for key in _DBT_FLAGS.split():
        words += options.flag("--" + key.removesuffix("_name").replace("_", "-"), key)
    if isinstance(options.state.data(options.get("vars")), Entries):
        words += ["--vars", options.state.json(options.get("vars"))]
    else:
        words += options.flag("--vars", "vars")
    if verb in ("run", "build", "seed") and options.has("full_refresh"):
        words.append("--full-refresh")  # if it may be on: a graph that depends on it is refused
    context = recorder.context(options.get("dir"), options.get("env_vars", "env"))
    if is_in_process and not options.has("profiles_dir"):  # a connection is the target
        context = replace(context, hosted_target=options.text("target", "dbt_conn_id") or None)
    recorder.words(words, context)


def _dbt_cloud(recorder: Recorder, options: TaskOptions) -> None:
    reading = options.state.reading
    if "steps_override" not in options or not options.has("steps_override"):
        recorder.unread("this starts a job of dbt Cloud, whose steps are kept there")
        return
    context = JobContext(reading, hosted_target=reading.value_or_placeholder("target_name"))
    for step in options.words("steps_override"):
        recorder.script(step, context)


def _other(recorder: Recorder, options: TaskOptions) -> None:
    kind = options.kind
    given = CallArguments([], options.values)
    cause = unseen.why_unread(kind, given)
    remote = [options.text(key) for key in _REMOTE_JOBS.split() if key in options]
    is_start = re.search("Execute|Run|Start|Invoke|Submit|Trigger|Batch", last_name(kind))
    if not cause and is_start and any(map(signs.names_tool, remote)):
        cause = f"`{last_name(kind)}` starts a job of another service, named for dbt or Dataform"
    behind = _files_behind(recorder, options)
    if not cause and behind:
        cause = f"`{last_name(kind)}` is given a file that calls dbt or Dataform"
    if cause:
        text = " ".join(["dbt", *texts_in(given.values())])
        recorder.add([Call(at=options.state.at, text=text, cause=cause, behind=behind)], text)


def _files_behind(recorder: Recorder, options: TaskOptions) -> tuple[Location, ...]:
    """Those with a call, which an operator would come to if it ran its arguments."""
    values = [value for key, value in options.values.items() if not PROSE_KEY.fullmatch(key)]
    places = []
    for text in texts_in(tuple(values)):
        places += named_files.signs_behind(options.state.reading, text, [])
        if text.startswith("make "):
            ran = scripts.run_words(recorder.context(), text.split(), options.state.at)
            places += [call.at for call in ran.calls if call.has_sign]
    return tuple(dict.fromkeys(Location(place.file) for place in places))


_OPERATORS = [
    KnownOperator("Bash(Operator|Sensor)", _bash, ["bash_command", "cwd", "append_env"]),
    KnownOperator("SSHOperator", _ssh, ["command"]),
    KnownOperator(
        r"(TriggerDagRun|SubDag)\w*", trigger, ["trigger_dag_id", "conf", "wait_for_completion"]
    ),
    KnownOperator(
        r"(\w*Pod|KubernetesJob|GKEStartJob)Operator", containers.pod, containers.OF_PODS
    ),
    KnownOperator(
        "Docker(Swarm)?Operator",
        containers.docker,
        ["entrypoint", "command", "working_dir", "image", "env_file"],
    ),
    KnownOperator(cosmos.CLASSES, cosmos.read, cosmos.READ, as_written=["render_config"]),
    KnownOperator(
        rf"Dbt({'|'.join(_DBT_VERBS)})Operator",
        _airflow_dbt,
        _OF_AIRFLOW_DBT.split(),
        package="airflow_dbt",
    ),
    KnownOperator("DbtCloudRunJobOperator", _dbt_cloud, ["steps_override"]),
]

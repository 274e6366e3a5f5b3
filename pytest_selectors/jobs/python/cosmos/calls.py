"""Turns a Cosmos DAG, task group or operator into a call."""

from __future__ import annotations

import re

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.python import places
from pytest_selectors.jobs.python.cosmos import settings
from pytest_selectors.jobs.python.cosmos.planner import CosmosPlanner
from pytest_selectors.jobs.python.evaluator.values import last_name
from pytest_selectors.jobs.python.options import TaskOptions
from pytest_selectors.jobs.python.recorder import Recorder

# No other argument but those for variables changes what Cosmos runs.
READ = "project_config execution_config render_config operator_args default_args".split()
READ += settings.OF_OPERATORS
_RENDERERS = ("DbtDag", "DbtTaskGroup")
_VERBS = {
    "Build": "build",
    "Producer": "build",
    "Run": "run",
    "Test": "test",
    "Seed": "seed",
    "Snapshot": "snapshot",
    "Source": "source freshness",
    "LS": "ls",
    "Compile": "compile",
    "Clone": "clone",
}
_OPERATOR = re.compile(
    rf"Dbt(?P<action>{'|'.join(_VERBS)}|RunOperation|Deps|Docs(Cloud|S3|GCS|AzureStorage)?)"
    r"(?P<mode>Local|Virtualenv|Docker|Kubernetes|AwsEks|AwsEcs|AzureContainerInstance"
    r"|GcpCloudRunJob|GcpGke|AirflowAsync|Watcher(Kubernetes|GcpGke)?)Operator"
)
CLASSES = "|".join([*_RENDERERS, _OPERATOR.pattern])  # those that `read` reads


def read(recorder: Recorder, options: TaskOptions) -> None:
    """The call is unread if a setting that matters is not known."""
    at, name = recorder.state.at, last_name(options.kind)
    try:
        call = _call(name, options, at)
        if call and call.command:  # its planner keeps the place, for its errors
            call = _call(
                name, options, places.written_at(recorder.evaluator, call.command.arguments)
            )
    except settings.UnreadSetting as error:
        call = Call(at=at, text=name, cause=f"in {name}, {error.message}")
    recorder.add([call] if call else [], f"dbt {name}")


def _call(name: str, options: TaskOptions, at: Location) -> Call | None:
    """None for an operator that selects nothing."""
    kind = _OPERATOR.fullmatch(name)
    if not kind:
        rendering = settings.read_rendering(options, at)
        return Call(at=at, text=name, command=rendering.command, planner=CosmosPlanner(rendering))
    only_watches = kind["mode"].startswith("Watcher") and kind["action"] != "Producer"
    if kind["action"] not in _VERBS or only_watches:
        return None
    return Call(
        at=at, text=name, command=settings.operator_command(_VERBS[kind["action"]], options, at)
    )

"""The operators that start a container, and the variables that each gives it."""

from __future__ import annotations

import ast
import shlex
from contextlib import suppress

from pytest_selectors.jobs import disk, scripts, signs
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.python.evaluator import methods, paths
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import Unknown, Value, texts_in
from pytest_selectors.jobs.python.options import TaskOptions, options_of, variables_in
from pytest_selectors.jobs.python.recorder import Recorder
from pytest_selectors.jobs.shell import images
from pytest_selectors.support import yamlfile

OVERRIDES = ("overrides", "container_overrides", "containerOverrides")
_TEMPLATES = (
    "pod_template_file",
    "pod_template_dict",
    "full_pod_spec",
    "job_template_file",
    "full_job_spec",
)
OF_PODS = ["cmds", "arguments", "image", "secrets", "configmaps", "env_from", *_TEMPLATES]


def pod(recorder: Recorder, options: TaskOptions) -> None:
    """Its own arguments stand over those of its template's first container."""
    state = recorder.state
    context = JobContext(state.reading)
    base = options_of(state, None)
    for key in _TEMPLATES:
        if key in options and options.has(key):
            base = _first_container(state, options.get(key))
            if base.rest:
                context, base = scripts.load_env(context, key), options_of(state, None)
    for key in ("env_from", "configmaps"):
        if (key in options and options.has(key)) or (
            key == "env_from" and base.has(key, "envFrom")
        ):
            context = scripts.load_env(context, key)
    context = recorder.with_variables(context, variables_in(state, base.get("env")))
    context = recorder.with_variables(context, variables_in(state, options.get("env_vars")))
    for item in state.items(options.values.get("secrets") or ()):
        secret = options_of(state, item, ("deploy_type", "deploy_target"))
        name = secret.text("deploy_target")
        if secret.text("deploy_type") == "env" and name and not secret.rest:
            context = context.with_env(
                {name.upper(): state.reading.value_or_placeholder(name.upper())}
            )
        elif secret.text("deploy_type") != "volume":
            context = scripts.load_env(context, "secrets")
    command = options.words("cmds") if "cmds" in options else []
    words = (command or base.words("command")) + (options.words("arguments") or base.words("args"))
    if not words and any(map(signs.shows_call, texts_in(options.all(*_TEMPLATES)))):
        recorder.unread("the command of this pod cannot be read")
    else:
        _start(recorder, options.text("image") or base.text("image"), words, context)


def _first_container(state: PythonState, template: Value) -> TaskOptions:
    if isinstance(template, str):
        file = paths.in_repository(state.reading, template)
        template = Unknown("pod_template_file")
        if file and "{{" not in disk.read_text(file):
            template = state.boxed(yamlfile.parse(disk.read_bytes(file), str(file)).plain())
    spec = options_of(state, template).inner("spec")
    if "template" in spec:
        spec = spec.inner("template").inner("spec")
    return options_of(state, next(iter(state.items(spec.get("containers") or ())), None))


def docker(recorder: Recorder, options: TaskOptions) -> None:
    state = recorder.state
    context = JobContext(state.reading)
    if "env_file" in options and options.has("env_file"):
        file = paths.in_repository(state.reading, options.text("env_file"))
        context = scripts.load_env(context, str(file) if file else "env_file")
    for key in ("environment", "private_environment"):
        context = recorder.with_variables(context, options.get(key))
    words = _split(options, "entrypoint") + _split(options, "command")
    _start(recorder, options.text("image"), words, context.cd(options.text("working_dir")))


def _split(options: TaskOptions, name: str) -> list[str]:
    """Docker takes a list, the text of one, or a line that it splits as a shell would."""
    state, value = options.state, options.get(name)
    if name not in options or not isinstance(value, str):
        return options.words(name) if name in options else []
    if value.lstrip().startswith("["):
        with suppress(ValueError, SyntaxError, TypeError):
            return list(map(str, ast.literal_eval(value.strip())))
    return list(map(state.text, state.items(methods.edited(state, value, shlex.split))))


def overridden(recorder: Recorder, options: TaskOptions) -> None:
    """ECS, AWS Batch and Cloud Run, whose image is defined elsewhere."""
    state = recorder.state
    inner = options.inner(*OVERRIDES)
    found = [inner]
    if any(key in inner for key in OVERRIDES):
        found = [options_of(state, item) for item in state.items(inner.get(*OVERRIDES))]
    job = options.text("task_definition", "job_definition", "job_name")
    for one in found or [inner]:
        variables = variables_in(state, one.get("environment", "env"))
        context = recorder.with_variables(JobContext(state.reading), variables)
        if "environmentFiles" in one:
            context = scripts.load_env(context, "environmentFiles")
        _start(recorder, job, one.words("command", "args"), context)


def _start(recorder: Recorder, image: str, words: list[str], context: JobContext) -> None:
    tool = images.tool_of(image)
    if len(words) == 1 and not images.lacks_program(words[0].split()):  # for the image's shell
        recorder.script(words[0], context)
    elif not images.lacks_program(words[0].split() + words[1:] if words else []):
        recorder.words(words, context)
    elif tool and words and words[0] != "-c":
        recorder.words([tool, *(words[0].split() if len(words) == 1 else words)], context)
    elif words[:1] == ["-c"]:
        recorder.words(["sh", *words], context)
    elif tool or signs.shows_hint(" ".join([*words, *(f"{name}=_" for name in context.env)])):
        cause = f"the image's own command may call {tool or 'dbt'}"
        recorder.unread(cause, text=" ".join(["dbt", *words]))

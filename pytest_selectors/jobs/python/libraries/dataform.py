"""A workflow invocation of Dataform's API, as the command that takes the same actions."""

from __future__ import annotations

from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Instance,
    Modelled,
    Value,
)
from pytest_selectors.jobs.python.libraries.base import RecordingLibrary
from pytest_selectors.jobs.python.options import TaskOptions, options_of
from pytest_selectors.jobs.python.recorder import Recorder

_SWITCHES = {
    "--include-deps": "transitive_dependencies_included",
    "--include-dependents": "transitive_dependents_included",
    "--full-refresh": "fully_refresh_incremental_tables_enabled",
}
_COMPILATION = "default_database default_schema schema_suffix table_prefix database_suffix".split()


class DataformClient(RecordingLibrary):
    """Google's client, and Airflow's hook."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.compilation: Value = None  # the last that the code asked for

    def attribute(self, instance: Instance, name: str) -> Value:
        if "Dataform" not in instance.class_name:
            return UNSET
        if name == "create_compilation_result":
            return Modelled(self._compile)
        return Modelled(self._invoke) if name == "create_workflow_invocation" else UNSET

    def _argument(self, given: CallArguments, name: str) -> Value:
        def of(request: Value) -> Value:
            return options_of(self.state, request).get(name) if request else given.get(None, name)

        return self.state.ways.each(given.get(0, "request"), of)

    def _compile(self, given: CallArguments) -> Value:
        self.compilation = self._argument(given, "compilation_result")
        return self.state.computed()

    def _invoke(self, given: CallArguments) -> Value:
        invoke(self.recorder, self._argument(given, "workflow_invocation"), self.compilation)
        return self.state.result()


def invoke(recorder: Recorder, invocation: Value, compilation: Value) -> None:
    state = recorder.state

    def read() -> None:
        options = options_of(state, invocation)
        if any(key in options for key in _spellings("workflow_config")):
            recorder.unread("this starts a workflow configuration of Dataform, which is kept there")
            return
        words = _selection(options.inner(*_spellings("invocation_config")))
        words += _compilation_flags(options_of(state, compilation))
        recorder.words(["dataform", "run", *words], recorder.context())

    recorder.in_each_case((invocation, compilation), read)


def _selection(config: TaskOptions) -> list[str]:
    words = []
    for tag in config.words(*_spellings("included_tags")):
        words += ["--tags", tag]
    for item in config.state.items(config.get(*_spellings("included_targets")) or ()):
        target = options_of(config.state, item)
        parts = [target.text(key) for key in ("database", "schema", "name")]
        is_whole = "database" in target and "schema" in target and all(parts)
        words += ["--actions", ".".join(parts) if is_whole else parts[-1]]
    for flag, key in _SWITCHES.items():
        words += config.switch(flag, *_spellings(key))
    return words


def _compilation_flags(compilation: TaskOptions) -> list[str]:
    config = compilation.inner(*_spellings("code_compilation_config"))
    words = []
    for key in _COMPILATION:
        if any(spelling in config for spelling in _spellings(key)):
            words += config.flag("--" + key.replace("_", "-"), *_spellings(key))
    variables = config.inner("vars")
    pairs = [f"{name}={config.state.text(value)}" for name, value in variables.values.items()]
    pairs += [config.state.text(variables.rest)] if variables.rest else []
    return [*words, "--vars=" + ",".join(pairs)] if pairs else words


def _spellings(key: str) -> tuple[str, str]:
    first, *others = key.split("_")
    return key, first + "".join(map(str.title, others))

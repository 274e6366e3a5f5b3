"""A GitLab job: its variables, scripts, steps and child pipeline."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.context import JobContext, Reading, bounded
from pytest_selectors.jobs.formats.gitlab_files import Layers, MissingJob, PipelineFiles
from pytest_selectors.jobs.formats.gitlab_rules import RuleReader
from pytest_selectors.jobs.formats.scalars import (
    all_text,
    combinations,
    fields,
    is_false,
    is_true,
    last,
    listed,
    script,
    start,
    text,
)
from pytest_selectors.jobs.formats.template import Template
from pytest_selectors.jobs.formats.yaml_format import JobText, own_gate
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.jobs.signs.passages import is_prose
from pytest_selectors.support.yamlfile import Yaml

_READ_APART = {"before_script", "script", "after_script", "variables", "rules", "extends"}
# A variable's definition. None where several may apply.
Written = dict[str, Yaml | None]


class PipelineRun:
    """One pipeline. `forwarded` are the variables from its parent, which override its own."""

    def __init__(self, job_text: JobText, files: PipelineFiles, forwarded: dict[str, str]) -> None:
        self.job_text = job_text
        self.reading = job_text.reading
        self.files = files
        self.forwarded = forwarded

    def note_missing(self, includes: list[Yaml], state: JobContext) -> None:
        for entry in includes:
            parts = [entry, *map(entry.get, ("local", "project", "file", "component"))]
            named = " ".join(filter(None, map(text, parts)))
            named = re.sub(r"//\S*@|\?.*", "", named or text(entry.get("remote")))  # no token
            self.job_text.include(entry, state)
            self.job_text.out_of_sight(entry, f"the include {named}", state)

    def job(self, name: str, state: JobContext, is_named: bool) -> None:
        own = self.files.top.get(name, [])
        try:
            job = self.files.layers(name, own[-1].at if own else Location(str(self.reading.file)))
            for row in _matrix(job):
                self._run(name, job, row, state, is_named)
        except MissingJob as error:
            for layer in own:
                self.job_text.include(layer, state)
            at, hints = error.at or Location(""), " ".join([name, *map(all_text, own)])
            self.job_text.calls.append(state.unread(error.message, at, "", names_tool(hints)))

    def forwarded_to(self, child: Path) -> dict[str, str]:
        found: list[dict[str, str]] = []
        for name in self.files.job_names():
            with suppress(SelectorsError):
                job = self.files.layers(name, Location(str(child)))
                if last(job, "trigger") and self._child_files(job).holds(child):
                    for row in _matrix(job):
                        _, written = self._gate(name, job, row, self.job_text.start)
                        found.append(self._passed_down(job, self._variables(written, row)))
        return scripts.join(*map(self.job_text.start.with_env, found)).env if found else {}

    def _run(
        self, name: str, job: Layers, row: dict[str, str], outside: JobContext, is_named: bool
    ) -> None:
        gated, written = self._gate(name, job, row, outside)
        state = own_gate(outside, gated, self.reading, is_named)
        variables = self._variables(written, row)
        state = self._after_reports(name, job, state.with_env(variables))
        for variable, value in written.items():
            self.job_text.include(value, state, "variables", variable)
        self._include_settings(job, state)
        if last(job, "trigger"):
            self._trigger(job, variables, state)
            return
        if last(job, "run"):
            self._steps(self.files.flat(last(job, "run")), variables, state)
            return
        if not last(job, "script") and self.files.missing:  # an include has the rest of it
            self.note_missing(self.files.missing, state)
        self._scripts(job, ("before_script", "script"), state)
        self._scripts(job, ("after_script",), state)

    def _gate(
        self, name: str, job: Layers, row: dict[str, str], state: JobContext
    ) -> tuple[JobContext, Written]:
        """The state behind the job's rules, and the variables that it then has."""
        files, reader = self.files, RuleReader(self.reading, row)
        state = state.switched_off_if(name.startswith("."))
        for rules in files.include_rules(files.top[name][-1].file):
            state = reader.gate(files.flat(rules), None, state).state
        workflow = reader.gate(files.flat(files.setting("workflow", "rules")), None, state)
        if self.reading.schedule or workflow.state.off > state.off:
            state = workflow.state  # otherwise the pipeline is taken to run
        own = reader.gate(files.flat(last(job, "rules")), last(job, "when"), state)
        state = reader.only(last(job, "only"), last(job, "except"), own.state)

        written: Written = {}
        for layer in files.top.get("variables", []):
            is_certain = not files.include_rules(layer.file)
            for variable, value in self._definitions(layer).items():
                written[variable] = value if is_certain else None
        written |= _agreed(workflow.rules, written)
        inherits = last(job, "inherit", "variables")
        written = {key: value for key, value in written.items() if _is_inherited(key, inherits)}
        for layer in job:
            written |= self._definitions(layer.get("variables"))
        return state, written | _agreed(own.rules, written)

    def _definitions(self, variables: Yaml | None) -> Written:
        written: Written = {}
        for source in self.files.flat(variables):
            written |= source.fields()
        return written

    def _variables(self, written: Written, row: dict[str, str]) -> dict[str, str]:
        fixed = {**row, **self.forwarded, "CI_PROJECT_DIR": str(self.files.root)}
        if self.reading.schedule and not self.forwarded:
            fixed["CI_PIPELINE_SOURCE"] = "schedule"

        def value_of(name: str, inside: tuple[str, ...] = ()) -> str:
            given, entry = self.reading.given(name), written.get(name)
            if given is not None:
                return given
            if name in fixed:
                return fixed[name]
            if entry is None or name in inside:
                return self.reading.value_or_placeholder(name)
            raw = "".join(map(text, self.files.flat(entry.get("value") or entry)))
            if is_false(entry.get("expand")):
                return raw

            def expanded(match: re.Match[str]) -> str:
                return "$" if match[0] == "$$" else value_of(match[1] or match[2], (*inside, name))

            with self.reading.deeper(entry.at):
                return bounded(re.sub(r"\$(?:\$|(\w+)|\{(\w+)\})", expanded, raw), entry.at)

        return {name: value_of(name) for name in (*written, *fixed)}

    def _after_reports(self, name: str, job: Layers, state: JobContext) -> JobContext:
        """An earlier job's dotenv report overrides the variables that it names."""
        chosen = last(job, "dependencies") or last(job, "needs")
        sources = self.files.job_names()
        if chosen:
            sources = [item.text or text(item.get("job")) for item in self.files.flat(chosen)]
        for source in sources:
            if source == name or source.startswith(".") or source not in self.files.top:
                continue
            with suppress(MissingJob):
                other = self.files.layers(source, job[-1].at)
                for report in listed(last(other, "artifacts", "reports", "dotenv")):
                    lines = " ".join(map(text, self.files.flat(last(other, "script"))))
                    state = _after_report(self.reading, report, lines, state)
        return state

    def _include_settings(self, job: Layers, state: JobContext) -> None:
        defaults = self.files.top.get("default", [])
        settings: dict[str, Yaml] = {}
        for layer in (*defaults, *job):
            settings |= layer.fields()
        for key, value in settings.items():
            if key not in _READ_APART and not is_prose(key, value):
                self.job_text.include(value, state, key)

    def _scripts(self, job: Layers, keys: tuple[str, ...], state: JobContext) -> None:
        """The lines under these keys share one shell."""
        inherits = last(job, "inherit", "default")
        current: JobContext | None = state
        for key in keys:
            lines = last(job, key)
            if lines is None and _is_inherited(key, inherits):
                lines = self.files.setting("default", key) or self.files.setting(key)
            for line in self.files.flat(lines):
                if current is None:
                    return
                self.job_text.include(line, state, key)
                if line.is_scalar:
                    self.job_text.hand_to_shell(line)
                    current = self.job_text.run(current, script(line), start(line))
                elif names_tool(" ".join([*line.fields(), all_text(line)])):
                    cause = "a command must be text. Quote it if it has `: `"
                    self.job_text.refuse(line, cause, state)

    def _steps(self, steps: list[Yaml], variables: dict[str, str], state: JobContext) -> None:
        known: dict[str, str] = {}
        for context in ("job", "vars", "env"):
            known |= {f"{context}.{name}": value for name, value in variables.items()}
        for step in steps:
            template = Template(self.reading, known)
            env = template.variables(step.get("env"))
            template.known = known | {f"env.{name}": value for name, value in env.items()}
            inner = state.named(text(step.get("name"))).with_env(env)
            self.job_text.include(step, inner)
            source, function = step.get("script"), step.get("func") or step.get("step")
            if source and source.is_scalar:
                self.job_text.hand_to_shell(source)
                end = self.job_text.process(inner, template.script(source), start(source))
                state = state.after(end)
                if re.search("export_file|EXPORT_FILE", source.text):
                    state = scripts.load_env(state, "export_file")
            elif function:
                cause = "a step that calls a function cannot be read"
                has_sign = names_tool(all_text(function))
                self.job_text.calls.append(
                    inner.unread(cause, function.at, function.text, has_sign)
                )

    def _trigger(self, job: Layers, variables: dict[str, str], state: JobContext) -> None:
        if last(job, "trigger", "include") is None:
            project = last(job, "trigger", "project") or last(job, "trigger") or job[-1]
            self.job_text.out_of_sight(project, f"the pipeline of {project.text}", state)
            return
        self.job_text.understand(last(job, "trigger", "include"))
        files = self._child_files(job)
        child = PipelineRun(self.job_text, files, self._passed_down(job, variables))
        inner = replace(state.elsewhere(), folder=files.root)
        child.note_missing(files.missing, inner)
        for name in files.job_names():
            if not name.startswith("."):
                self.job_text.mention(Path(files.top[name][-1].file))
                with self.reading.deeper(job[-1].at):
                    child.job(name, inner.named(name), is_named=False)

    def _child_files(self, job: Layers) -> PipelineFiles:
        files = PipelineFiles(self.reading, self.files.root)
        files.add_includes(last(job, "trigger", "include"))
        return files

    def _passed_down(self, job: Layers, variables: dict[str, str]) -> dict[str, str]:
        source = {"CI_PIPELINE_SOURCE": "parent_pipeline"}
        if is_false(last(job, "trigger", "forward", "yaml_variables")):
            return source
        return variables | source


def _matrix(job: Layers) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = []
    for entry in listed(last(job, "parallel", "matrix")):
        axes = {name: list(map(text, listed(values))) for name, values in entry.fields().items()}
        rows += combinations(axes, entry.at)
    return rows or [{}]


def _agreed(rules: list[Yaml], before: Written) -> Written:
    """The variables that rules set. Each is known if it is the same whichever rule applies."""
    found: Written = {}
    for rule in rules:
        for name, value in fields(rule.get("variables")).items():
            values = [other.get("variables", name) or before.get(name) for other in rules]
            is_same = all(other and all_text(other) == all_text(value) for other in values)
            found[name] = value if is_same else None
    return found


def _after_report(reading: Reading, report: Yaml, lines: str, state: JobContext) -> JobContext:
    writes = re.findall(
        rf"""(?:echo +["']?(\w+)=[^>]*)?>>? *["']?{re.escape(report.text)}""", lines
    )
    if writes and all(writes):
        return state.with_env({name: reading.value_or_placeholder(name) for name in writes})
    return scripts.load_env(state, report.text)


def _is_inherited(name: str, rule: Yaml | None) -> bool:
    return rule is None or is_true(rule) or name in map(text, rule.items())

"""A GitLab job: its variables, scripts, steps and child pipeline."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext, bounded
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.template import Template, set_by
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml
from pytest_selectors.jobs.formats.gitlab.files import MissingJob
from pytest_selectors.jobs.formats.gitlab.graph import AUTOMATIC, JobGraph, matrix_rows
from pytest_selectors.jobs.formats.gitlab.rules import RuleOutcome, RuleReader
from pytest_selectors.jobs.signs import names_tool

_READ_APART = ["before_script", "script", "after_script", "variables", "rules", "extends"]
_JOB_KEYS = """
    run trigger stage needs dependencies only except when start_in allow_failure parallel inherit
    image services hooks cache artifacts environment secrets id_tokens identity inputs tags timeout
    retry interruptible resource_group coverage release pages publish description
    manual_confirmation dast_configuration
""".split()
_STARTS_PIPELINE = re.compile(r"/trigger/pipeline|\bglab ci run")
_REFERENCE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)\})")
Written = dict[str, JobYaml]  # each variable's definition. Absent where only a run can tell


class PipelineRun:
    """One pipeline. `forwarded` are the variables from its parent, which override its own."""

    def __init__(
        self, record: JobRecord, graph: JobGraph, forwarded: Mapping[str, str] = {}
    ) -> None:
        self.record = record
        self.reading = record.reading
        self.graph = graph
        self.files = graph.files
        self.forwarded = forwarded

    def note_missing(self, includes: list[JobYaml], context: JobContext) -> None:
        for entry in includes:
            keys = ("local", "project", "file", "component", "artifact", "remote")
            named = " ".join(filter(None, [entry.text, *(entry[key].text for key in keys)]))
            named = re.sub(r"//\S*@|\?.*", "", named)  # no token
            self.record.include(entry, context)
            self.record.not_in_repository(entry, f"the include {named}", context)

    def job(
        self, name: str, context: JobContext, is_named: bool, in_child: str | None = None
    ) -> None:
        """`in_child` picks one job of the child pipeline that this one starts."""
        own = self.files.top[name]
        gated = gates.own_gate(context, self.graph.behind_others(name, context), is_named)
        context = gated.placed(self.files.top.file, name, self.graph.ended_before(name))
        context = context.decided_by(own.at).switched_off_if(name.startswith("."))
        is_taken_to_run = is_named and not self.reading.schedule
        try:
            job = self.files.job(name, own.at)
            self._note_undecided_includes(name, job, context)
            for index, row in enumerate(matrix_rows(job)):
                leg = context.placed(f"matrix of {name}", str(index))
                for of_workflow, rule, inner in self._cases(job, row, leg, is_taken_to_run):
                    kept = {key: value for key, value in row.items() if not rule["variables"][key]}
                    written = self._written(job, of_workflow, rule)
                    self._run(name, job, written, kept, inner, in_child)
        except MissingJob as error:
            self.record.include(own, context)
            has_sign = names_tool(f"{name} {own.all_text}")
            self.record.unread(error.at or own.at, error.message, context, has_sign)

    def _cases(
        self, job: JobYaml, row: dict[str, str], outside: JobContext, is_taken_to_run: bool
    ) -> Iterator[tuple[JobYaml, JobYaml, JobContext]]:
        """Each pair of a workflow's rule and a job's that may let it in, with its context."""
        rules = self.graph.rules.with_row(row)
        context = gates.doubting_keys(job, _JOB_KEYS + _READ_APART, outside)
        context = gates.decided(job.first_of("only", "except"), rules.lets_in(job), context)
        context = gates.doubt(self.files.doubts.get(job.file, ABSENT), context)
        if is_taken_to_run:
            context = replace(context, conditions=outside.conditions)
        is_started = is_taken_to_run or not (self.reading.schedule or rules.source)
        own = rules.outcomes(self.files.flat(job["rules"]), job)
        for first, outer in _letting_in(self.graph.workflow, context, is_started):
            for second, inner in _letting_in(own, outer, is_taken_to_run):
                if second.when == "on_failure" and not is_taken_to_run:
                    inner = inner.when(FAILED)
                elif second.when not in AUTOMATIC and not is_taken_to_run:
                    inner = gates.doubt(job, inner, "the job is started by hand")
                yield first.rule, second.rule, inner

    def _note_undecided_includes(self, name: str, job: JobYaml, context: JobContext) -> None:
        """A job is unread if a part of it is in a file that may be left out without the rest."""
        files = self.files
        bases = {other: files.top[other]["extends"].texts for other in files.job_names()}
        own = {files.doubts.get(part.file) for part in files.definitions(name)}
        for key in ["default", "before_script", name, *gates.ancestors(name, bases)]:
            for part in files.definitions(key):
                if part.file in files.doubts and own != {files.doubts[part.file]}:
                    cause = "an include whose rules are not decided changes this job"
                    has_sign = names_tool(job.all_text + part.all_text)
                    self.record.unread(part.at, cause, context, has_sign)

    def _written(self, job: JobYaml, workflow_rule: JobYaml, rule: JobYaml) -> Written:
        written: Written = {}
        for variables in self.files.definitions("variables"):
            is_certain = variables.file not in self.files.doubts or variables.file == job.file
            for variable, value in self._definitions(variables).items():
                written[variable] = value if is_certain else ABSENT
        written |= self._definitions(workflow_rule["variables"])
        inherits = job["inherit"]["variables"]
        written = {key: value for key, value in written.items() if _is_inherited(key, inherits)}
        written |= self._definitions(job["variables"]) | self._definitions(rule["variables"])
        return written | dict.fromkeys(job["secrets"].by_key, ABSENT)

    def _definitions(self, variables: JobYaml) -> Written:
        written: Written = {}
        for source in self.files.flat(variables):
            written |= source.by_key
        return written

    def _run(
        self,
        name: str,
        job: JobYaml,
        written: Written,
        row: dict[str, str],
        context: JobContext,
        in_child: str | None,
    ) -> None:
        context = self._after_reports(name, job, context)
        variables = self._variables(written, row | context.env)
        places = [value.at for value in written.values() if value]
        context = context.with_env(variables).decided_by(*places)
        for variable, value in written.items():
            self.record.include(value, context, "variables", variable)
        with_defaults = job.with_parts(self.files.top["default"].by_key | job.by_key)
        self.record.include_others(with_defaults, context, *_READ_APART)
        if job["trigger"]:
            self._trigger(name, job, context, in_child)
        elif job["run"]:
            self._steps(job["run"], context)
        else:
            if not job["script"]:  # an include has the rest of it
                self.note_missing(self.files.missing, context)
            self._scripts(job, ("before_script", "script"), context.in_turn("scripts", 0))
            self._scripts(job, ("after_script",), context.in_turn("scripts", 1))

    def _variables(self, written: Written, overriding: dict[str, str]) -> dict[str, str]:
        fixed = {**overriding, **self.forwarded, "CI_PROJECT_DIR": str(self.files.root)}
        if self.graph.rules.source:
            fixed["CI_PIPELINE_SOURCE"] = self.graph.rules.source

        def value_of(name: str, inside: tuple[str, ...] = ()) -> str:
            given, entry = self.reading.given(name), written.get(name)
            if given is not None:
                return given
            if name in fixed:
                return fixed[name]
            if not entry or name in inside:
                return self.reading.value_or_placeholder(name)
            raw = "".join(part.text for part in self.files.flat(entry["value"] or entry))
            if entry["expand"].is_false:
                return raw

            def expanded(match: re.Match[str]) -> str:
                return "$" if match[0] == "$$" else value_of(match[1] or match[2], (*inside, name))

            with self.reading.deeper(entry.at):
                return bounded(_REFERENCE.sub(expanded, raw), entry.at)

        return {name: value_of(name) for name in (*written, *fixed)}

    def _after_reports(self, name: str, job: JobYaml, context: JobContext) -> JobContext:
        """With the variables that the dotenv reports of earlier jobs set."""
        sources = gates.ancestors(name, self.graph.waits_for)
        if job["dependencies"]:
            sources = [source.text for source in self.files.flat(job["dependencies"])]
        for other in filter(None, map(self.graph.jobs.get, sources)):
            for report in other["artifacts"]["reports"]["dotenv"].texts:
                writes = rf"""(?:echo +["']?(\w+)=[^>]*)?>>? *["']?{re.escape(report)}"""
                names = re.findall(writes, other["script"].all_text)
                context = set_by(other, names if all(names) else [], context, report)
        return context

    def _scripts(self, job: JobYaml, keys: tuple[str, ...], context: JobContext) -> None:
        """The lines under these keys share one shell."""
        lines: list[JobYaml] = []
        for key in keys:
            written = job[key]
            if not written and _is_inherited(key, job["inherit"]["default"]):
                written = self.files.top["default"][key] or self.files.top[key]
            for line in self.files.flat(written):
                self.record.include(line, context, key)
                lines.append(line)
                if _STARTS_PIPELINE.search(line.text):
                    cause = "this starts a pipeline through the API, which cannot be followed"
                    self.record.unread(line.at, cause, context, has_sign=False)
        self.record.run_lines(lines, JobYaml.script, context)

    def _steps(self, steps: JobYaml, context: JobContext) -> None:
        template = Template(self.reading)
        for prefix in ("job.", "vars.", "env."):
            template = template.knowing(context.env, prefix)
        for index, step in enumerate(self.files.flat(steps)):
            env = template.variables(step["env"])
            inner = context.named(step["name"].text).with_env(env).in_turn(steps.id, index)
            self.record.include(step, inner)
            script, function = step["script"], step.first_of("func", "step")
            if script.is_scalar:
                source = template.knowing(env, "env.").script(script)
                context = context.after(self.record.process(script, source, inner))
                if "export_file" in script.text.lower():
                    context = scripts.load_env(context, "export_file")
            elif function:
                cause = "a step that calls a function cannot be read"
                self.record.refuse(function, cause, inner, names_tool(function.all_text))

    def _trigger(self, name: str, job: JobYaml, context: JobContext, wanted: str | None) -> None:
        trigger = job["trigger"]
        if not trigger["include"]:
            project = trigger["project"] or trigger
            self.record.not_in_repository(project, f"the pipeline of {project.text}", context)
            return
        self.record.understand(trigger["include"])
        variables = {} if trigger["forward"]["yaml_variables"].is_false else context.env
        own = {key: value for key, value in variables.items() if job["variables"][key]}
        rules = RuleReader(self.reading, "parent_pipeline", own)
        files = self.files.child(name, rules)
        child = PipelineRun(self.record, JobGraph(files, rules), variables)
        inner = replace(context.elsewhere(), folder=files.root, needs=context.needs)
        child.note_missing(files.missing, inner)
        for other in files.visible_jobs():
            if wanted in (None, other):
                self.record.mention(files.top[other].file)
                with self.reading.deeper(job.at):
                    child.job(other, inner.named(other), is_named=wanted is not None)


def _letting_in(
    outcomes: list[RuleOutcome], context: JobContext, is_taken_to_run: bool
) -> list[tuple[RuleOutcome, JobContext]]:
    """The outcomes other than `never`, each with the context in which it is the one."""
    letting_in = [outcome for outcome in outcomes if outcome.when != "never"]
    if not letting_in:
        return [(RuleOutcome("on_success"), context.switched_off())]
    keeping_out = [outcome for outcome in outcomes if outcome.when == "never"]
    if keeping_out and not is_taken_to_run:
        rules = [outcome.rule for outcome in letting_in + keeping_out]
        condition = gates.condition_at(max(rules, key=lambda rule: bool(rule["if"])), context)
        context = context.when(replace(condition, key=f"let in by {condition.key}"))
    conditions = [gates.condition_at(outcome.rule, context) for outcome in letting_in]
    return list(zip(letting_in, gates.one_of(conditions, context), strict=True))


def _is_inherited(name: str, rule: JobYaml) -> bool:
    return not rule or rule.is_true or name in rule.texts

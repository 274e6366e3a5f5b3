"""A GitLab job: its variables, scripts, steps and child pipeline."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext, bounded
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.template import Template
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    fields,
    identity,
    is_false,
    is_true,
    script,
    text,
    texts,
)
from pytest_selectors.jobs.formats.gitlab.files import MissingJob, PipelineFiles
from pytest_selectors.jobs.formats.gitlab.graph import AUTOMATIC, JobGraph, matrix_rows
from pytest_selectors.jobs.formats.gitlab.rules import RuleOutcome, RuleReader
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.jobs.signs.passages import is_prose
from pytest_selectors.support.yamlfile import Yaml

_READ_APART = ("before_script", "script", "after_script", "variables", "rules", "extends")
_JOB_KEYS = """
    run trigger stage needs dependencies only except when start_in allow_failure parallel inherit
    image services hooks cache artifacts environment secrets id_tokens identity inputs tags timeout
    retry interruptible resource_group coverage release pages publish description
    manual_confirmation dast_configuration
""".split()
_JOB_KEYS += _READ_APART
_STARTS_PIPELINE = re.compile(r"/trigger/pipeline|\bglab ci run")
_REFERENCE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)\})")
# A variable's definition. None where only a run can tell.
Written = dict[str, Yaml | None]


class PipelineRun:
    """One pipeline. `forwarded` are the variables from its parent, which override its own."""

    def __init__(
        self,
        record: JobRecord,
        files: PipelineFiles,
        rules: RuleReader,
        forwarded: dict[str, str] | None = None,
    ) -> None:
        self.record = record
        self.reading = record.reading
        self.files = files
        self.rules = rules
        self.graph = JobGraph(files, rules)
        self.forwarded = forwarded or {}

    def note_missing(self, includes: list[Yaml], context: JobContext) -> None:
        for entry in includes:
            parts = [entry, *map(entry.get, ("local", "project", "file", "component", "artifact"))]
            named = " ".join(filter(None, map(text, parts)))
            named = re.sub(r"//\S*@|\?.*", "", named or text(entry.get("remote")))  # no token
            self.record.include(entry, context)
            self.record.not_in_repository(entry, f"the include {named}", context)

    def job(
        self, name: str, context: JobContext, is_named: bool, in_child: str | None = None
    ) -> None:
        """`in_child` picks one job of the child pipeline that this one starts."""
        own = self.files.top[name]
        gated = gates.own_gate(context, self.graph.behind_others(name, context), is_named)
        pipeline = self.files.bodies[-1].file
        context = gated.placed(pipeline, name, self.graph.ended_before(name)).decided_by(own.at)
        context = context.switched_off_if(name.startswith("."))
        is_taken_to_run = is_named and not self.reading.schedule
        try:
            job = self.files.job(name, own.at)
            for index, row in enumerate(matrix_rows(job)):
                leg = context.placed(f"matrix of {name}", str(index))
                for rules, inner in self._cases(name, job, row, leg, is_taken_to_run):
                    of_rule = fields(fields(rules[-1]).get("variables"))  # which override a matrix
                    kept = {key: value for key, value in row.items() if key not in of_rule}
                    self._run(name, job, self._written(job, rules), kept, inner, in_child)
        except MissingJob as error:
            self.record.include(own, context)
            has_sign = names_tool(f"{name} {all_text(own)}")
            call = context.unread(error.message, error.at or own.at, has_sign=has_sign)
            self.record.calls.append(call)

    def _cases(
        self, name: str, job: Yaml, row: dict[str, str], outside: JobContext, is_taken_to_run: bool
    ) -> Iterator[tuple[list[Yaml | None], JobContext]]:
        """Each pair of a workflow's rule and a job's that may let it in, with its context."""
        rules = replace(self.rules, known=self.rules.known | row)
        context = gates.doubting_keys(job, _JOB_KEYS, outside)
        clause = job.get("only") or job.get("except") or job
        context = context.only_if(rules.lets_in(job), gates.condition_at(clause, context))
        for include_rules in self._undecided_includes(name, job, context):
            context = gates.doubt(include_rules, context)
        if is_taken_to_run:
            context = replace(context, conditions=outside.conditions)
        is_started = not self.reading.schedule and self.rules.source != "parent_pipeline"
        workflow = self.rules.outcomes(self.graph.workflow_rules())
        own = rules.outcomes(self.files.flat(job.get("rules")), job)
        for first, outer in _letting_in(workflow, context, is_started or is_taken_to_run):
            for second, inner in _letting_in(own, outer, is_taken_to_run):
                if second.when == "on_failure" and not is_taken_to_run:
                    inner = inner.when(FAILED)
                elif second.when not in AUTOMATIC and not is_taken_to_run:
                    inner = gates.doubt(job, inner, "the job is started by hand")
                yield [first.rule, second.rule], inner

    def _undecided_includes(self, name: str, job: Yaml, context: JobContext) -> list[Yaml]:
        """The undecided rules of a job's include. One that only changes the job is unread."""
        doubts, own = self.files.doubts, self.files.top[name]
        if not doubts:
            return []
        parts = self.files.definitions("default") + self.files.definitions("before_script")
        bases = {other: texts(entry.get("extends")) for other, entry in self.files.top.items()}
        for other in [name, *gates.ancestors(name, bases)]:
            definitions = self.files.definitions(other)
            if len(definitions) > 1:
                parts += definitions
        if len({doubts.get(part.file) for part in [own, *parts]}) > 1:
            for part in parts:
                if part.file in doubts:
                    cause = "an include whose rules are not decided changes this job"
                    has_sign = names_tool(all_text(job) + all_text(part))
                    self.record.calls.append(context.unread(cause, part.at, "", has_sign))
        return [doubts[value.file] for value in job.fields().values() if value.file in doubts][:1]

    def _written(self, job: Yaml, rules: list[Yaml | None]) -> Written:
        written: Written = {}
        for variables in self.files.definitions("variables"):
            is_certain = variables.file not in self.files.doubts or variables.file == job.file
            for variable, value in self._definitions(variables).items():
                written[variable] = value if is_certain else None
        of_workflow, of_job = (fields(rule).get("variables") for rule in rules)
        written |= self._definitions(of_workflow)
        inherits = job.get("inherit", "variables")
        written = {key: value for key, value in written.items() if _is_inherited(key, inherits)}
        written |= self._definitions(job.get("variables")) | self._definitions(of_job)
        return written | dict.fromkeys(fields(job.get("secrets")))

    def _definitions(self, variables: Yaml | None) -> Written:
        written: Written = {}
        for source in self.files.flat(variables):
            written |= source.fields()
        return written

    def _run(
        self,
        name: str,
        job: Yaml,
        written: Written,
        row: dict[str, str],
        context: JobContext,
        in_child: str | None,
    ) -> None:
        reported, unread_reports = self._reports(name, job)
        variables = self._variables(written, row | reported)
        places = [value.at for value in written.values() if value]
        context = context.with_env(variables).decided_by(*places)
        for report in unread_reports:
            context = scripts.load_env(context, report)
        for variable, value in written.items():
            self.record.include(value, context, "variables", variable)
        for key, value in (fields(self.files.top.get("default")) | job.fields()).items():
            if key not in _READ_APART and not is_prose(key, value):
                self.record.include(value, context, key)
        if job.get("trigger"):
            self._trigger(job, variables, context, in_child)
        elif job.get("run"):
            self._steps(self.files.flat(job.get("run")), variables, context)
        else:
            if not job.get("script"):  # an include has the rest of it
                self.note_missing(self.files.missing, context)
            self._scripts(job, ("before_script", "script"), context.in_turn("scripts", 0))
            self._scripts(job, ("after_script",), context.in_turn("scripts", 1))

    def _variables(self, written: Written, overriding: dict[str, str]) -> dict[str, str]:
        fixed = {**overriding, **self.forwarded, "CI_PROJECT_DIR": str(self.files.root)}
        if self.rules.source:
            fixed["CI_PIPELINE_SOURCE"] = self.rules.source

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
                return bounded(_REFERENCE.sub(expanded, raw), entry.at)

        return {name: value_of(name) for name in (*written, *fixed)}

    def _reports(self, name: str, job: Yaml) -> tuple[dict[str, str], list[str]]:
        """The variables that earlier jobs' dotenv reports set, and the reports that hide theirs."""
        sources = gates.ancestors(name, self.graph.waits_for)
        if job.get("dependencies"):
            sources = [source.text for source in self.files.flat(job.get("dependencies"))]
        reported: dict[str, str] = {}
        unread: list[str] = []
        for other in filter(None, map(self.graph.jobs.get, sources)):
            for report in texts(other.get("artifacts", "reports", "dotenv")):
                writes = rf"""(?:echo +["']?(\w+)=[^>]*)?>>? *["']?{re.escape(report)}"""
                names = re.findall(writes, all_text(other.get("script")))
                if not names or not all(names):
                    unread.append(report)
                    self.reading.made_by(report, other.at)
                    continue
                for variable in names:
                    self.reading.made_by(variable, other.at)
                    reported[variable] = self.reading.value_or_placeholder(variable)
        return reported, unread

    def _scripts(self, job: Yaml, keys: tuple[str, ...], context: JobContext) -> None:
        """The lines under these keys share one shell."""
        lines: list[Yaml] = []
        for key in keys:
            written = job.get(key)
            if written is None and _is_inherited(key, job.get("inherit", "default")):
                written = fields(self.files.top.get("default")).get(key) or self.files.top.get(key)
            for line in self.files.flat(written):
                self.record.include(line, context, key)
                lines.append(line)
                if _STARTS_PIPELINE.search(line.text):
                    cause = "this starts a pipeline through the API, which cannot be followed"
                    self.record.calls.append(context.unread(cause, line.at, has_sign=False))
        self.record.run_lines(lines, script, context)

    def _steps(self, steps: list[Yaml], variables: dict[str, str], context: JobContext) -> None:
        known: dict[str, str] = {}
        for prefix in ("job", "vars", "env"):
            known |= {f"{prefix}.{name}": value for name, value in variables.items()}
        for index, step in enumerate(steps):
            template = Template(self.reading, known)
            env = template.variables(step.get("env"))
            template.known = known | {f"env.{name}": value for name, value in env.items()}
            inner = context.named(text(step.get("name"))).with_env(env)
            inner = inner.in_turn(identity(steps[0]), index)
            self.record.include(step, inner)
            source, function = step.get("script"), step.get("func") or step.get("step")
            if source and source.is_scalar:
                context = context.after(self.record.process(source, template.script(source), inner))
                if re.search("export_file|EXPORT_FILE", source.text):
                    context = scripts.load_env(context, "export_file")
            elif function:
                cause = "a step that calls a function cannot be read"
                self.record.refuse(function, cause, inner, names_tool(all_text(function)))

    def _trigger(
        self, job: Yaml, variables: dict[str, str], context: JobContext, wanted: str | None
    ) -> None:
        trigger = job.fields()["trigger"]
        if trigger.get("include") is None:
            project = trigger.get("project") or trigger
            self.record.not_in_repository(project, f"the pipeline of {project.text}", context)
            return
        self.record.understand(trigger.get("include"))
        if is_false(trigger.get("forward", "yaml_variables")):
            variables = {}
        own = {name: variables[name] for name in fields(job.get("variables")) if name in variables}
        rules = RuleReader(self.reading, "parent_pipeline", own)
        files = self.files.child(job, rules)
        child = PipelineRun(self.record, files, rules, variables)
        inner = replace(context.elsewhere(), folder=files.root)
        child.note_missing(files.missing, inner)
        for name in files.visible_jobs():
            if wanted in (None, name):
                self.record.mention(files.top[name].file)
                with self.reading.deeper(job.at):
                    child.job(name, inner.named(name), is_named=wanted is not None)


def _letting_in(
    outcomes: list[RuleOutcome], context: JobContext, is_taken_to_run: bool
) -> list[tuple[RuleOutcome, JobContext]]:
    """The outcomes other than `never`, each with the context in which it is the one."""
    letting_in = [outcome for outcome in outcomes if outcome.when != "never"]
    if not letting_in:
        return [(RuleOutcome("on_success"), context.switched_off())]
    keeping_out = [outcome for outcome in outcomes if outcome.when == "never"]
    rules = [outcome.rule for outcome in letting_in + keeping_out if outcome.rule]
    if keeping_out and not is_taken_to_run:
        undecided = [rule for rule in rules if rule.get("if")] or rules
        condition = gates.condition_at(undecided[0], context)
        context = context.when(replace(condition, key=f"let in by {condition.key}"))
    if len(letting_in) == 1:
        return [(letting_in[0], context)]
    conditions = [gates.condition_at(rule, context) for rule in rules[: len(letting_in)]]
    return list(zip(letting_in, gates.one_of(conditions, context), strict=True))


def _is_inherited(name: str, rule: Yaml | None) -> bool:
    return rule is None or is_true(rule) or name in texts(rule)

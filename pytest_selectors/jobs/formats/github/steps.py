"""The steps of a GitHub job, and the local actions that they use."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from pytest_selectors.errors import Location
from pytest_selectors.jobs import disk, scripts
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import as_text
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import (
    all_text,
    fields,
    identity,
    is_false,
    listed,
    text,
)
from pytest_selectors.jobs.formats.common.yaml_format import load_documents
from pytest_selectors.jobs.formats.github import actions, checkouts
from pytest_selectors.jobs.formats.github.dispatches import dispatches
from pytest_selectors.jobs.formats.github.template import WorkflowTemplate
from pytest_selectors.jobs.shell import SHELLS
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import mentions_call
from pytest_selectors.support.yamlfile import Yaml

StartWorkflow = Callable[[JobRecord, Yaml, WorkflowTemplate, JobContext], None]

_STEP_KEYS = """
    id name if uses with run shell working-directory env continue-on-error timeout-minutes
    background wait wait-all cancel parallel
""".split()
_CANCELS_RUN = re.compile(r"gh run cancel|/cancel-action@|cancelWorkflowRun")
_SHELL_LINES = {"bash": "bash -eo pipefail", "sh": "sh -e"}
# Without these, a script means the same to PowerShell and cmd as to bash.
_WINDOWS_SYNTAX = re.compile(
    r"(?im)[$`'%^@(){}]|^\s*(set|if|for|goto|call|\w+-location)\b|(cd|dbt|dataform) .*\\"
)


class JobSteps:
    """Reads steps in turn. Their outputs, and what they write to $GITHUB_ENV, reach later ones."""

    def __init__(
        self, record: JobRecord, template: WorkflowTemplate, start_workflow: StartWorkflow
    ) -> None:
        self.record = record
        self.reading = record.reading
        self.template = replace(template, step_outputs={})
        self.start_workflow = start_workflow
        self.defaults: dict[str, Yaml] = {}
        self.default_shell = "bash -e"
        self.foreign: list[checkouts.ForeignCheckout] = []

    def read(self, steps: list[Yaml], context: JobContext, is_parallel: bool = False) -> JobContext:
        first = context
        for index, step in enumerate(steps):
            before = first if is_parallel else context
            template = replace(self.template, env=self.template.env | before.later_env)
            inner = template.under_if(step.get("if"), structs.replace(before, outputs={}))
            if is_parallel:
                inner = inner.placed(identity(steps[0]), str(index))
            else:
                inner = inner.in_turn(identity(steps[0]), index)
            if _is_set(step.get("background")):
                inner = gates.detached(step, inner)
                if any(other.get("cancel") for other in steps):
                    inner = gates.doubt(step, inner, "no step cancels it")
            with self.reading.deeper(step.at):
                end = self._step(step, template, gates.doubting_keys(step, _STEP_KEYS, inner))
            if inner.off == before.off:
                is_sure = inner.conditions == before.conditions and not is_parallel
                context = self._after(step, context, end, is_sure)
                if _CANCELS_RUN.search(all_text(step)) and FAILED not in inner.conditions:
                    context = gates.doubt(step, context, "no earlier step cancels the run")
        return context

    def action(self, action: Yaml, context: JobContext) -> JobContext:
        """Reads a local action. The net searches the files of one that is not composite."""
        self.record.include_others(action, context)
        self.record.mention(action.file)
        self.template.action = Path(action.file).parent
        runs = action.get("runs")
        if runs and text(runs.get("using")) != "composite":
            actions.read_docker_action(self.record, runs, self.template, context)
            context = structs.replace(context, knows_host=False)
        end = self.read(listed(action.get("runs", "steps")), context)
        outputs = {}
        for name, output in fields(action.get("outputs")).items():
            outputs[name] = self.template.render(output.get("value"))
        return structs.replace(end, outputs=outputs)

    def _step(self, step: Yaml, template: WorkflowTemplate, context: JobContext) -> JobContext:
        template, context = template.with_env(step.get("env"), context)
        name, step_id = step.get("name"), text(step.get("id"))
        context = context.named(text(name), template.render(name), step_id).decided_by(step.at)
        self.record.include(step, context)
        files_before = {step.file, *self.reading.accounted}
        count, foreign = len(self.record.calls), list(self.foreign)
        end = self._work(step, template, context)
        for index, call in enumerate(self.record.calls[count:], count):
            self.record.calls[index] = checkouts.unread_if_foreign(call, foreign, template.root)

        files = sorted(self.reading.accounted.keys() - files_before)
        code = [step.at, *map(Location, files)]
        self.reading.made_by(f"steps.{step_id}", *code)
        for variable, _ in end.later_env.items() - context.later_env.items():
            self.reading.made_by(variable, *code)
        scripts_run = ""
        if step.get("run"):
            scripts_run = "\n".join(map(disk.read_text, filter(disk.is_file, files)))
        for workflow, its_template, inner in dispatches(
            self.record, step, scripts_run, template, context
        ):
            self.record.dispatched.append((workflow.file, its_template.start, inner))
            self.start_workflow(self.record, workflow, its_template, inner)
        return end

    def _after(self, step: Yaml, before: JobContext, end: JobContext, is_sure: bool) -> JobContext:
        """The context of the next step. It can rely only on what a step that has ended wrote."""
        after = before.after(end)
        if actions.name_of(step) == "actions/checkout":
            after = checkouts.after_checkout(step, self.template, after, self.foreign)
        outputs = dict(end.outputs)
        if not is_sure or _is_set(step.get("background")) or _is_set(step.get("continue-on-error")):
            outputs, after = {}, scripts.join(before, after)
        self.template.step_outputs[text(step.get("id"))] = outputs
        knows_host = before.knows_host and end.knows_host
        return structs.replace(after, knows_host=knows_host, conditions=before.conditions)

    def _work(self, step: Yaml, template: WorkflowTemplate, context: JobContext) -> JobContext:
        script, given = step.get("run"), fields(step.get("with"))
        if step.get("parallel"):
            return self.read(listed(step.get("parallel")), context, is_parallel=True)
        if script and script.is_scalar:
            keys = self.defaults | step.fields()
            context = context.cd(template.render(keys.get("working-directory")))
            return self._run(script, template.render(keys.get("shell")), template, context)
        if step.get("uses") is None:
            return context
        path = actions.local_path(text(step.get("uses")), template.root)
        if path:
            return self._use_local(step, path, template, context)
        script_input, folder_input = actions.SCRIPT_INPUTS.get(actions.name_of(step), ("", ""))
        if script_input not in given:
            return actions.read_action(self.record, step, template, context)
        inner = context.cd(template.render(given.get(folder_input)))
        inner = structs.replace(inner, knows_host=False)  # some run it in a container
        return context.after(self._run(given[script_input], "bash", template, inner))

    def _run(
        self, script: Yaml, shell_name: str, template: WorkflowTemplate, context: JobContext
    ) -> JobContext:
        shell_line = _SHELL_LINES.get(shell_name, shell_name.replace("{0}", "").strip())
        shell_line = shell_line or self.default_shell
        interpreter = program(shell_line.split()[0])
        source = template.script(script)
        if interpreter in ("pwsh", "powershell", "cmd") and not _WINDOWS_SYNTAX.search(source):
            shell_line = "bash"
        elif interpreter not in SHELLS:
            if mentions_call(source):
                cause = f"a step whose shell is {interpreter} cannot be read"
                self.record.refuse(script, cause, context)
            return actions.after_code(all_text(script), context)
        return self.record.process(script, source, template.exported(context), shell_line)

    def _use_local(
        self, step: Yaml, path: str, template: WorkflowTemplate, context: JobContext
    ) -> JobContext:
        uses, folder = step.fields()["uses"], context.path(path)
        file = self.reading.find(folder / "action.yml") or self.reading.find(folder / "action.yaml")
        if file is None:
            self.record.not_in_repository(uses, f"the action {uses.text}", context)
            return structs.replace(context, knows_host=False)
        action = load_documents(file)[0]
        if action.get("runs", "steps") or action.get("runs", "args"):
            self.record.include(step.get("with"), context, "inputs")
        passed = template.arguments(action.get("inputs"), step.get("with"))
        inner = replace(template, passed={name: as_text(value) for name, value in passed.items()})
        steps = JobSteps(self.record, inner, self.start_workflow)
        steps.foreign = self.foreign
        return steps.action(action, context)


def _is_set(flag: Yaml | None) -> bool:
    return flag is not None and not is_false(flag)

"""The steps of a GitHub job, and the local actions that they use."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from pytest_selectors.errors import Location
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.conditions import FAILED
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import gates
from pytest_selectors.jobs.formats.common.expressions import as_text
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml
from pytest_selectors.jobs.formats.common.yaml_format import load_documents
from pytest_selectors.jobs.formats.github import actions, dispatches
from pytest_selectors.jobs.formats.github.template import WorkflowTemplate
from pytest_selectors.jobs.shell import SHELLS
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import mentions_call

_STEP_KEYS = """
    id name if uses with run shell working-directory env continue-on-error timeout-minutes parallel
""".split()
_HOLDS_RUN = re.compile(r"gh run cancel|/cancel-action@|cancelWorkflowRun|approval[\w-]*@")
_ONLY_FAILS = re.compile(r"(echo [^\n;&|]*(\n|;|&&) *)*exit [1-9]\d*")
_SHELL_LINES = {"bash": "bash -eo pipefail", "sh": "sh -e"}
# Without these, a script means the same to PowerShell and cmd as to bash.
_WINDOWS_SYNTAX = re.compile(
    r"(?im)[$`'%^@(){}]|^\s*(set|if|for|goto|call|\w+-location)\b|(cd|dbt|dataform) .*\\"
)


@dataclass
class JobSteps:
    """Reads steps in turn. Their outputs, and what they write to $GITHUB_ENV, reach later ones."""

    record: JobRecord
    template: WorkflowTemplate  # whose `step_outputs` are filled in
    defaults: JobYaml = ABSENT
    default_shell: str = "bash -e"

    def read(self, steps: JobYaml, context: JobContext, is_parallel: bool = False) -> JobContext:
        first = context
        for index, step in enumerate(steps.listed):
            before = first if is_parallel else context
            template = replace(self.template, env=self.template.env | before.later_env)
            inner = template.under_if(step["if"], structs.replace(before, outputs={}))
            if step["background"]:
                inner = gates.detached(step, inner.in_turn(steps.id, index))
            elif is_parallel:
                inner = inner.placed(steps.id, str(index))
            else:
                inner = inner.in_turn(steps.id, index)
            inner = gates.doubting_keys(step, _STEP_KEYS, inner)
            template, inner = template.with_env(step["env"], inner)
            with self.record.reading.deeper(step.at):
                end = self._step(step, template, inner)
            if inner.off == before.off:
                is_sure = inner.conditions == before.conditions and not is_parallel
                context = self._after(step, template, context, end, is_sure)
                if FAILED not in inner.conditions and _may_stop_run(step, is_sure):
                    context = gates.doubt(step, context, "no earlier step holds or ends the run")
        return context

    def action(self, action: JobYaml, context: JobContext) -> JobContext:
        """Reads a local action. The net searches the files of one that is not composite."""
        self.record.include_others(action, context)
        self.record.mention(action.file)
        self.template.action = Path(action.file).parent
        runs = action["runs"]
        if runs["image"]:
            arguments = self.template.fill(runs["args"].all_text, runs.at)
            actions.note_docker_action(self.record, runs, arguments, context)
        if runs["using"].text != "composite":
            context = structs.replace(context, knows_host=False)
        end = self.read(runs["steps"], context)
        outputs = {}
        for name, output in action["outputs"].by_key.items():
            outputs[name] = self.template.render(output["value"])
        return structs.replace(end, outputs=outputs)

    def _step(self, step: JobYaml, template: WorkflowTemplate, context: JobContext) -> JobContext:
        reading, name = context.reading, step["name"]
        context = context.named(name.text, template.render(name), step["id"].text)
        context = context.decided_by(step.at)
        self.record.include(step, context)
        if step["run"].is_scalar:
            folder = step["working-directory"] or self.defaults["working-directory"]
            context = context.cd(template.render(folder))
        files_before = {step.file, *reading.accounted}
        end = self._work(step, template, context)
        dispatches.note(self.record, step, template, context)

        code = [step.at, *map(Location, sorted(reading.accounted.keys() - files_before))]
        reading.made_by(f"steps.{step['id'].text}", *code)
        for variable, _ in end.later_env.items() - context.later_env.items():
            reading.made_by(variable, *code)
        return end

    def _after(
        self,
        step: JobYaml,
        template: WorkflowTemplate,
        before: JobContext,
        end: JobContext,
        is_sure: bool,
    ) -> JobContext:
        """The context of the next step. It can rely only on what a step that has ended wrote."""
        after, outputs = before.after(end), end.outputs
        is_checkout = actions.name_of(step) == "actions/checkout"
        if is_checkout and actions.note_checkout(self.record, step, template, is_sure):
            # So that none of this repository's scripts is read in the place of another's.
            after = after.cd(before.reading.value_or_placeholder("github.workspace"))
        if not is_sure or (step["continue-on-error"] and not step["continue-on-error"].is_false):
            outputs, after = {}, scripts.join(before, after)
        self.template.step_outputs[step["id"].text] = outputs
        knows_host = before.knows_host and end.knows_host
        return structs.replace(after, knows_host=knows_host, conditions=before.conditions)

    def _work(self, step: JobYaml, template: WorkflowTemplate, context: JobContext) -> JobContext:
        if step["parallel"]:
            return self.read(step["parallel"], context, is_parallel=True)
        if step["run"].is_scalar:
            shell = template.render(step["shell"] or self.defaults["shell"])
            return self._run(step["run"], shell, template, context)
        if not step["uses"]:
            return context
        path = actions.local_path(step["uses"].text, template.root)
        if path:
            return self._use_local(step, context.path(path), template, context)
        script, folder = actions.SCRIPT_INPUTS.get(actions.name_of(step), ("", ""))
        if not step["with"][script]:
            return actions.read_action(self.record, step, template, context)
        inner = context.cd(template.render(step["with"][folder]))
        inner = structs.replace(inner, knows_host=False)  # some run it in a container
        return context.after(self._run(step["with"][script], "bash", template, inner))

    def _run(
        self, script: JobYaml, shell_name: str, template: WorkflowTemplate, context: JobContext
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
            return actions.after_code(script.text, context)
        return self.record.process(script, source, template.exported(context), shell_line)

    def _use_local(
        self, step: JobYaml, folder: Path, template: WorkflowTemplate, context: JobContext
    ) -> JobContext:
        find = context.reading.find
        file = find(folder / "action.yml") or find(folder / "action.yaml")
        if file is None:
            self.record.not_in_repository(step["uses"], f"the action {step['uses'].text}", context)
            return structs.replace(context, knows_host=False)
        action = load_documents(file)[0]
        if action["runs"]["steps"]:
            self.record.include(step["with"], context, "inputs")
        inputs = template.passed_to(action["inputs"], step["with"])
        passed = {name: as_text(value) for name, value in inputs.items()}
        inner = replace(template, passed=passed, step_outputs={})
        return JobSteps(self.record, inner).action(action, context)


def _may_stop_run(step: JobYaml, is_sure: bool) -> bool:
    """A step that fails only under a condition checks something, and is taken to pass."""
    always_fails = is_sure and _ONLY_FAILS.fullmatch(step["run"].text.strip())
    if always_fails and not step["continue-on-error"]:
        return True
    return bool(_HOLDS_RUN.search(step.all_text))

"""The steps of a GitHub job, and the actions that they use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk, scripts, shell
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.disk import is_file, read_text
from pytest_selectors.jobs.formats import containers
from pytest_selectors.jobs.formats.expressions import as_text
from pytest_selectors.jobs.formats.github_remote import read_remote
from pytest_selectors.jobs.formats.github_template import WorkflowTemplate
from pytest_selectors.jobs.formats.scalars import all_text, fields, is_false, listed, start, text
from pytest_selectors.jobs.formats.yaml_format import JobText, load_documents
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import mentions_call, names_tool
from pytest_selectors.jobs.signs.named_files import find_sign
from pytest_selectors.support.yamlfile import Yaml

_SHELL_LINES = {"bash": "bash -eo pipefail", "sh": "sh -e"}
# Without these, a script means the same to PowerShell and cmd as to bash.
_WINDOWS_SYNTAX = re.compile(
    r"(?im)[$`'%^@(){}]|^\s*(set|if|for|goto|call|\w+-location)\b|(cd|dbt|dataform) .*\\"
)
# Actions that run one of their inputs as a script, and the input that gives its folder.
_SCRIPT_INPUTS = {
    "mwhitaker/dbt-action": ("dbt_command", "dbt_project_folder"),
    "nick-fields/retry": ("command", ""),
    "nick-invision/retry": ("command", ""),
    "wandalen/wretry.action": ("command", "current_path"),
    "azure/cli": ("inlineScript", ""),
}
_RUNS_NO_NODES = re.compile(
    r"setup|install|lint|fluff|fmt|checkpoint|docs|score|bouncer|coverage|jobs-as-code|artifact"
    r"|cancel|comment|notif|slack|metabase|cache|changelog"
)
_STARTS_WORK = re.compile(r"exec|spawn|fetch|request\(|require\(|import\(|Dispatch")
_DISPATCH = re.compile(r"""\bgh workflow run +["']?([\w.-]+\.ya?ml)""")
_LOADS_VARIABLES = re.compile(r"dotenv|env-?file|(set|export|load)-?env|env-vars|to-env")
_SET_FROM_CODE = re.compile(r"""exportVariable\(\s*["'`](\w+)|["'\s]([A-Za-z_]\w*)=""")


class JobSteps:
    """Reads steps in turn. Their outputs, and what they write to $GITHUB_ENV, reach later ones."""

    def __init__(
        self, job_text: JobText, template: WorkflowTemplate, defaults: Mapping[str, Yaml] = {}
    ) -> None:
        self.job_text = job_text
        self.reading = job_text.reading
        self.template = replace(template, step_outputs={})
        self.defaults = dict(defaults)
        self.default_shell = "bash -e"

    def read(self, steps: list[Yaml], state: JobContext) -> JobContext:
        for step in steps:
            with self.reading.deeper(step.at):
                state = self._step(step, state)
        return state

    def action(self, action: Yaml, state: JobContext) -> JobContext:
        """Reads a local action. The net searches the files of one that is not composite."""
        self.job_text.include_others(action, state)
        self.job_text.mention(Path(action.file))
        self.template.action = Path(action.file).parent
        runs = action.get("runs")
        if runs and text(runs.get("using")) == "docker":
            self._docker_action(runs, state)
        end = self.read(listed(action.get("runs", "steps")), state)
        outputs = {}
        for name, output in fields(action.get("outputs")).items():
            outputs[name] = self.template.render(output.get("value"))
        return structs.replace(end, outputs=outputs)

    def _step(self, step: Yaml, before: JobContext) -> JobContext:
        template = replace(self.template, env=self.template.env | before.later_env)
        state = structs.replace(before, outputs={})
        template, state = template.behind(step.get("if"), state)
        template, state = with_env(template, step.get("env"), state)
        name, step_id = step.get("name"), text(step.get("id"))
        state = state.named(text(name), template.render(name), step_id)
        self.job_text.include(step, state)

        end = self._work(step, template, state)
        if state.off > before.off:
            return before
        after = before.after(end)
        if text(step.get("uses")).lower().startswith("actions/checkout@"):
            after = self._checkout(fields(step.get("with")), template, after)
        if state.conditions == before.conditions and _ends_before_next(step):
            self.template.step_outputs[step_id] = dict(end.outputs)
            return after
        return scripts.join(before, after)

    def _work(self, step: Yaml, template: WorkflowTemplate, state: JobContext) -> JobContext:
        script, uses = step.get("run"), step.get("uses")
        if step.get("parallel"):
            return self._parallel(listed(step.get("parallel")), state)
        if uses:
            return self._use(step, uses, template, state)
        if script and script.is_scalar:
            keys = self.defaults | step.fields()
            state = state.cd(template.render(keys.get("working-directory")))
            return self._run(script, template.render(keys.get("shell")), template, state)
        return state

    def _parallel(self, steps: list[Yaml], state: JobContext) -> JobContext:
        """Each starts from the same state, and none sees what another writes."""
        ends = [self.read([step], state) for step in steps]
        changed = [end for end in ends if end.later_env != state.later_env]
        for end in ends:
            state = state.after(end)
        return scripts.join(state, *map(state.after, changed))

    def _run(
        self, script: Yaml, shell_name: str, template: WorkflowTemplate, state: JobContext
    ) -> JobContext:
        shell_line = _SHELL_LINES.get(shell_name, shell_name.replace("{0}", "").strip())
        shell_line = shell_line or self.default_shell
        interpreter = program(shell_line.split()[0])
        source = template.script(script)
        if interpreter in ("pwsh", "powershell", "cmd") and not _WINDOWS_SYNTAX.search(source):
            shell_line = "bash"
        elif interpreter not in shell.SHELLS:
            if mentions_call(source):
                cause = f"a step whose shell is {interpreter} cannot be read"
                self.job_text.refuse(script, cause, state)
            return self._after_code(script.text, state)
        self.job_text.hand_to_shell(script)
        self._note_dispatches(script, state)
        state = _exported(template, state)
        return self.job_text.process(state, source, start(script), shell_line=shell_line)

    def _note_dispatches(self, script: Yaml, state: JobContext) -> None:
        for match in _DISPATCH.finditer(script.text):
            if find_sign(self.reading, [f".github/workflows/{match[1]}"], self.template.root):
                cause = f"this starts the workflow {match[1]}, which calls dbt or Dataform"
                self.job_text.calls.append(state.unread(cause, start(script), match[0]))

    def _after_code(self, code: str, state: JobContext) -> JobContext:
        """Code that is not read may set any variable that it names for later steps."""
        if "GITHUB_ENV" not in code and "exportVariable" not in code:
            return state
        names = [exported or assigned for exported, assigned in _SET_FROM_CODE.findall(code)]
        if not names:
            return structs.replace(state, later_needs=(*state.later_needs, "GITHUB_ENV"))
        unknown = {name: self.reading.value_or_placeholder(name) for name in names}
        return structs.replace(state, later_env=state.later_env | unknown)

    def _use(
        self, step: Yaml, uses: Yaml, template: WorkflowTemplate, state: JobContext
    ) -> JobContext:
        given = fields(step.get("with"))
        action = uses.text.partition("@")[0].lower()
        path = local_path(uses.text, template.root)
        if path:
            return self._use_local(step, path, template, state)
        script_input, folder_input = _SCRIPT_INPUTS.get(action, ("", ""))
        if script_input in given:
            state = state.cd(template.render(given.get(folder_input)))
            return self._run(given[script_input], "bash", template, state)
        if _only_names_things(action, text(given.get("script"))):
            self.job_text.understand(step.get("with"))
        elif action.startswith("docker://"):
            self._docker_step(uses, given, template, state)
        elif names_tool(action) and not _RUNS_NO_NODES.search(action):
            read_remote(self.job_text, step, "action", template, _exported(template, state))
        elif _LOADS_VARIABLES.search(action):
            loaded = scripts.load_env(state, action)
            later_env = loaded.later_env | loaded.env
            return structs.replace(loaded, later_env=later_env, later_needs=loaded.needs)
        return self._after_code(" ".join(map(all_text, given.values())), state)

    def _use_local(
        self, step: Yaml, path: str, template: WorkflowTemplate, state: JobContext
    ) -> JobContext:
        uses = step.fields()["uses"]
        folder = state.path(path)
        file = self.reading.find(folder / "action.yml") or self.reading.find(folder / "action.yaml")
        if file is None:
            self.job_text.out_of_sight(uses, f"the action {uses.text}", state)
            return state
        action = load_documents(file)[0]
        if action.get("runs", "steps") or action.get("runs", "args"):
            self.job_text.include(step.get("with"), state, "inputs")
        passed = template.arguments(action.get("inputs"), step.get("with"))
        inner = replace(template, passed={name: as_text(value) for name, value in passed.items()})
        return JobSteps(self.job_text, inner).action(action, state)

    def _checkout(
        self, given: dict[str, Yaml], template: WorkflowTemplate, state: JobContext
    ) -> JobContext:
        path, repository = template.render(given.get("path")), text(given.get("repository"))
        is_own = not repository or "github." in repository or _is_origin(repository, template.root)
        if is_own and path.strip("./"):
            self.reading.aliases[template.root / path] = template.root
        elif not is_own and not path.strip("./"):
            return state.cd(self.reading.value_or_placeholder("github.workspace"))
        return state

    def _docker_step(
        self, uses: Yaml, given: dict[str, Yaml], template: WorkflowTemplate, state: JobContext
    ) -> None:
        entrypoint, arguments = given.get("entrypoint"), given.get("args")
        words = [template.render(entrypoint)] if entrypoint else []
        for word in re.findall(r'(?:"[^"]*"|[^\s"])+', template.render(arguments)):
            words.append(word.replace('"', ""))
        parts = [part for part in (entrypoint, arguments) if part]
        containers.run(self.job_text, uses, words, parts, _exported(template, state))

    def _docker_action(self, runs: Yaml, state: JobContext) -> None:
        image, entrypoint = runs.get("image"), runs.get("entrypoint")
        if image and (entrypoint or image.text.startswith("docker://")):
            parts = [*listed(entrypoint), *listed(runs.get("args"))]
            words = [self.template.render(part) for part in parts]
            template = self.template.plus(runs.get("env"))
            containers.run(self.job_text, image, words, parts, _exported(template, state))
        elif image:
            files = list(
                filter(is_file, map(Path(runs.file).with_name, disk.names(Path(runs.file).parent)))
            )
            built = "\n".join(read_text(path) for path in files if path.stem != "action")
            arguments = [self.template.render(word) for word in listed(runs.get("args"))]
            if names_tool(built) or mentions_call(" ".join(arguments)):
                cause = "this action builds an image with dbt or Dataform, which cannot be read"
                self.job_text.refuse(image, cause, state)


def _only_names_things(action: str, script: str) -> bool:
    """Whether an action's inputs may name a workflow or a command, and never start it."""
    if action == "actions/github-script":
        return not _STARTS_WORK.search(script)
    return bool(re.search("(down|up)load-(workflow-)?artifact", action))


def with_env(
    template: WorkflowTemplate, env: Yaml | None, state: JobContext
) -> tuple[WorkflowTemplate, JobContext]:
    """Adds an `env` key's variables. One that is a single expression may set any."""
    if env is None or not env.is_scalar:
        return template.plus(env), state
    variables = template.data(env)
    if isinstance(variables, dict):
        known = {name: as_text(value) for name, value in variables.items()}
        return replace(template, env=template.env | known), state
    if template.lone_expression(env.text) is None:
        raise SelectorsError("`env` must be a mapping", env.at)
    loaded = scripts.load_env(state, f"env at line {env.at.line}")
    return replace(template, env=template.env | loaded.env), loaded


def local_path(uses: str, root: Path) -> str | None:
    """The path that `uses` names, if it is in this repository."""
    if uses.startswith("./"):
        return uses
    if uses.startswith("$/"):
        return str(root / uses[2:])
    remote = re.fullmatch(r"([\w.-]+/[\w.-]+)(/[^@]*)?@(main|master|HEAD)", uses)
    if remote and _is_origin(remote[1], root):
        return f"{root}{remote[2] or ''}"
    return None


def _is_origin(repository: str, root: Path) -> bool:
    config = root / ".git" / "config"
    url = rf"(?im)^\s*url *=.*[/:]{re.escape(repository)}(\.git)?/?\s*$"
    return is_file(config) and bool(re.search(url, read_text(config)))


def _exported(template: WorkflowTemplate, state: JobContext) -> JobContext:
    provided = {"GITHUB_WORKSPACE": str(template.root)}
    if template.action:
        provided["GITHUB_ACTION_PATH"] = str(template.action)
    events = {occasion.event for occasion in template.occasions}
    if len(events) == 1 and None not in events:
        provided["GITHUB_EVENT_NAME"] = as_text(events.pop())
    return state.with_env(template.env | provided)


def _ends_before_next(step: Yaml) -> bool:
    """Whether later steps can rely on all that this one writes."""
    flags = [step.get("background"), step.get("continue-on-error")]
    return all(flag is None or is_false(flag) for flag in flags)

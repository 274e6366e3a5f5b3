"""Actions and workflows whose code is not read: what they may run, and what they may set."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import disk, scripts
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import containers
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import all_text, fields, listed, text
from pytest_selectors.jobs.formats.github.template import WorkflowTemplate
from pytest_selectors.jobs.shell.clones import remotes_of
from pytest_selectors.jobs.signs import mentions_call, names_tool
from pytest_selectors.jobs.signs.passages import is_prose
from pytest_selectors.support.yamlfile import Yaml

# Actions that run one of their inputs as a script, and the input that gives its folder.
SCRIPT_INPUTS = {
    "mwhitaker/dbt-action": ("dbt_command", "dbt_project_folder"),
    "nick-fields/retry": ("command", ""),
    "nick-invision/retry": ("command", ""),
    "wandalen/wretry.action": ("command", "current_path"),
    "azure/cli": ("inlineScript", ""),
}
# After any other action, the job's files no longer show every variable of the runner.
_EXPORTS = {
    "actions/.*|docker/.*|azure/login": "",
    r".*/((setup|install)-[\w-]+|changed-files|paths-filter)": "",
    "aws-actions/configure-aws-credentials": "AWS_REGION AWS_DEFAULT_REGION",
    "google-github-actions/auth": "GCP_PROJECT GCLOUD_PROJECT GOOGLE_CLOUD_PROJECT",
}
_RUNS_NO_NODES = re.compile(
    r"setup|install|lint|fluff|fmt|checkpoint|docs|score|bouncer|coverage|jobs-as-code|artifact"
    r"|cancel|comment|notif|slack|metabase|cache|changelog"
)
_THIS_REPOSITORY = re.compile(
    r"(github\.repository|GITHUB_REPOSITORY|github\.event\.[\w.]*(full_name|repository\.name))\W*$"
)
_STARTS_WORK = re.compile(r"exec|spawn|fetch|request\(|require\(|import\(")
_LOADS_VARIABLES = re.compile(r"dotenv|env-?file|(set|export|load)-?env|env-vars|to-env")
_SET_FROM_CODE = re.compile(r"""exportVariable\(\s*["'`](\w+)|["'\s]([A-Za-z_]\w*)=""")
_FOLDER_INPUT = re.compile(r"(?i).*(project|working).?(dir|directory|folder|path)")
_SELECTING_INPUT = re.compile(
    r"(?i).*(target|select\w*|exclude|vars|args|flags|models|tags?|profiles?(.?\w+)?|env\w*)"
)


def name_of(step: Yaml) -> str:
    return text(step.get("uses")).partition("@")[0].lower()


def local_path(uses: str, root: Path) -> str | None:
    """The path that `uses` names, if it is in this repository."""
    if uses.startswith("./"):
        return uses
    if uses.startswith("$/"):
        return str(root / uses[2:])
    remote = re.fullmatch(r"([\w.-]+/[\w.-]+)(/[^@]*)?@(main|master|HEAD)", uses)
    if remote and is_own_repository(remote[1], root):
        return f"{root}{remote[2] or ''}"
    return None


def is_own_repository(repository: str, root: Path) -> bool:
    if not repository or _THIS_REPOSITORY.search(repository):
        return True
    ending = rf"(?i)[/:]{re.escape(repository)}(\.git)?/?$"
    return any(re.search(ending, remote) for remote in remotes_of(root))


def read_action(
    record: JobRecord, step: Yaml, template: WorkflowTemplate, context: JobContext
) -> JobContext:
    """Reads a step that uses another repository's action, and gives the next step's context."""
    action, given = name_of(step), step.get("with")
    inside = replace(template.exported(context), knows_host=False)
    if action == "actions/github-script":
        if not _STARTS_WORK.search(all_text(given)):  # so it can only name a command
            record.understand(given)
    elif re.search("(down|up)load-(workflow-)?artifact", action):
        record.understand(given)
    elif action.startswith("docker://"):
        entrypoint, arguments = step.get("with", "entrypoint"), step.get("with", "args")
        words = [template.render(entrypoint)] if entrypoint else []
        words += containers.split(template.render(arguments))
        parts = [*listed(entrypoint), *listed(arguments)]
        containers.run(record, step.fields()["uses"], words, parts, inside)
    elif names_tool(action) and not _RUNS_NO_NODES.search(action):
        read_remote(record, step, "action", template, inside)
    elif _LOADS_VARIABLES.search(action):
        loaded = scripts.load_env(context, action)
        return replace(loaded, later_env=loaded.later_env | loaded.env, later_needs=loaded.needs)
    elif re.search("secret|vault", action):  # which exports what its settings name
        names = re.findall(r"\bDBT_\w+", " ".join([*fields(step.get("env")), all_text(given)]))
        context = _with_unknown(names, context)
    context = after_code(all_text(given), context)
    for pattern, exported in _EXPORTS.items():
        if re.fullmatch(pattern, action):
            return _with_unknown(exported.split(), context)
    return replace(context, knows_host=False)


def after_code(code: str, context: JobContext) -> JobContext:
    """Code that is not read may set any variable that it names for later steps."""
    if "GITHUB_ENV" not in code and "exportVariable" not in code:
        return context
    names = [exported or assigned for exported, assigned in _SET_FROM_CODE.findall(code)]
    if not names:
        return replace(context, later_needs=(*context.later_needs, "GITHUB_ENV"))
    return _with_unknown(names, replace(context, knows_host=False))


def _with_unknown(names: list[str], context: JobContext) -> JobContext:
    unknown = {name: context.reading.value_or_placeholder(name) for name in names}
    return replace(context, later_env=context.later_env | unknown)


def read_remote(
    record: JobRecord, caller: Yaml, noun: str, template: WorkflowTemplate, context: JobContext
) -> None:
    """Another repository's workflow or action is taken to run the commands that it is given."""
    uses = caller.fields()["uses"]
    what = f"the {noun} {uses.text}"
    commands: list[Yaml] = []
    is_whole = True
    for name, value in fields(caller.get("with")).items():
        given = template.render(value) if value.is_scalar else ""
        is_command = mentions_call(given) or given.startswith(("dbt ", "dataform "))
        if is_command and not is_prose(name, value):
            commands.append(value)
        elif _FOLDER_INPUT.fullmatch(name):
            context = context.cd(str(template.root)).cd(given)
        elif _SELECTING_INPUT.fullmatch(name) and given:
            is_whole = False
    if not commands:
        if names_tool(uses.text):  # so that one finding stands for it
            record.understand(caller.get("with"))
        record.not_in_repository(uses, what, context)
    for index, command in enumerate(commands):
        if is_whole:
            record.process(
                command, template.script(command), context.placed(what, str(index), None)
            )
        else:
            record.refuse(command, f"{what} may add its other inputs to this command", context)


def read_docker_action(
    record: JobRecord, runs: Yaml, template: WorkflowTemplate, context: JobContext
) -> None:
    image, entrypoint = runs.get("image"), runs.get("entrypoint")
    if image is None:
        return
    parts = [*listed(entrypoint), *listed(runs.get("args"))]
    words = [template.render(part) for part in parts]
    if entrypoint or image.text.startswith("docker://"):
        template, context = template.with_env(runs.get("env"), context)
        inside = replace(template.exported(context), knows_host=False)
        containers.run(record, image, words, parts, inside)
        return
    folder = Path(runs.file).parent
    shows_tool = mentions_call(" ".join(words))
    for name in disk.names(folder):
        if disk.is_file(folder / name) and not name.startswith("action."):
            shows_tool = shows_tool or names_tool(disk.read_text(folder / name))
    if shows_tool:
        cause = "this action builds an image with dbt or Dataform, which cannot be read"
        record.refuse(image, cause, context)

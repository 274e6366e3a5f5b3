"""Actions and workflows whose code is not read: what they may run, and what they may set."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import disk, scripts
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.common import containers
from pytest_selectors.jobs.formats.common.checkouts import OtherCode, other_code
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.values import JobYaml
from pytest_selectors.jobs.formats.github.template import WorkflowTemplate
from pytest_selectors.jobs.shell.clones import remotes_of
from pytest_selectors.jobs.signs import mentions_call, names_tool
from pytest_selectors.jobs.signs.passages import is_prose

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


def name_of(step: JobYaml) -> str:
    return step["uses"].text.partition("@")[0].lower()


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


def note_checkout(
    record: JobRecord, step: JobYaml, template: WorkflowTemplate, is_sure: bool
) -> bool:
    """Notes what actions/checkout puts where. True if another repository takes this one's place."""
    path = template.root / template.render(step["with"]["path"])
    folder = Path(os.path.relpath(path, template.root))
    if not is_own_repository(template.render(step["with"]["repository"]), template.root):
        record.checkouts[folder] = OtherCode(step.at)
        return folder == Path()
    ref = template.render(step["with"]["ref"])
    is_pushed = ref.removeprefix("refs/heads/") == template.start.branch
    code = None if is_pushed else other_code(record.reading, step.at, "", ref)
    if code or is_sure or folder not in record.checkouts:
        record.checkouts[folder] = code
    for other, held in record.checkouts.items():
        record.reading.aliases.pop(template.root / other, None)
        if other != Path() and (held is None or len(record.checkouts) == 1):
            record.reading.aliases[template.root / other] = template.root
    return False


def read_action(
    record: JobRecord, step: JobYaml, template: WorkflowTemplate, context: JobContext
) -> JobContext:
    """Reads a step that uses another repository's action, and gives the next step's context."""
    action, given = name_of(step), step["with"]
    if action == "actions/github-script":
        if not _STARTS_WORK.search(given.all_text):  # so it can only name a command
            record.understand(given)
    elif re.search("(down|up)load-(workflow-)?artifact", action):
        record.understand(given)
    elif action.startswith("docker://"):
        words = list(map(template.render, given["entrypoint"].listed))
        words += containers.split(template.render(given["args"]))
        parts = given.listed_under("entrypoint", "args")
        containers.run(record, step["uses"], words, parts, _inside(template, context))
    elif names_tool(action) and not _RUNS_NO_NODES.search(action):
        read_remote(record, step, "action", template, _inside(template, context))
    elif _LOADS_VARIABLES.search(action):
        loaded = scripts.load_env(context, action)
        return replace(loaded, later_env=loaded.later_env | loaded.env, later_needs=loaded.needs)
    elif re.search("secret|vault", action):  # which exports what its settings name
        names = re.findall(r"\bDBT_\w+", " ".join([*step["env"].by_key, given.all_text]))
        context = _with_unknown(names, context)
    context = after_code(given.all_text, context)
    for pattern, exported in _EXPORTS.items():
        if re.fullmatch(pattern, action):
            return _with_unknown(exported.split(), context)
    return replace(context, knows_host=False)


def _inside(template: WorkflowTemplate, context: JobContext) -> JobContext:
    return replace(template.exported(context), knows_host=False)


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
    record: JobRecord, caller: JobYaml, noun: str, template: WorkflowTemplate, context: JobContext
) -> None:
    """Another repository's workflow or action is taken to run the commands that it is given."""
    what = f"the {noun} {caller['uses'].text}"
    commands: list[JobYaml] = []
    is_whole = True
    for name, value in caller["with"].by_key.items():
        given = template.render(value) if value.is_scalar else ""
        is_command = mentions_call(given) or given.startswith(("dbt ", "dataform "))
        if is_command and not is_prose(name, value):
            commands.append(value)
        elif _FOLDER_INPUT.fullmatch(name):
            context = context.cd(str(template.root)).cd(given)
        elif _SELECTING_INPUT.fullmatch(name) and given:
            is_whole = False
    if not commands:
        if names_tool(what):  # so that one finding stands for it
            record.understand(caller["with"])
        # As for one of this repository's workflows at a tag.
        namesake = context.reading.find(Path(re.sub(r"^[^/]*/[^/]*/|@.*", "", caller["uses"].text)))
        has_sign = bool(namesake and names_tool(disk.read_text(namesake)))
        record.not_in_repository(caller["uses"], what, context, has_sign)
    for index, command in enumerate(commands):
        if is_whole:
            inner = context.placed(what, str(index), None)
            record.process(command, template.script(command), inner)
        else:
            record.refuse(command, f"{what} may add its other inputs to this command", context)


def note_docker_action(
    record: JobRecord, runs: JobYaml, arguments: str, context: JobContext
) -> None:
    """A local action that runs an image is unread if its settings or its folder name the tool."""
    folder, written = Path(runs.file).parent, f"{runs.all_text} {arguments}"
    for name in disk.names(folder):
        if disk.is_file(folder / name) and not name.startswith("action."):
            written += disk.read_text(folder / name)
    if names_tool(written):
        cause = "this action runs an image with dbt or Dataform, which cannot be read"
        record.refuse(runs["image"], cause, context)

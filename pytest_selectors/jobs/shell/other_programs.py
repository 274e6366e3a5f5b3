"""Programs that are not followed. One that shows a sign of dbt or Dataform is an unread call."""

from __future__ import annotations

import re

from pytest_selectors.errors import Location
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.shell import changes, clones, files, script_files
from pytest_selectors.jobs.shell.options import SHELLS
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import UNSEEN, is_known, words_of
from pytest_selectors.jobs.shell.wrappers import program
from pytest_selectors.jobs.signs import (
    SELECTING,
    call_offsets,
    mentions_call,
    named_files,
    names_tool,
    prose,
)
from pytest_selectors.model.placeholder import placeholder

_INERT = prose.ONLY_READ.union(
    "logger type sort cmp date sleep stat file basename dirname realpath readlink".split()
)
_RUNS_TEXT = re.compile(
    r"""(?s)awk .*(system *\(|\| *["a-z])|git .*(=!|foreach|bisect run|--exec)|tar .*command"""
)
_TIDIES_UP = re.compile(
    r"(docker|podman)(-compose| compose)?( -\S+ \S+)* (pull|push|down|logs|login|tag|ps|stop|rm)\b"
)
_OWN_PROCESSES = {"0", placeholder("BASHPID"), placeholder("PPID")}
# These prepare a job, and are taken to succeed unless the script asks.
_SETUP = frozenset(
    "pip pip3 uv poetry pipenv pipx venv virtualenv conda apt apt-get apk brew npm pnpm yarn chmod "
    "chown sleep date logger tar unzip".split()
)
_SILENT = frozenset({"chmod", "chown", "sleep", "logger"})
_RUN_THEIR_ARGUMENTS = frozenset(
    "xargs parallel find watch flock ssh su sudo env timeout nice retry at".split()
)
_STOCK_IMAGE = re.compile(r"postgres|mysql|maria|redis|clickhouse|trino|minio|mongo|localstack")
_STARTS_CONTAINER = re.compile(r"(docker|podman)(-compose| compose| container)? (\S+ )*?(run|up)\b")


def read(runner: ShellRunner, words: list[str], state: ShellState, stdin: str) -> Ending:
    name = program(words[0])
    line = " ".join([name, *words[1:]])[:1000]
    is_inert = (name in _INERT and not _RUNS_TEXT.match(line)) or bool(_TIDIES_UP.match(line))
    if not is_inert or _is_api_call(name, words):
        _look_into(runner, name, words, state, stdin)
    if name == "kill" and _OWN_PROCESSES.intersection(words):
        state = runner.give_up("the script sends a signal to itself", state)
    is_setup = name in _SETUP and "run" not in words[1:2]
    only_looks = is_inert or is_setup or name in ("docker", "docker-compose", "podman", "yamllint")
    fed = re.findall(r"\| *xargs (?:-\S+ +)*(\w+)", runner.pipeline) if name == "find" else []
    state = changes.by_program(words + fed, only_looks, state)
    if name in ("git", "patch"):
        state = clones.after_git(words if name == "git" else ["git", "apply"], state)
    if name not in _SILENT:
        state = state.print(UNSEEN)
    if is_setup:
        return runner.works(state)
    if name in ("diff", "cmp", "type") or {"--quiet", "--exit-code"} & set(words):
        return runner.tested(None, state)
    return runner.may_fail(state)


def _look_into(
    runner: ShellRunner, name: str, words: list[str], state: ShellState, stdin: str
) -> None:
    stdin = "" if stdin == UNSEEN else stdin
    named = [part for word in [*words[1:], stdin] for part in words_of(word)]
    found = named_files.signs_behind(runner.reading, " ".join([words[0], *named]), [state.folder])
    behind = [sign.file for sign in found]
    behind += filter(
        None, (_script_with_sign(runner, word, state) for word in dict.fromkeys(named))
    )
    if behind or _shows_sign(runner, name, words, named, state, stdin):
        cause = f"dbt or Dataform is called through `{name}`, which cannot be read"
        runner.unread(cause, state, behind=tuple(map(Location, dict.fromkeys(behind))))
    elif _starts_unseen_script(runner, name, words, state):
        runner.unread(f"`{name}` starts a script that cannot be seen", state, has_sign=False)
    else:
        runner.reading.opaque.add(runner.at)


def _is_api_call(name: str, words: list[str]) -> bool:
    """Whether a web request may start a job, as opposed to carrying a message about one."""
    addresses = [word for word in words if "/" in word and " " not in word]
    return name in ("curl", "wget") and any(map(mentions_call, addresses))


def _starts_unseen_script(
    runner: ShellRunner, name: str, words: list[str], state: ShellState
) -> bool:
    if name == "run-parts":
        return True
    if name not in _RUN_THEIR_ARGUMENTS or (name == "find" and "-exec" not in " ".join(words)):
        return False
    named = [part for word in words[1:] for part in words_of(word)]
    if name == "xargs" and _RUN_THEIR_ARGUMENTS.intersection(named[-1:]):
        return True
    for before, word in zip(["", *named], named, strict=False):
        if program(word) in SHELLS or (word == "{}" and before in ("-exec", "-execdir", "{}")):
            return True
        is_script = word.endswith(".sh") and before != "-name"
        if is_script and not files.original(word, state):
            return True
    return False


def _shows_sign(
    runner: ShellRunner,
    name: str,
    words: list[str],
    named: list[str],
    state: ShellState,
    stdin: str,
) -> bool:
    for text in " ".join(words), stdin:
        if name == "python" and not call_offsets(text):
            continue  # at most a message in its code speaks of a call
        if mentions_call(text):
            return True
    if _starts_image_with_sign(runner, words, state):
        return True
    for word, following in zip(named, [*named[1:], ""], strict=False):
        is_tool = program(word) in SELECTING and "/" not in word
        if is_tool and (name in _RUN_THEIR_ARGUMENTS or not is_known(following)):
            return True
        if word in state.exported_functions:
            return True
        if state.files and mentions_call(state.files.get(state.path(word)) or ""):
            return True
    return False


def _script_with_sign(runner: ShellRunner, word: str, state: ShellState) -> str | None:
    """The script or Makefile that a word stands for, if it may lead to dbt or Dataform."""
    if word.startswith("-") or not is_known(word):
        return None
    name = "Makefile" if word == "make" else files.on_path(word, state) or word
    file = files.original(name, state)
    if file is None or not script_files.is_script(file):
        return None
    text = read_text(file)
    if word == "make":
        has_sign = names_tool(text)
    elif file.suffix or text.startswith("#!"):
        has_sign = names_tool(text) or bool(re.search(r"\bmake\b", text))
    else:  # it may as well be settings or a Dockerfile
        has_sign = file.name != "Dockerfile" and mentions_call(text)
    return str(file) if has_sign else None


def _starts_image_with_sign(runner: ShellRunner, words: list[str], state: ShellState) -> bool:
    """Whether a container runs its image's own command, and that may be dbt."""
    line = " ".join(words)[:1000]
    if not _STARTS_CONTAINER.match(line):
        return False
    if names_tool(words[-1]) or (names_tool(line) and SELECTING["dbt"] & set(words[2:])):
        return True
    dockerfile = files.original("Dockerfile", state)
    if dockerfile is None or _STOCK_IMAGE.search(line):
        return False
    own = " ".join(re.findall(r"(?m)^(?:CMD|ENTRYPOINT)\b((?:.*\\\n)*.*)", read_text(dockerfile)))
    return names_tool(own) or bool(
        named_files.signs_behind(runner.reading, " ".join(own.split()), [])
    )

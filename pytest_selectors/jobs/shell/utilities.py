"""The few ordinary programs that are followed: those that find folders, print and move files."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import (
    FOLDER,
    PERHAPS_CHANGED,
    UNSEEN,
    AnyWords,
    given_or_placeholder,
    is_known,
    is_lone_placeholder,
)

_FILTERS = {"cat", "grep", "egrep", "sed", "cut", "tr", "xargs", "envsubst", "tee"}
_MOVERS = {"cp", "mv", "ln", "install", "rm", "rmdir", "mkdir", "touch"}
# Those whose meaning is the same to grep, sed and Python, and which cannot take long.
_PLAIN_PATTERN = re.compile(r"\^?(?:(?:\\s|\[\[:space:\]\]| )\*)?[\w#=-]{0,60}\$?")
_INSTALLED = re.compile(r"dbt|dataform|(ba)?sh|make|python[\d.]*")  # wherever a job runs
_SED_RUNS = re.compile(r"[/|#][gpiI]*e[gpiI]*$|^[\d$]*e( |$)")  # GNU sed's `e` runs its text


def read(
    runner: ShellRunner, name: str, words: list[str], state: ShellState, stdin: str
) -> Ending | None:
    """How the program ends, or None if it is not one of these."""
    if name in _MOVERS:
        moved = _moved(name, words, state)
        if _may_well_fail(name, words, state):
            return runner.may_fail(moved)
        return runner.works(moved)
    if name == "xargs" and [word for word in words if word != "echo"]:
        return None
    if name == "sed" and any(_SED_RUNS.search(word) for word in words):
        return None
    if name in _FILTERS:
        return _filter(runner, name, words, state, stdin)
    printed = _printed(name, words, state)
    if printed is None:
        return None
    if name == "which" and (runner.ignores_errexit or state.printed is None or printed == UNSEEN):
        return runner.tested(None, state.print(printed))
    return Ending(state.print(printed))


def _printed(name: str, words: list[str], state: ShellState) -> str | None:
    match name, *words:
        case "echo", *_:
            return _echo(words, state)
        case "printf", *_:
            return _printf(words)
        case ("pwd",) | ("pwd", "-P" | "-L"):
            if state.folder and state.reading.file:
                return f"{state.folder}\n"
            return given_or_placeholder(state.reading, "PWD") + "\n"
        case ("seq", last) | ("seq", "1", last) if re.fullmatch("[1-9][0-9]?", last):
            return "".join(f"{number + 1}\n" for number in range(int(last)))
        case "which", program:
            return program + "\n" if _INSTALLED.fullmatch(program) else UNSEEN
        case ("dirname", path) | ("dirname", "--", path) if is_known(path) and path.strip("/"):
            return (os.path.dirname(path.rstrip("/")) or ".") + "\n"
        case "basename", path if is_known(path) and path.strip("/"):
            return os.path.basename(path.rstrip("/")) + "\n"
        case ("realpath", path) | ("readlink", "-f", path) if state.folder or path[:1] == "/":
            return f"{state.path(path)}\n"
        case "git", "rev-parse", "--show-toplevel" if state.reading.root:
            return f"{state.reading.root}\n"
    return None


def _echo(words: list[str], state: ShellState) -> str:
    options = ""
    while words and re.fullmatch("-[neE]+", words[0]):
        options, words = options + words[0], words[1:]
    text = " ".join(words)
    if not state.is_bash and ("\\" in text or options not in ("", "-n")):
        return UNSEEN  # shells differ
    if "e" in options:
        text = text.replace("\\n", "\n")
        if "\\" in text or "E" in options:
            return UNSEEN
    return text if "n" in options else text + "\n"


def _printf(words: list[str]) -> str:
    if not words or words[0].startswith("-") or any(isinstance(w, AnyWords) for w in words):
        return UNSEEN
    form, values = words[0].replace("\\n", "\n"), words[1:]
    parts = form.split("%s")
    if re.search(r"[%\\]", "".join(parts)):
        return UNSEEN
    text = ""
    while True:
        text += parts[0]
        for part in parts[1:]:
            text += (values.pop(0) if values else "") + part
        if not values or len(parts) == 1:
            return text


def _filter(
    runner: ShellRunner, name: str, words: list[str], state: ShellState, stdin: str
) -> Ending:
    options = [word for word in words if re.match("-.", word)]
    operands = [word for word in words if word not in options]
    if name == "tee":
        for file in operands:
            state = files.write(file, stdin, state, bool({"-a", "--append"} & {*options}))
        return Ending(state.print(stdin))
    if name == "sed" and any(re.match("-[a-zA-Z]*i|--in-place", option) for option in options):
        for file in operands[1:]:
            state = files.write(file, UNSEEN, state)
        return runner.works(state)
    script = operands.pop(0) if name in ("grep", "egrep", "sed", "tr") and operands else ""
    if name == "cut":
        script, operands = _cut_options(words)
    text = stdin
    if operands and name != "xargs":
        read = [stdin if file == "-" else files.content(file, state) for file in operands]
        text = "".join(read) if name == "cat" or len(read) == 1 else UNSEEN
    if name == "envsubst":
        output = UNSEEN if words else _substituted(text, state)
    elif name == "cat" and not options:
        output = text
    elif _filtered(name, options, script, "") is None:
        output = UNSEEN
    elif is_lone_placeholder(text):  # the file is asked for, and filtered once it is given
        output = text
    else:
        filtered = _filtered(name, options, script, text)
        output = UNSEEN if filtered is None else filtered
    state = state.print(output)
    if name in ("grep", "egrep"):
        return runner.tested(bool(output) if is_known(text, output) else None, state)
    if name == "cat" and _may_well_fail(name, words, state):
        return runner.may_fail(state)
    return Ending(state) if is_known(output) else runner.works(state)


def _may_well_fail(name: str, words: list[str], state: ShellState) -> bool:
    """Whether a program wants a file that a clone lacks, or will not take a folder that it has."""
    operands = [word for word in words if not word.startswith("-")]
    options = "".join(word for word in words if word.startswith("-"))
    if name == "mkdir":
        return "p" not in options and not all(files.is_lacking(w, state) for w in operands)
    if name in ("cp", "mv"):
        operands = operands[:-1]
    elif name not in ("cat", "rm") or "f" in options:
        return False
    return any(files.is_lacking(operand, state) for operand in operands)


def _cut_options(words: list[str]) -> tuple[str, list[str]]:
    for count in range(1, len(words) + 1):
        if "".join(words[:count]) in ("-d=-f1", "-f1-d="):
            return "s/=.*//", words[count:]
    return "", []


def _filtered(name: str, options: list[str], script: str, text: str) -> str | None:
    """What the filters print that scripts put files of variables through."""
    lines = text.removesuffix("\n").split("\n") if text else []
    if name == "xargs":
        if "\\" in text or not is_known(text):
            return None
        try:
            return " ".join(shlex.split(text)) + "\n"
        except ValueError:
            return None
    if name == "tr" and options == ["-d"] and script in ("\\r", "\r"):
        return text.replace("\r", "")
    if (name == "cut" or (name == "sed" and not options)) and script == "s/=.*//":
        return "".join(line.partition("=")[0] + "\n" for line in lines)
    if name == "sed" and not options and script in ("s/#.*//", "s/#.*//g"):
        return "".join(line.partition("#")[0] + "\n" for line in lines)
    pattern, keeps = script, "v" not in "".join(options)
    if name == "sed" and not options and re.fullmatch("/.*/d", script):
        pattern, keeps = script[1:-2], False
    elif name not in ("grep", "egrep") or not re.fullmatch("[-vE]*", "".join(options)):
        return None
    if not _PLAIN_PATTERN.fullmatch(pattern) or any(map(is_lone_placeholder, lines)):
        return None
    search = re.compile(pattern.replace("[[:space:]]", r"\s")).search
    if not (is_known(text) or pattern.startswith("^")):
        return None
    return "".join(line + "\n" for line in lines if bool(search(line)) == keeps)


def _substituted(text: str, state: ShellState) -> str:
    def value(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        own = state.getenv(name)
        return state.reading.value_or_placeholder(name) if own is None else own

    return re.sub(r"\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}", value, text)


def _moved(name: str, words: list[str], state: ShellState) -> ShellState:
    """The state after a program that makes, copies or removes files."""
    operands = [word for word in words if not word.startswith("-")]
    options = "".join(word for word in words if word.startswith("-"))
    if name in ("rm", "rmdir"):
        for operand in operands:
            state = files.write(operand, None, state)
    elif name in ("mkdir", "touch"):
        for operand in operands:
            path = state.path(operand)
            if files.is_touched(path, state) or not files.is_in_repository(state.reading, path):
                made = FOLDER if name == "mkdir" else state.files.get(path) or UNSEEN
                state = files.write(operand, made, state)
    elif len(operands) > 1:
        is_plain = name != "install" and re.fullmatch("[-fpvarRs]*", options)
        *sources, target = operands
        for source in sources:
            is_into = len(sources) > 1 or _is_folder(source, target, state)
            own_name = os.path.basename(source.rstrip("/"))
            destination = f"{target}/{own_name}" if is_into else target
            is_link = name == "ln" and not destination.endswith("profiles.yml")
            state = _copied(source, destination, bool(is_plain and not is_link), state)
            if is_link and files.original(source, state):  # through its other name
                state = files.write(source, PERHAPS_CHANGED, state)
            if name == "mv":
                state = files.write(source, None, state)
    return state


def _copied(source: str, destination: str, is_plain: bool, state: ShellState) -> ShellState:
    folder = state.path(source)
    if files.is_in_repository(state.reading, folder) and disk.is_dir(folder):
        for above, names in disk.walk(folder):
            for name in names:
                copy = f"{destination}/{Path(above, name).relative_to(folder)}"
                if name == "profiles.yml" or files.original(copy, state):
                    state = files.write(copy, UNSEEN, state)
        if files.is_in_repository(state.reading, state.path(destination)):
            return state
        return files.write(destination, FOLDER, state)
    text = files.content(source, state) if is_plain else UNSEEN
    return files.write(destination, text, state)


def _is_folder(source: str, target: str, state: ShellState) -> bool:
    if not is_known(Path(target).name):
        return source.endswith("profiles.yml")
    return files.is_folder(target, state)

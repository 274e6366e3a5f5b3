"""make's command line, and a run of it for each way in which its conditionals can go."""

from __future__ import annotations

import re
import shlex
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.conditions import Condition
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.make.answers import Answers
from pytest_selectors.jobs.make.build import Build, NoSuchTarget, RecipeFails
from pytest_selectors.jobs.make.makefile import NOT_FOLLOWED, ParsedMakefile
from pytest_selectors.jobs.make.variables import MakeStops, MakeVariable
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.runner import Ending, ShellRunner, either
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import is_known, words_of
from pytest_selectors.jobs.signs import names_tool
from pytest_selectors.model.placeholder import placeholder, placeholders, readable

_FILE_NAMES = ("GNUmakefile", "makefile", "Makefile")
_SWITCHES = {"--dry-run": "n", "--just-print": "n", "--recon": "n", "--always-make": "B"}
_SWITCHES |= {"--keep-going": "k", "--ignore-errors": "i", "--version": "v", "--help": "v"}
_HARMLESS = re.compile(
    r"--(silent|quiet|(no-)?print-directory|no-builtin-\w+|warn-undefined-variables)"
    r"|--(jobs|output-sync)(=\w+)?|-[srRw]*(j[0-9]*)?|-O\w*"
)
_PATH_OPTION = re.compile(r"(-[Cf]|--directory|--file|--makefile)=?(.*)")
_SETTING = re.compile(r"(?s)[\w.-]+[:+?]?=.*")
_DEFAULTS = {"MAKE": "make", "RM": "rm -f", "SHELL": "/bin/sh", ".SHELLFLAGS": "-c"}
_DEFAULTS |= {"MAKEFLAGS": "", ".DEFAULT_GOAL": ""}
MAX_REACHED = 10_000


class MakeRequest(Struct):
    """What a command line asks of make."""

    goals: list[str] = []
    settings: list[str] = []  # such as `A=b`
    switches: set[str] = set()
    folders: list[str] = []
    makefiles: list[str] = []
    refusal: str = ""  # what cannot be followed of it

    def add(self, words: list[str]) -> None:
        rest = list(words)
        while rest:
            word = rest.pop(0)
            if option := _PATH_OPTION.fullmatch(word):
                paths = self.folders if option[1] in ("-C", "--directory") else self.makefiles
                paths.append(option[2] or (rest.pop(0) if rest else ""))
            elif _SETTING.fullmatch(word) and not word.startswith("-"):
                if word.partition("=")[0].endswith(("+", "?")):
                    self.refusal = "`+=` and `?=` on make's command line"
                self.settings.append(word)
            elif word in _SWITCHES or re.fullmatch("-[srRw]*[nBkiv][nBkivsrRw]*", word):
                self.switches.update(_SWITCHES.get(word, word[1:]))
            elif _HARMLESS.fullmatch(word) or word.startswith("-j"):
                if word.endswith(("j", "--jobs")) and rest and rest[0].isdigit():
                    word += rest.pop(0)
                if re.fullmatch(r"(-[srRw]*j|--jobs=?)(?!1$).*", word):
                    self.switches.add("j")
            elif word.startswith("-"):
                self.refusal = f"make's option {readable(word.partition('=')[0])}"
            else:
                self.goals.append(word.removeprefix("./"))


def launch(runner: ShellRunner, words: list[str], state: ShellState) -> Ending:
    """Reads `make` in a script."""
    request, has_sign = MakeRequest(), names_tool(" ".join(words))
    try:
        for name in "GNUMAKEFLAGS", "MAKEFLAGS":
            request.add(_flags_in(state.env.get(name, "")))
        request.add(words)
        if "v" in request.switches and not request.refusal:
            return Ending(state)
        caller = state
        for folder in request.folders:
            state = state.cd(folder)
        usual = [name for name in _FILE_NAMES if files.original(name, state)]
        names = request.makefiles or usual[:1]
        found = [files.original(name, state) for name in names]
        if not found or None in found:
            needs = placeholders(" ".join([str(state.folder), *names]))
            cause = "`make` is called, but its Makefile was not found"
            return runner.may_fail(runner.unread(cause, state, has_sign, needs))
        has_sign = has_sign or any(names_tool(read_text(file)) for file in found if file)
        if request.refusal:  # the run without it still shows whether its goals lead to a call
            runner.unread(f"{request.refusal} cannot be followed", state, has_sign=False)
            doubt = f"{request.refusal} changes nothing"
            state = state.when(Condition(doubt, doubt))
        if state.folder is None and not request.makefiles and found[0]:
            state = replace(state, folder=found[0].parent)
        request.makefiles = names
        return _every_way(runner, request, state, caller.folder)
    except SelectorsError as error:
        outer, runner.at = runner.at, error.at or runner.at
        runner.unread(error.message, state, has_sign)
        runner.at = outer
        return runner.may_fail(state)


def targets(
    runner: ShellRunner, file: Path, wanted: str | None, state: ShellState
) -> dict[str, int]:
    """The line of each target, on whichever way through the Makefile it is declared."""
    read_text(file)  # which says so if it cannot be read
    found: dict[str, int] = {}
    answers = Answers()
    with suppress(SelectorsError):
        while answers.begin_next(runner.at):
            make = ParsedMakefile(runner, state, answers)
            try:
                _load(make, MakeRequest(makefiles=[file.name]), file.parent)
            except MakeStops:
                pass
            except SelectorsError:  # reading any target will say why
                found.setdefault(wanted or "all", 1)
            for name, rules in make.rules.items():
                if is_known(name) and not re.fullmatch(r"\.[A-Z_]+", name):
                    at = rules[0].at
                    found.setdefault(name, at.line if at.file == str(file) else 1)
            if wanted and Build(make, set()).rule_for(wanted):
                found.setdefault(wanted, 1)
    return found


def _every_way(
    runner: ShellRunner, request: MakeRequest, state: ShellState, caller: Path | None
) -> Ending:
    start = runner.at
    answers = Answers()
    endings: list[Ending] = []
    lacking: list[NoSuchTarget] = []
    while answers.begin_next(runner.at):
        make = ParsedMakefile(runner, state, answers)
        build = Build(make, set(request.switches))
        has_finished = False
        try:
            _load(make, request, caller)
            runner.at = start
            if unfinished := _reached(build, request) & make.unfinished:
                answers, endings, lacking = Answers(answers.needed | unfinished), [], []
                continue
            _make_goals(build, request)
            has_finished = True
        except RecipeFails:
            pass
        except (MakeStops, NoSuchTarget) as stop:
            endings.append(runner.error(state.resume(make.state)))
            if isinstance(stop, NoSuchTarget):
                lacking.append(stop)
        runner.trail.sequence.rejoin(set().union(*build.ended.values()))
        endings.append(build.ending(has_finished).map(state.resume))
    ending = either(endings)
    if lacking and ending.passed is None:
        raise lacking[0]
    return ending


def _load(make: ParsedMakefile, request: MakeRequest, caller: Path | None) -> None:
    folder = str(make.state.folder) if make.state.folder else None
    inherited = {**make.reading.env, **make.state.env}
    for name, value in inherited.items():
        if name in NOT_FOLLOWED and value:
            raise SelectorsError(f"{name} cannot be followed", make.at)
        if name not in make.state.unset:
            make.variables[name] = MakeVariable(value, origin="environment")
    for name in make.state.unset:
        make.variables[name] = MakeVariable("", origin="undefined")
    own = {**_DEFAULTS, "MAKECMDGOALS": " ".join(request.goals)}
    for name in "MAKELEVEL", "MAKE_VERSION", ".SHELLSTATUS":
        own[name] = placeholder(name)
    if folder:
        own["CURDIR"] = folder
    if caller:
        own["PWD"] = str(caller)
    for name, value in own.items():
        make.variables[name] = MakeVariable(value, is_simple=True, origin="default")
    for setting in request.settings:
        make.assign(setting, make.variables, origin="command line")
    for name in request.makefiles:
        make.load(name)


def _goals(make: ParsedMakefile, request: MakeRequest) -> list[str]:
    return request.goals or words_of(make.value(".DEFAULT_GOAL", make.variables))


def _reached(build: Build, request: MakeRequest) -> set[str]:
    """Every target that this run may build. One with a name that is not known may be any."""
    make = build.make
    if not make.unfinished:
        return set()
    reached: set[str] = set()
    pending = [*_goals(make, request), *(name.removeprefix("./") for name in make.included)]
    while pending:
        name = pending.pop()
        if not is_known(name) or "$" in name or len(reached) > MAX_REACHED:
            return make.unfinished
        if name not in reached:
            reached.add(name)
            pending.append(name.removeprefix("./"))
            if rule := build.rule_for(name):
                pending += [*rule.needs, *rule.order_only]
    return reached


def _make_goals(build: Build, request: MakeRequest) -> None:
    make = build.make
    more = MakeRequest()
    more.add(_flags_in(make.value("MAKEFLAGS", make.variables)))
    if more.settings or more.goals or more.folders or more.makefiles or more.refusal:
        raise SelectorsError("this use of MAKEFLAGS cannot be followed", make.at)
    build.switches |= more.switches
    handed_down = [f"-{letter}" for letter in sorted(build.switches)] + request.settings
    if handed_down:
        make.state = make.state.set({"MAKEFLAGS": shlex.join(handed_down)}, export=True)
    build.refuse_rare_rules()
    for name in make.included:
        if rule := build.rule_for(name.removeprefix("./")):
            is_there = files.original(name, make.state)
            is_remade = is_there and (rule.needs or name in build.listed_under(".PHONY"))
            may_call = any(names_tool(line.text) for line in rule.recipe)
            if (rule.recipe and is_remade) or rule.refusal or (may_call and not is_there):
                raise SelectorsError(f"make may remake {name} before it starts", rule.at)
    for goal in _goals(make, request):
        build.build(goal, make.variables, is_goal=True)


def _flags_in(makeflags: str) -> list[str]:
    """The words of MAKEFLAGS, where the first may be letters with no dash."""
    try:
        words = shlex.split(makeflags)
    except ValueError:
        raise SelectorsError("this use of MAKEFLAGS cannot be followed") from None
    if words and words[0].isalpha():
        words[0] = "-" + words[0]
    return words

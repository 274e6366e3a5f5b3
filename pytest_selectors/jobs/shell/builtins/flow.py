"""The builtins that decide what runs next: tests, jumps, traps, and text that is run."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.shell import env_files, files, parser, script_files
from pytest_selectors.jobs.shell.branches import onward
from pytest_selectors.jobs.shell.builtins.call import Builtin
from pytest_selectors.jobs.shell.conditions import decide
from pytest_selectors.jobs.shell.runner import Ending, Jump, either
from pytest_selectors.jobs.shell.state import Routine, ShellState
from pytest_selectors.jobs.shell.values import (
    INHERITED,
    NOT_ZERO,
    UNSEEN,
    is_known,
    is_lone_placeholder,
)

# What these files and commands set only puts tools within reach.
_SETUP_FILE = re.compile(
    r".*/((bin|Scripts)/activate|conda\.sh|nvm\.sh|asdf\.sh|path\.bash\.inc|\.(cargo|local/bin)/env)"
    r"|activate|/etc/os-release"
)
_SETUP_COMMAND = re.compile(r"\b(ssh-agent|conda|(micro)?mamba|pyenv|brew|fnm|poetry env)\b")
_ONLY_COPIES = re.compile(r"""(?:[a-z_]\w*="?\$\w+"? *(?:; *|$))+""")


def test(call: Builtin) -> Ending:
    words = call.arguments
    if call.name == "[":
        if words[-1:] != ["]"]:
            return call.runner.tested(None, call.state)
        words = words[:-1]
    answer = decide(words, call.state)
    return call.runner.tested(answer, call.state, " ".join(words))


def exit_(call: Builtin) -> Ending:
    """`exit` and `return`."""
    runner, state = call.runner, call.state
    status = call.arguments[0] if call.arguments else state.get("?")
    if call.name == "return" and not runner.functions_entered and not _is_sourced(state):
        return call.give_up("`return` is outside a function")
    if status == "0":
        ending = Ending(state)
    elif status == NOT_ZERO and not call.arguments:  # which hands on a test's quiet failure too
        ending = Ending(None, state)
    elif status == NOT_ZERO or re.fullmatch(r"[1-9]\d?|1\d\d|255", str(status)):
        ending = runner.error(state)
    else:
        ending = runner.may_fail(state)
    runner.jumps.append(Jump(call.name, ending))
    return Ending()


def _is_sourced(state: ShellState) -> bool:
    return state.get("BASH_SOURCE") not in (state.get("0"), INHERITED)


def break_(call: Builtin) -> Ending:
    """`break` and `continue`."""
    loops = call.arguments[0] if call.arguments else "1"
    if not re.fullmatch("[1-9]", loops) or int(loops) > call.runner.loops_entered:
        return call.give_up(f"`{call.name}` does not name a loop that it is in")
    call.runner.jumps.append(Jump(call.name, Ending(call.state), int(loops)))
    return Ending()


def trap(call: Builtin) -> Ending:
    words = call.arguments[1:] if call.arguments[:1] == ["--"] else call.arguments
    if not words or words[0] in ("-p", "-l"):
        return Ending(call.state.print(UNSEEN))
    handler, *signals = words if len(words) > 1 else ["-", *words]
    signals = ["EXIT" if signal == "0" else signal.upper() for signal in signals]
    traps = {name: trap for name, trap in call.state.traps.items() if name not in signals}
    if signals == ["DEBUG"] and _ONLY_COPIES.fullmatch(handler):  # it notes the last command
        names = re.findall(r"(\w+)=", handler)
        state = call.runner.forget(names, call.state)
        return Ending(replace(state, traps=traps, typed=state.typed.union(names)))
    if handler not in ("-", ""):
        if {"DEBUG", "RETURN"} & set(signals) or not is_known(*signals):
            return call.give_up("a trap that is sprung between commands cannot be followed")
        try:
            body = parser.parse(handler.replace("\n", parser.SOFT_NEWLINE), call.runner.at)
        except SelectorsError as error:
            return call.give_up(error.message)
        traps |= dict.fromkeys(signals, (Routine(body, call.runner.at),))
    return Ending(replace(call.state, traps=traps))


def eval_(call: Builtin) -> Ending:
    text = " ".join(call.arguments)
    if is_lone_placeholder(text):
        if _SETUP_COMMAND.search(call.runner.text):
            return call.runner.works(call.state)
        return call.give_up("`eval` is given text that is not known")
    return call.runner.here(text, None, call.state)


def source(call: Builtin) -> Ending:
    runner, state = call.runner, call.state
    if not call.arguments:
        return runner.error(state)
    name, *arguments = call.arguments
    name = files.on_path(name, state) or name
    file = files.original(name, state)
    if not file and _SETUP_FILE.fullmatch(name):
        return runner.works(state)
    script = script_files.ShellScript.named(name, state)
    if not file:
        text, asking = env_files.visible(name, state)
        if asking.needs != state.needs and name.endswith((".sh", ".bash")):
            shown = files.key_of(runner.reading, name)
            cause = f"the script {shown} is not in the repository, so cannot be read"
            runner.unread(cause, state, False, asking.needs)
        state, script = asking, script._replace(text=text)
    own = {"BASH_SOURCE": script.name_inside(state)}
    inside = state.set({**own, "@": tuple(arguments)} if arguments else own)
    since = len(runner.jumps)
    ending = runner.here(script.text, script.start, inside)
    endings = [ending, *runner.landing("return", since)]
    if not file and ending.passed:
        endings.append(runner.works(ending.passed))
    if call.name == "source" and not state.is_bash and not runner.ignores_errexit:
        endings.append(runner.error(inside))  # a plainer shell has no `source`, and goes on

    def leave(end: ShellState) -> ShellState:
        if arguments and end.get("@") == inside.get("@"):
            end = end.restore(["@"], state)
        elif arguments:  # what `set` did stays, and what `shift` did does not
            end = runner.forget(["@"], end)
        return end.restore(["BASH_SOURCE"], state)

    return either(endings).map(leave)


def exec_(call: Builtin) -> Ending:
    if not call.arguments:  # it redirects the shell's own output
        return Ending(call.state.print(UNSEEN))
    if call.arguments[0].startswith("-"):
        return call.give_up()
    ending = call.runner.launch(call.arguments, call.state, call.stdin)
    call.runner.jumps.append(Jump("exit", ending.map(lambda end: replace(end, traps={}))))
    return Ending()


def wait(call: Builtin) -> Ending:
    if any(re.match("-.*p", word) for word in call.arguments):
        return call.give_up()
    runner, state = call.runner, onward(call.state)
    runner.trail.sequence.wait(runner.background, None if call.arguments else state.point)
    return runner.may_fail(state) if call.arguments else Ending(state)

"""The builtins that set variables, arguments and the shell's options."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.jobs.shell.builtins.call import Builtin
from pytest_selectors.jobs.shell.expand import assigned_in_sum
from pytest_selectors.jobs.shell.options import with_options
from pytest_selectors.jobs.shell.runner import Ending
from pytest_selectors.jobs.shell.values import (
    INHERITED,
    UNSEEN,
    AnyWords,
    is_known,
)
from pytest_selectors.model.placeholder import placeholders

_HARMLESS_SHOPTS = {"expand_aliases", "checkwinsize", "histappend", "inherit_errexit"}


def unset(call: Builtin) -> Ending:
    state = call.state
    for name in call.operands:
        is_function = "-f" in call.arguments or (
            name in state.functions and state.get(name) is INHERITED and "-v" not in call.arguments
        )
        if not is_known(name):
            state = state.needing(*placeholders(name))
        elif is_function:
            others = {k: v for k, v in state.functions.items() if k != name}
            state = replace(state, functions=others)
        elif "[" in name or name in state.read_only or _may_be_a_callers_local(call, name):
            state = call.runner.forget([name.partition("[")[0]], state)
        else:
            state = state.remove([name])
    return Ending(state)


def _may_be_a_callers_local(call: Builtin, name: str) -> bool:
    """Unsetting one of those brings back the variable that it hides."""
    return call.runner.functions_entered > 1 and name not in call.state.shadowed


def read(call: Builtin) -> Ending:
    """The builtins that give variables values which are not followed."""
    if not is_known(*call.arguments[-1:]):
        return call.give_up(f"`{call.name}` sets a variable whose name is not known")
    names = [word for word in call.operands if word.isidentifier()]
    if call.name == "let":
        names = assigned_in_sum(" ".join(call.arguments), call.state)
    elif call.name == "getopts":
        names = [*call.arguments[1:2], "OPTARG", "OPTIND"]
    elif call.name == "read":
        names.append("REPLY")
    else:
        names.append("MAPFILE")
    state = call.runner.forget(names, call.state)
    return call.runner.tested(None, state) if call.runner.is_tested else call.runner.may_fail(state)


def printf(call: Builtin) -> Ending:
    if call.arguments[:1] == ["-v"]:
        names = [name.partition("[")[0] for name in call.arguments[1:2]]
        if not is_known(*names):
            return call.give_up("`printf` sets a variable whose name is not known")
        return Ending(call.runner.forget(names, call.state))
    return call.runner.launch([call.name, *call.arguments], call.state)


def shift(call: Builtin) -> Ending:
    arguments = call.state.get("@")
    count = call.arguments[0] if call.arguments else "1"
    if isinstance(arguments, tuple) and re.fullmatch("[0-9]", count):
        shifted = arguments[: int(count)]
        if not any(isinstance(word, AnyWords) for word in shifted):
            if len(shifted) == int(count):
                return Ending(call.state.set({"@": arguments[int(count) :]}))
            if call.state.is_bash:
                return call.runner.error(call.state)
    return call.runner.works(call.runner.forget(["@"], call.state))


def set_(call: Builtin) -> Ending:
    changed = with_options(call.arguments, call.state)
    if changed is None:
        return call.give_up()
    state, rest = changed
    if not call.arguments:
        return Ending(state.print(UNSEEN))
    if rest or "--" in call.arguments:
        state = state.set({"@": tuple(rest)})
    return Ending(state)


def shopt(call: Builtin) -> Ending:
    """Most of its options change how patterns match, so that then none is followed."""
    options = dict(call.state.options)
    if "-o" in call.arguments or "lastpipe" in call.arguments or not is_known(*call.arguments):
        return call.give_up()
    if "-s" in call.arguments and not _HARMLESS_SHOPTS.issuperset(call.operands):
        options["shopt"] = None
    if "inherit_errexit" in call.arguments:
        options["inherit_errexit"] = True
    return call.runner.works(replace(call.state, options=options))

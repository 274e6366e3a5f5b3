"""Programs that only start another one, such as `uv run`, `env` and `timeout`."""

from __future__ import annotations

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.jobs.shell import env_files, files
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import is_lone_placeholder
from pytest_selectors.model.placeholder import PLACEHOLDER_PATTERN, placeholder


class Wrapper(Struct, frozen=True):
    """Its options, by what they do. Any other could change the call, so stops the reading."""

    switches: str = ""
    valued: str = ""
    folder: str = ""
    env_file: str = ""
    operands: int = 0  # words between the options and the command

    def parse(self, verbs: list[str], words: list[str]) -> Wrapped | None:
        """Takes `words` apart. None if they lack the verbs, or have an unlisted option."""
        wrapped = Wrapped(command=list(words))
        rest, verbs = wrapped.command, list(verbs)
        takes_value = f"{self.valued} {self.folder} {self.env_file}".split()
        while rest and (verbs or rest[0].startswith("-") or len(wrapped.operands) < self.operands):
            word = rest.pop(0)
            option, attached, value = word.partition("=")
            if verbs[:1] == [word]:
                verbs.pop(0)
            elif not (verbs or word.startswith("-")):
                wrapped.operands.append(word)
                if len(wrapped.operands) == self.operands:
                    break
            elif option in takes_value and (attached or rest):
                wrapped.options.append((option, value if attached else rest.pop(0)))
            elif word[:2] in takes_value and word[2:]:
                wrapped.options.append((word[:2], word[2:]))
            elif option in self.switches.split():
                wrapped.options.append((option, value))
            elif word == "--" and not verbs and not self.operands:
                break
            elif word != "--":
                return None
        return None if verbs else wrapped


class Wrapped(Struct):
    """A wrapper's command line, taken apart."""

    options: list[tuple[str, str]] = []
    operands: list[str] = []
    command: list[str] = []

    def values(self, spellings: str) -> list[str]:
        return [value for option, value in self.options if option in spellings.split()]


_UV = Wrapper(
    "-q --quiet -v --frozen --locked --no-sync --no-dev --dev --all-extras --all-groups --active "
    "--isolated --no-project --offline --no-cache --no-default-groups --all-packages --no-progress "
    "--no-env-file --script -m --module",
    "--with --with-requirements --from --python -p --project --group --only-group --extra "
    "--package --prerelease --no-group --index",
    "--directory",
    "--env-file",
)
_NPX = Wrapper("-y --yes --no-install -q --quiet", "-p --package")
_CONDA = Wrapper("--no-capture-output --live-stream", "-n --name -p --prefix", "--cwd")
_WRAPPERS = {
    **dict.fromkeys(["uv run", "uv tool run", "uvx"], _UV),
    **dict.fromkeys(["npx", "bunx", "npm exec", "pnpm exec", "pnpm dlx", "yarn dlx"], _NPX),
    **dict.fromkeys(["pipenv run", "pdm run", "hatch run", "rye run", "pixi run"], Wrapper()),
    **dict.fromkeys(["conda run", "mamba run", "micromamba run"], _CONDA),
    **dict.fromkeys(["nohup", "chronic", "setsid"], Wrapper()),
    "time": Wrapper("-p -v", "-f -o"),
    "poetry run": Wrapper("-q --quiet --no-ansi -n", "-P --project", "-C --directory"),
    "pipx run": Wrapper("", "--spec --python"),
    "dotenv run": Wrapper("--override --no-override", env_file="-f --file"),
    "env": Wrapper("-i - --ignore-environment", "-u --unset", "-C --chdir"),
    "flock": Wrapper("-n -x --nonblock", "-w --timeout", operands=1),
    "nice": Wrapper("", "-n"),
    "ionice": Wrapper("", "-c -n"),
    "stdbuf": Wrapper("", "-i -o -e"),
    "sudo": Wrapper("-E -H -n --preserve-env", "-u"),
    "timeout": Wrapper("--foreground --preserve-status", "-k -s --signal --kill-after", operands=1),
}
_LAUNCHERS = {name.partition(" ")[0] for name in _WRAPPERS}
_OTHER_NAMES = {"dbtf": "dbt", "dbt-ol": "dbt"}
_LAST_PART = re.compile(f"(?:{PLACEHOLDER_PATTERN}|[^/])*$")


@lru_cache(maxsize=4096)
def program(word: str) -> str:
    """The usual name of the program that a command's first word starts."""
    if re.fullmatch("@dataform/cli(@.*)?", word):
        return "dataform"
    name = "".join(_LAST_PART.findall(word[-500:])[:1]).removesuffix(".exe")
    if re.fullmatch(r"python[\d.]*", name):
        return "python"
    return _OTHER_NAMES.get(name, name)


def unwrap(words: list[str], state: ShellState) -> tuple[list[str], ShellState] | None:
    """The command that `words` launches and its surroundings, or None if there is none to see."""
    first = program(words[0])
    if first not in _LAUNCHERS:
        return None
    for name, wrapper in _WRAPPERS.items():
        if name.partition(" ")[0] != first:
            continue
        wrapped = wrapper.parse(name.split()[1:], words[1:])
        if wrapped is None or any(word.startswith("BASH_ENV=") for word in wrapped.command):
            continue
        for folder in wrapped.values(wrapper.folder):
            state = state.cd(folder)
        state = _with_variables(first, wrapper, wrapped, state)
        if wrapped.values("-m --module"):
            wrapped.command[:0] = ["python", "-m"]
        elif name.endswith(" run") and "".join(wrapped.command[:1]).endswith(".py"):
            wrapped.command[:0] = ["python"]
        return (wrapped.command, state) if wrapped.command else None
    return None


def _with_variables(name: str, wrapper: Wrapper, wrapped: Wrapped, state: ShellState) -> ShellState:
    """The state with what the wrapper does to the environment."""
    named = wrapped.values(wrapper.env_file)
    if name == "dotenv":
        overrides = not wrapped.values("--no-override")
        return env_files.load_dotenv(named[-1] if named else ".env", state, overrides)
    if name == "pipenv" and files.original(".env", state):
        return env_files.load_dotenv(".env", state, overrides=True)
    if wrapper is _UV and not wrapped.values("--no-env-file"):
        for file in reversed(named or (state.getenv("UV_ENV_FILE") or "").split()):
            state = env_files.load_dotenv(file, state, overrides=False)
    if name == "sudo" and not wrapped.values("-E --preserve-env"):
        # Its own settings decide which variables it keeps.
        state = state.set({variable: placeholder(variable) for variable in state.env})
        state = replace(state, exported_functions=frozenset())
    if name == "env":
        if wrapped.values("-i - --ignore-environment"):
            state = state.remove([*state.env, *state.reading.env])
            state = replace(state, exported_functions=frozenset())
        state = state.remove(wrapped.values("-u --unset"))
    while name in ("env", "sudo") and wrapped.command and _is_setting(wrapped.command):
        state = env_files.pass_in(wrapped.command.pop(0), state, state)
    return state


def _is_setting(words: list[str]) -> bool:
    """Whether the first word sets variables, as `A=b` and an unseen `$(cat .env)` do."""
    if re.match(r"\w+=", words[0]):
        return True
    is_before_a_call = re.search(r"dbt|dataform|make|\.sh", " ".join(words[1:]))
    return is_lone_placeholder(words[0]) and bool(is_before_a_call)

"""Commands that run in a container, which has its own variables and folders."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.shell import env_files, files, images
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import given_or_placeholder, key_for
from pytest_selectors.jobs.shell.wrappers import Wrapped, Wrapper, program
from pytest_selectors.jobs.signs.named_files import RUNNER_FILES
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml

_OPTIONS = Wrapper(
    "--rm -i -t -T -it -ti -d --detach --interactive --tty --no-deps --build --init --privileged "
    "--service-ports --no-TTY --remove-orphans --quiet-pull --read-only",
    "-v --volume --mount --name --network --net -u --user -p --publish --platform --env-file -e "
    "--env -w --workdir --entrypoint -f --file --project-name --profile --pull --add-host -m "
    "--memory --cpus --label -l --hostname --shm-size",
    operands=1,
)
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_OVERRIDE_FILES = [name.replace(".y", ".override.y") for name in RUNNER_FILES["compose"]]
_REFERENCE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)((?:[^{}]|\{[^{}]*\})*)\}|\{)")


class Container(Struct):
    """What a command line and a Compose file say of a container."""

    image: str
    state: ShellState
    entrypoint: list[str] | None = None
    command: list[str] = []
    workdir: str = ""
    mounts: dict[str, Path] = {}  # the folder outside, by its path inside


def unwrap(words: list[str], state: ShellState) -> tuple[list[str], ShellState] | None:
    """The command that `docker run` or its like starts, or None if there is none to see."""
    name, rest = program(words[0]), words[1:]
    if name not in ("docker", "podman", "docker-compose"):
        return None
    is_compose = name == "docker-compose" or rest[:1] == ["compose"]
    rest = rest[1:] if rest[:1] in (["compose"], ["container"]) else rest
    started = _OPTIONS.parse(["run"], rest)
    wrapped = started or _OPTIONS.parse(["exec"], rest)
    if not wrapped or not wrapped.operands:
        return None
    inside = ShellState.of(state.elsewhere()).resume(state).needing(*state.needs)
    container = Container(wrapped.operands[0], inside)
    if is_compose:
        try:
            _apply_service(wrapped, container, state)
        except (SelectorsError, ValueError):
            return None
    _apply_options(wrapped, container, state, is_compose)
    command = _command(state.reading, container) if started else wrapped.command
    return (command, _placed(container)) if command else None


def _apply_options(
    wrapped: Wrapped, container: Container, outside: ShellState, is_compose: bool
) -> None:
    for file in [] if is_compose else wrapped.values("--env-file"):
        container.state = env_files.load_for_docker(file, outside, container.state)
    for setting in wrapped.values("-e --env"):
        container.state = env_files.pass_in(setting, outside, container.state)
    for volume in wrapped.values("-v --volume"):
        _mount(volume, container, outside)
    for entrypoint in wrapped.values("--entrypoint"):
        container.entrypoint, container.command = entrypoint.split(), []
    for workdir in wrapped.values("-w --workdir"):
        container.workdir = workdir
    container.command = wrapped.command or container.command


def _apply_service(wrapped: Wrapped, container: Container, outside: ShellState) -> None:
    """Takes in what the Compose files say. Raises if that is not simple enough to follow."""
    names = wrapped.values("-f --file") or _default_files(outside)
    services: list[Yaml] = []
    for name in names:
        file = files.original(name, outside)
        if file is None:
            raise ValueError(name)
        service = _service(file, container.image)
        if service is None:
            continue
        if services and service.get("env_file") and any(one.get("environment") for one in services):
            raise ValueError(name)  # the earlier file's variables win, against the order of files
        services.append(service)
    for service in services:
        beside = replace(outside, folder=outside.path(names[0]).parent)
        for env_file in wrapped.values("--env-file") or [".env"]:
            if wrapped.values("--env-file") or files.original(env_file, beside):
                beside = env_files.load_dotenv(env_file, beside, overrides=False)
        _apply_keys(service, container, beside)
        files.account(outside.reading, Path(service.file))


@disk.remembered
def _service(file: Path, name: str) -> Yaml | None:
    service = yamlfile.parse(disk.read_bytes(file), str(file)).get("services", name)
    if service is None:
        return None
    is_tagged = any(value.node.tag.startswith("!") for _, value in service.walk())
    if service.get("extends") or is_tagged:  # with !reset or !override
        raise ValueError(name)
    return service


def _default_files(state: ShellState) -> list[str]:
    """Those that Compose takes without -f."""
    if files.original(".env", state):
        state = env_files.load_dotenv(".env", state, overrides=False)
    listed = state.getenv("COMPOSE_FILE") or state.reading.env.get("COMPOSE_FILE")
    if listed:
        return listed.split(":")
    names = [name for name in _COMPOSE_FILES if files.original(name, state)][:1]
    for name in _OVERRIDE_FILES:
        if files.original(name, state) or files.is_touched(state.path(name), state):
            return [*names, name]
    return names


def _apply_keys(service: Yaml, container: Container, outside: ShellState) -> None:
    def filled(text: str) -> str:
        return _interpolated(text, outside)

    def listed(key: str) -> list[str]:
        value = service.get(key)
        if value is None or value.is_null:
            return []
        if value.is_mapping:
            pairs = value.fields().items()
            return [k if v.is_null else f"{k}={filled(v.text)}" for k, v in pairs]
        items = [value] if value.is_scalar else value.items()
        if not all(item.is_scalar for item in items):
            raise ValueError(key)
        return [filled(item.text) for item in items]

    def command(key: str) -> list[str]:
        value = service.get(key)
        return shlex.split(filled(value.text)) if value and value.is_scalar else listed(key)

    for file in listed("env_file"):
        folder = container.state.folder
        beside = replace(container.state, folder=outside.folder)
        container.state = replace(env_files.load_dotenv(file, beside, True), folder=folder)
    for setting in listed("environment"):
        container.state = env_files.pass_in(setting, outside, container.state)
    for volume in listed("volumes"):
        _mount(volume, container, outside)
    container.image += " " + "".join(listed("image"))
    container.workdir = "".join(listed("working_dir")) or container.workdir
    if service.get("command"):
        container.command = command("command")
    if service.get("entrypoint"):
        container.entrypoint = command("entrypoint")


def _interpolated(text: str, state: ShellState) -> str:
    return _REFERENCE.sub(lambda reference: _referred(reference, state), text)


def _referred(reference: re.Match[str], state: ShellState) -> str:
    """The value of `$NAME` or `${NAME:-default}` in a Compose file."""
    name, rest = reference[1] or reference[2], reference[3] or ""
    if reference[0] == "$$":
        return "$"
    if not name:
        raise ValueError(reference[0])
    if rest.startswith(("+", ":+", "-")):
        return given_or_placeholder(state.reading, key_for(reference[0]))
    value = state.getenv(name) or state.reading.given(name) or state.reading.env.get(name)
    if not value and rest.startswith(":-"):
        value = _interpolated(rest[2:], state)
    return given_or_placeholder(state.reading, name) if value is None else value


def _mount(volume: str, container: Container, outside: ShellState) -> None:
    source, _, target = volume.partition(":")
    if source.startswith(("/", ".")) and target:
        container.mounts[target.partition(":")[0]] = outside.path(source)


def _command(reading: Reading, container: Container) -> list[str]:
    command, tool = container.command, images.tool_of(container.image)
    if container.entrypoint is not None:
        return [*container.entrypoint, *command]
    if not command or not images.lacks_program(command):
        return command
    if tool is None and command[0].startswith("-"):
        return []
    return [tool or given_or_placeholder(reading, "entrypoint"), *command]


def _placed(container: Container) -> ShellState:
    """The container's state, in the folder outside that is mounted where it works, if one is."""
    if not container.workdir:
        return container.state
    folder = Path("/", container.workdir)
    for inside in sorted(container.mounts, key=len, reverse=True):
        if folder.is_relative_to(inside):
            folder = container.mounts[inside] / folder.relative_to(inside)
            break
    return replace(container.state, folder=folder)

"""Runs the user's dbt or Dataform."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pytest_selectors.errors import ProjectError
from pytest_selectors.support import cleanup
from pytest_selectors.support.settings import Settings

if TYPE_CHECKING:
    from concurrent.futures import Future

QUIET_SECONDS = 2
NO_TELEMETRY = {"DO_NOT_TRACK": "1"}
MAX_SIDE_BY_SIDE = 4  # each parse of a large project takes a gigabyte

T = TypeVar("T")


def find_executable(tool: str, configured: str, install: str, beside: Sequence[Path] = ()) -> str:
    """The configured program, else the one beside this Python or in `beside`, else on PATH."""
    folders = [os.path.dirname(sys.executable), *map(str, beside), os.environ.get("PATH", "")]
    found = shutil.which(configured or tool, path=os.pathsep.join(folders))
    if found:
        return os.path.abspath(found)
    if configured:
        raise ProjectError(f"selectors_{tool} is {configured}, which is not an executable")
    raise ProjectError(
        f"{tool} was not found beside {sys.executable} or on PATH\n"
        f"Install it ({install}), or set selectors_{tool} in pytest's configuration to its path."
    )


@contextmanager
def announced(activity: str, settings: Settings) -> Iterator[None]:
    """Says what is going on, if it takes long enough to look like a hang."""
    timer = threading.Timer(QUIET_SECONDS, settings.notify, [f"{activity} ..."])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def run(
    arguments: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    timeout: float,
    feed: bytes = b"",
) -> subprocess.CompletedProcess[bytes]:
    """Runs a program to its end. If this run ends first, so do the program and its children."""
    process = start(arguments, folder, env, subprocess.PIPE)
    with process, cleanup.if_killed(process.pid):
        try:
            output, errors = process.communicate(feed, timeout)
        except subprocess.TimeoutExpired:
            raise timed_out(os.path.basename(arguments[0]), timeout) from None
        finally:
            if process.returncode is None:
                kill_group(process.pid)
                process.kill()
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def start(
    arguments: Sequence[str], folder: Path, env: Mapping[str, str], stdin: int
) -> subprocess.Popen[bytes]:
    """As the leader of its own group, so that its children can be ended with it."""
    try:
        return subprocess.Popen(
            arguments,
            cwd=folder,
            env={**env, **NO_TELEMETRY},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise ProjectError(f"{os.path.basename(arguments[0])} could not start: {error}") from None


def timed_out(name: str, timeout: float) -> ProjectError:
    return ProjectError(
        f"{name} timed out after {timeout:g} s\n"
        "If it needs longer, raise selectors_timeout in pytest's configuration."
    )


def printed(result: subprocess.CompletedProcess[bytes]) -> str:
    return (result.stdout + result.stderr).decode(errors="replace")


def side_by_side(tasks: Sequence[Callable[[], T]]) -> list[Future[T]]:
    """Finishes tasks that mostly wait for programs, several at a time."""
    from concurrent.futures import ThreadPoolExecutor, wait

    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_SIDE_BY_SIDE)) as pool:
        futures = [pool.submit(task) for task in tasks]
        try:
            wait(futures)
        except BaseException:  # Ctrl-C reaches only this thread
            for future in futures:
                future.cancel()
            while not all(future.done() for future in futures):
                for group in cleanup.running_groups():
                    kill_group(group)
                wait(futures, timeout=0.05)
            raise
    return futures


def kill_group(group: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(group, signal.SIGTERM)
        else:
            os.killpg(group, signal.SIGKILL)

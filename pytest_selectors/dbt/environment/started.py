"""Keeps a dbt 1.x that has started for the next few calls, as its imports are half of a parse."""

from __future__ import annotations

import atexit
import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_selectors.support import cleanup, process

IDLE_SECONDS = 3
_MOMENT = 0.001  # as a timeout of 0 means something else

_lock = threading.Lock()
_started: dict[str, StartedDbt] = {}


def run(
    command: Sequence[str],
    first_env: Mapping[str, str],
    arguments: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    timeout: float,
) -> subprocess.CompletedProcess[bytes]:
    """`command` starts quick_start.py, with `first_env`. Calls that agree on both share it."""
    key = repr([command, sorted(first_env.items())])
    with _lock:
        if key not in _started or not _started[key].is_running:
            _started[key] = StartedDbt(command, first_env)
        dbt = _started[key]
        dbt.calls += 1
    try:
        return dbt.call(arguments, folder, env, timeout)
    finally:
        with _lock:
            dbt.calls -= 1
        timer = threading.Timer(IDLE_SECONDS, dbt.end_if_idle)
        timer.daemon = True
        timer.start()


class StartedDbt:
    """A process that has imported dbt. It ends when its socket closes, as with this process."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.calls = 0  # those that are under way
        self._socket, theirs = socket.socketpair()
        with theirs:
            line = [*command, "--serve", "parse"]  # so that a list of processes says what it is for
            self._process = process.start(line, Path(os.sep), env, theirs.fileno())
        atexit.register(self.end_if_idle)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def call(
        self, arguments: Sequence[str], folder: Path, env: Mapping[str, str], timeout: float
    ) -> subprocess.CompletedProcess[bytes]:
        request = json.dumps([arguments, str(folder), {**env, **process.NO_TELEMETRY}]).encode()
        with cleanup.if_killed(self._process.pid):
            try:
                output = self._exchange(request, time.monotonic() + timeout)
            except ConnectionError:  # it could not import dbt, and has said why
                with _lock:
                    return subprocess.CompletedProcess(arguments, 1, *self._process.communicate())
            except BaseException as error:
                process.kill_group(self._process.pid)
                self._process.wait()
                if isinstance(error, TimeoutError):
                    raise process.timed_out("dbt", timeout) from None
                raise
        status = 0 if output.endswith(b"\0") else 1
        return subprocess.CompletedProcess(arguments, status, output.removesuffix(b"\0"), b"")

    def end_if_idle(self) -> None:
        with _lock:
            if not self.calls and self._socket.fileno() >= 0:
                self._socket.close()
                self._process.communicate()

    def _exchange(self, request: bytes, deadline: float) -> bytes:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(self._socket, [b"."], [theirs.fileno()])
            ours.settimeout(max(deadline - time.monotonic(), _MOMENT))
            ours.sendall(request)
            ours.shutdown(socket.SHUT_WR)
            pieces = []
            while piece := ours.recv(2**16):
                pieces.append(piece)
                ours.settimeout(max(deadline - time.monotonic(), _MOMENT))
        return b"".join(pieces)

"""Runs processes in a project, and prints a row for each measurement."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

BIN = Path(sys.executable).parent
PYTEST = (str(BIN / "pytest"), "-q")
CLI = str(BIN / "pytest-selectors")


class Stopwatch:
    def __init__(self, cache: Path, repeats: int) -> None:
        self.env = os.environ | {"PYTEST_SELECTORS_CACHE": str(cache), "DO_NOT_TRACK": "1"}
        self._log = cache.with_suffix(".log")
        self.repeats = repeats
        self.seconds: dict[str, float] = {}
        print("| Case | CPU seconds | Peak MB | Ratio |\n|---|--:|--:|---|")

    def run(
        self, command: Sequence[str], folder: Path, status: int | None = 0
    ) -> tuple[float, int]:
        """CPU seconds, with its children's, and peak megabytes. Another outcome raises."""
        log = self._log
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, cwd=folder, env=self.env, stdout=output, stderr=subprocess.STDOUT
            )
            _, code, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(code)
        if process.returncode not in ((0, 1) if status is None else (status,)):
            raise SystemExit(f"{command} exited {process.returncode}:\n{log.read_text()[-3000:]}")
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024

    def last_output(self) -> str:
        return self._log.read_text()

    def time(
        self,
        case: str,
        command: Sequence[str],
        folder: Path,
        against: Sequence[str] = (),
        *,
        status: int | None = 0,
        before: Callable[[], object] = lambda: None,
        repeats: int = 0,
    ) -> None:
        runs = []
        for _ in range(repeats or self.repeats):
            before()
            runs.append(self.run(command, folder, status))
        self.record(case, runs, against)

    def record(
        self, case: str, runs: Sequence[tuple[float, int]], against: Sequence[str] = ()
    ) -> None:
        seconds = self.seconds[case] = statistics.median(elapsed for elapsed, _ in runs)
        known = (other for other in against if other in self.seconds)
        ratios = "; ".join(f"{seconds / self.seconds[other]:.3g} x {other}" for other in known)
        print(f"| {case} | {seconds:.3f} | {max(mb for _, mb in runs)} | {ratios} |", flush=True)

"""A Makefile, each of whose targets is a job."""

from __future__ import annotations

from pathlib import Path

from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.calls import Call, Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.base import Format


class Makefile(Format):
    """A file for GNU make."""

    may_skip_lines = False
    noun = "target"
    file_endings = ("akefile", ".mk", ".make")

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        is_named_so = file.suffix in (".mk", ".make") or "makefile" in file.name.lower()
        return cls(file) if is_named_so and file.suffix not in (".sh", ".py", ".toml") else None

    def names(self) -> list[str]:
        return list(self._targets())

    def has(self, name: str) -> bool:
        return name in self._targets(name)

    def jobs(self) -> list[Declared]:
        return [Declared(name, line) for name, line in self._targets().items()]

    def is_script(self, name: str | None) -> bool:
        return True

    def read(self, context: JobContext, name: str | None) -> list[Call]:
        calls = []
        for target in [name] if name else self.names():
            calls += scripts.run_target(context, self.file, target).calls
        return calls

    def _targets(self, wanted: str | None = None) -> dict[str, int]:
        return scripts.make_targets(JobContext(Reading({}, self.file)), self.file, wanted)

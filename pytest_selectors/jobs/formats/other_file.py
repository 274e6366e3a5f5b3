"""The last resort: a file that no reader takes, in which every call is unread."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_selectors.jobs.calls import Call, Declared
from pytest_selectors.jobs.context import JobContext
from pytest_selectors.jobs.formats.base import Format
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.jobs.signs import passages
from pytest_selectors.jobs.signs.net import Leftover

_CRON = re.compile(r"(?<![\w*/,-])(?:[\dH*][\d*/,()-]* +){2}(?:[\w*?/,-]+ +){2}[\d*?A-Z][\w/,-]*")
_SCHEDULED = re.compile(r"(?i)cron|schedul|OnCalendar")


class OtherFile(Format):
    """Terraform, a Dockerfile, a Jenkinsfile, SQL, or a file that does not parse."""

    def __init__(
        self, file: Path, problem: str = "there is no reader for this kind of file"
    ) -> None:
        super().__init__(file)
        self.unread_cause = f"dbt or Dataform is called here, and {problem}"
        self.names_files = file.suffix in (".tf", ".yml", ".yaml") or "Jenkinsfile" in file.name

    @classmethod
    def claim(cls, file: Path) -> Format | None:
        """Names such as Dockerfile have no ending, and would be taken for shell scripts."""
        return cls(file) if file.name.endswith("file") else None

    def names(self) -> list[str]:
        return []

    def jobs(self) -> list[Declared]:
        code = passages.of_text(self.file).text
        if not _SCHEDULED.search(code):
            return [Declared(None)]
        crons = [cron for cron in _CRON.findall(code) if re.search("[*?]", cron)]
        return [Declared(None, 1, tuple(map(Schedule, crons or ["unknown"])))]

    def is_script(self, name: str | None) -> bool:
        return not self.names_files and not self.jobs()[0].schedules

    def read(self, context: JobContext, name: str | None) -> list[Call]:
        """The net finds the calls."""
        return []

    def leftovers(self, context: JobContext, name: str | None, calls: list[Call]) -> list[Leftover]:
        return [Leftover(passage, context) for passage in passages.of_file(self.file)]

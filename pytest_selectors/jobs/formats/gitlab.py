"""GitLab CI."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.disk import is_file
from pytest_selectors.jobs.formats.gitlab_files import PipelineFiles
from pytest_selectors.jobs.formats.gitlab_job import PipelineRun
from pytest_selectors.jobs.formats.gitlab_rules import expects_schedule
from pytest_selectors.jobs.formats.scalars import key_lines, last, text
from pytest_selectors.jobs.formats.yaml_format import JobText, YamlFormat
from pytest_selectors.jobs.schedule import Schedule

_ROOT_FILE = ".gitlab-ci.yml"
_JOB_KEYS = {"stage", "before_script", "rules", "variables", "only"}
_TOP_KEYS = {"default", "include", "stages", "variables", "workflow", "image", "before_script"}
_SCHEDULE = Schedule("a pipeline schedule")  # whose cron is kept in the project's settings


class Pipeline(YamlFormat):
    """A pipeline's file. One that the root file includes is read as part of that pipeline."""

    marks = (b"script:", b"include:")
    links = (b"extends:", b"!reference")

    def fits(self) -> bool:
        top = self.documents[-1].fields()
        if "gitlab" in self.file.name + self.file.parent.name and "apiVersion" not in top:
            return True
        has_header = len(self.documents) == 2 and list(self.documents[0].fields()) == ["spec"]
        for job in top.values():
            if text(job.get("extends")) or ((job.get("extends") or job).is_list and job.is_mapping):
                return True
            if job.get("script") or (job.get("run") and job.get("stage")):
                if has_header or job.fields().keys() & _JOB_KEYS or top.keys() & _TOP_KEYS:
                    return True
                return self._is_in_root_pipeline()
        return False

    def names(self) -> list[str]:
        return [*self._own_files.job_names(), *(["include"] if self._own_files.missing else [])]

    def has(self, name: str) -> bool:
        return name in self.names() or name in self._lines

    def jobs(self) -> list[Declared]:
        files = self._files(Reading({}, self.file))
        has_schedule = any(expects_schedule(inclusion.body) for inclusion in files.inclusions)
        found = []
        for name, line in self._lines.items():
            is_manual = text(last(files.top[name], "when")) == "manual"
            is_scheduled = has_schedule and not is_manual and not name.startswith(".")
            found.append(Declared(name, line, (_SCHEDULE,) if is_scheduled else ()))
        for entry in files.missing:
            if entry.file == str(self.file):
                return [Declared("include", entry.at.line), *found]
        return found

    def is_fragment(self, name: str | None) -> bool:
        return name is not None and name.startswith(".")

    def follow(self, job_text: JobText, name: str | None) -> None:
        reading = job_text.reading
        files = self._files(reading)
        run = PipelineRun(job_text, files, self._from_parent(reading))
        state = JobContext(job_text.reading, folder=files.root)
        if name in (None, "include"):
            run.note_missing(self._own_files.missing, state)
        if name is None:
            for job in dict.fromkeys([*self._own_files.job_names(), *self._lines]):
                if job in files.top and not job.startswith("."):
                    run.job(job, state.named(job), is_named=False)
        elif name != "include":
            run.job(name, state, is_named=True)

    @cached_property
    def _own_files(self) -> PipelineFiles:
        """This file and those that it includes."""
        return self._gathered(Reading({}, self.file), self.file)

    @cached_property
    def _lines(self) -> dict[str, int]:
        """The jobs that this file defines, under the names that its inputs give them."""
        files = self._files(Reading({}, self.file))
        lines: dict[str, int] = {}
        for inclusion in files.inclusions:
            if inclusion.body.file == str(self.file):
                lines |= key_lines(inclusion.body)
        return {name: lines[name] for name in files.job_names() if name in lines}

    def _files(self, reading: Reading) -> PipelineFiles:
        root_file = self._root(reading) / _ROOT_FILE
        if root_file != self.file and is_file(root_file):
            files = self._gathered(reading, root_file)
            if files.holds(self.file):
                return files
        return self._gathered(reading, self.file)

    def _is_in_root_pipeline(self) -> bool:
        with suppress(SelectorsError):
            return self._files(Reading({}, self.file)).holds(self._root_file())
        return False

    def _root_file(self) -> Path:
        return self._root(Reading({}, self.file)) / _ROOT_FILE

    def _from_parent(self, reading: Reading) -> dict[str, str]:
        """The variables that a child pipeline gets from the jobs that trigger it."""
        root_file = self._root_file()
        if root_file == self.file or not is_file(root_file):
            return {}
        parent = PipelineRun(JobText(JobContext(reading)), self._gathered(reading, root_file), {})
        return parent.forwarded_to(self.file)

    def _gathered(self, reading: Reading, file: Path) -> PipelineFiles:
        files = PipelineFiles(reading, self._root(reading))
        files.add_file(file)
        return files

    def _root(self, reading: Reading) -> Path:
        for folder in self.file.parents:
            if folder == reading.root or is_file(folder / _ROOT_FILE):
                return reading.root or folder
        return self.file.parent

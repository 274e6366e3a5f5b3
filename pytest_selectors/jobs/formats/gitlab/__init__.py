"""GitLab CI. `files` gathers a pipeline, `graph` says which jobs run and when, `run` reads them."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.formats.common.record import JobRecord
from pytest_selectors.jobs.formats.common.schedules import doubted, in_environments
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.gitlab.files import PipelineFiles
from pytest_selectors.jobs.formats.gitlab.graph import JobGraph
from pytest_selectors.jobs.formats.gitlab.rules import RuleReader, expects_schedule
from pytest_selectors.jobs.formats.gitlab.run import PipelineRun
from pytest_selectors.jobs.schedule import Event, Schedule

_ROOT_FILE = ".gitlab-ci.yml"
_JOB_KEYS = ["stage", "before_script", "rules", "variables", "only"]
_TOP_KEYS = ["default", "include", "stages", "variables", "workflow", "image", "before_script"]
_SCHEDULE = Schedule("a pipeline schedule")  # whose cron is kept in the project's settings
_SOURCES = {"push": Event.MERGE, "merge_request_event": Event.REVIEW}


class Pipeline(YamlFormat):
    """A pipeline's file. One that the root file includes is read as part of that pipeline."""

    marks = (b"script:", b"include:")
    links = (b"extends:", b"!reference", b"script:")  # any job may inherit a before_script

    def fits(self) -> bool:
        top = self.documents[-1]
        if "gitlab" in self.file.name + self.file.parent.name and not top["apiVersion"]:
            return True
        has_header = len(self.documents) == 2 and list(self.document.by_key) == ["spec"]
        for job in top.by_key.values():
            if job["extends"].is_scalar or job["extends"].is_list:
                return True
            if job["script"] or (job["run"] and job["stage"]):
                if has_header or job.first_of(*_JOB_KEYS) or top.first_of(*_TOP_KEYS):
                    return True
                with suppress(SelectorsError):
                    return self._entry != self.file or bool(self._parents(self._unstarted))
        return False

    def names(self) -> list[str]:
        own = self._gathered(self._unstarted, self.file)
        return [*own.job_names(), *(["include"] if own.missing else [])]

    def has(self, name: str) -> bool:
        return name in self.names() or name in self._lines

    def jobs(self) -> list[Declared]:
        files = self._gathered(self._unstarted, self._entry)
        schedules, graphs = self._schedules(files), {}
        for source in ("schedule", *_SOURCES):
            graphs[source] = JobGraph(files, RuleReader(self._unstarted.reading, source))
        missing = [entry for entry in files.missing if entry.file == str(self.file)]
        found = [Declared("include", missing[0].at.line)] if missing else []
        for name, line in self._lines.items():
            events = set()
            for source, event in _SOURCES.items():
                if self._is_loaded is not False and graphs[source].may_start_itself(name):
                    events.add(event)
            own = in_environments(schedules, graphs["schedule"].environments(name))
            is_by_hand = name.startswith(".") or graphs["schedule"].is_manual(name)
            found.append(Declared(name, line, () if is_by_hand else own, frozenset(events)))
        return found

    def is_fragment(self, name: str | None) -> bool:
        return (name or "").startswith(".") or self._is_loaded is False

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        rules = RuleReader(record.reading, "schedule" if record.reading.schedule else None)
        context, parents = replace(context, folder=self._root), self._parents(rules)
        files = self._gathered(rules, self._root / _ROOT_FILE if parents else self._entry)
        run = PipelineRun(record, JobGraph(files, rules))
        if parents:
            for parent in parents:
                run.job(parent, context, is_named=True, in_child=name)
            return
        own = self._gathered(rules, self.file)
        if name in (None, "include"):
            run.note_missing(own.missing, context)
        if name in files.job_names():
            run.job(name, context, is_named=True)
        for job in files.visible_jobs():
            if name is None and (own.top[job] or job in self._lines):
                run.job(job, context.named(job), is_named=False)

    def _schedules(self, files: PipelineFiles) -> list[Schedule]:
        is_expected = expects_schedule(files.conditions_of_jobs())
        if is_expected is False or self._is_loaded is False:
            return []
        if is_expected is None:
            return doubted([_SCHEDULE], "the project has a pipeline schedule")
        if self._is_loaded is None:
            return doubted([_SCHEDULE], f"GitLab is set to read {self.file.name}")
        return [_SCHEDULE]

    @cached_property
    def _unstarted(self) -> RuleReader:
        return RuleReader(Reading({}, self.file), None)

    @cached_property
    def _root(self) -> Path:
        above = (folder for folder in self.file.parents if disk.is_file(folder / _ROOT_FILE))
        return disk.repository_of(self.file.parent) or next(above, self.file.parent)

    @cached_property
    def _entry(self) -> Path:
        """The file that this one's pipeline starts from."""
        root_file = self._root / _ROOT_FILE
        if disk.is_file(root_file) and self._gathered(self._unstarted, root_file).holds(self.file):
            return root_file
        return self.file

    @cached_property
    def _is_loaded(self) -> bool | None:
        """Whether this is in the project's own pipeline, whose first file a setting can name."""
        root_file = self._root / _ROOT_FILE
        if self._entry == root_file:
            return True
        if self._parents(self._unstarted):
            return False
        if not disk.is_file(root_file) or self._gathered(self._unstarted, root_file).missing:
            return None
        return False

    @cached_property
    def _lines(self) -> dict[str, int]:
        """The jobs that this file defines, under the names that its inputs give them."""
        files = self._gathered(self._unstarted, self._entry)
        lines: dict[str, int] = {}
        for name in files.job_names():
            for job in files.definitions(name):
                if job.file == str(self.file):
                    lines[name] = job.key_line
        return lines

    def _parents(self, rules: RuleReader) -> list[str]:
        """The root file's jobs that start this file as a child pipeline."""
        root_file = self._root / _ROOT_FILE
        if self._entry == root_file or not disk.is_file(root_file):
            return []
        files = self._gathered(rules, root_file)
        return [name for name in files.visible_jobs() if files.child(name, rules).holds(self.file)]

    def _gathered(self, rules: RuleReader, file: Path) -> PipelineFiles:
        files = PipelineFiles(rules, self._root)
        files.add_file(file)
        return files

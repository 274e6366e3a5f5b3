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
from pytest_selectors.jobs.formats.common.values import key_lines, text
from pytest_selectors.jobs.formats.common.yaml_format import YamlFormat
from pytest_selectors.jobs.formats.gitlab.files import PipelineFiles
from pytest_selectors.jobs.formats.gitlab.graph import JobGraph
from pytest_selectors.jobs.formats.gitlab.rules import RuleReader, expects_schedule
from pytest_selectors.jobs.formats.gitlab.run import PipelineRun
from pytest_selectors.jobs.schedule import Event, Schedule

_ROOT_FILE = ".gitlab-ci.yml"
_JOB_KEYS = {"stage", "before_script", "rules", "variables", "only"}
_TOP_KEYS = {"default", "include", "stages", "variables", "workflow", "image", "before_script"}
_SCHEDULE = Schedule("a pipeline schedule")  # whose cron is kept in the project's settings
_SOURCES = {"push": Event.MERGE, "merge_request_event": Event.REVIEW}


class Pipeline(YamlFormat):
    """A pipeline's file. One that the root file includes is read as part of that pipeline."""

    marks = (b"script:", b"include:")
    links = (b"extends:", b"!reference", b"script:")  # any job may inherit a before_script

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
        schedules = self._schedules(files)
        graphs = {}
        for source in ("schedule", *_SOURCES):
            graphs[source] = JobGraph(files, replace(self._unstarted, source=source))
        missing = [entry for entry in files.missing if entry.file == str(self.file)]
        found = [Declared("include", missing[0].at.line)] if missing else []
        for name, line in self._lines.items():
            events = set()
            for source, event in _SOURCES.items():
                if self._is_loaded is not False and graphs[source].may_start_itself(name):
                    events.add(event)
            is_by_hand = name.startswith(".") or graphs["schedule"].is_manual(name)
            found.append(Declared(name, line, () if is_by_hand else schedules, frozenset(events)))
        return found

    def is_fragment(self, name: str | None) -> bool:
        return (name or "").startswith(".") or self._is_loaded is False

    def follow(self, record: JobRecord, context: JobContext, name: str | None) -> None:
        rules = RuleReader(record.reading, "schedule" if record.reading.schedule else None)
        context = replace(context, folder=self._root)
        parents = self._parents(rules)
        for parent in parents:
            run = PipelineRun(record, self._gathered(rules, self._root / _ROOT_FILE), rules)
            run.job(parent, context, is_named=True, in_child=name)
        if parents:
            return
        files, own = self._gathered(rules, self._entry), self._gathered(rules, self.file)
        run = PipelineRun(record, files, rules)
        if name in (None, "include"):
            run.note_missing(own.missing, context)
        for job in files.job_names():
            if job == name:
                run.job(job, context, is_named=True)
            elif (
                name is None and not job.startswith(".") and (job in own.top or job in self._lines)
            ):
                run.job(job, context.named(job), is_named=False)

    def _schedules(self, files: PipelineFiles) -> tuple[Schedule, ...]:
        is_expected = expects_schedule(files.conditions_of_jobs())
        if is_expected is False or self._is_loaded is False:
            return ()
        if is_expected is None:
            return (replace(_SCHEDULE, condition="the project has a pipeline schedule"),)
        if self._is_loaded is None:
            return (replace(_SCHEDULE, condition=f"GitLab is set to read {self.file.name}"),)
        return (_SCHEDULE,)

    @cached_property
    def _unstarted(self) -> RuleReader:
        return RuleReader(Reading({}, self.file), None)

    @cached_property
    def _root(self) -> Path:
        repository = disk.repository_of(self.file.parent)
        if repository:
            return repository
        for folder in self.file.parents:
            if disk.is_file(folder / _ROOT_FILE):
                return folder
        return self.file.parent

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
        if not disk.is_file(root_file):
            return None
        if self._parents(self._unstarted):
            return False
        return None if self._gathered(self._unstarted, root_file).missing else False

    @cached_property
    def _lines(self) -> dict[str, int]:
        """The jobs that this file defines, under the names that its inputs give them."""
        files = self._gathered(self._unstarted, self._entry)
        lines: dict[str, int] = {}
        for body in files.bodies:
            if body.file == str(self.file):
                lines |= key_lines(body)
        return {name: lines[name] for name in files.job_names() if name in lines}

    def _parents(self, rules: RuleReader) -> list[str]:
        """The root file's jobs that start this file as a child pipeline."""
        root_file = self._root / _ROOT_FILE
        if self._entry == root_file or not disk.is_file(root_file):
            return []
        files = self._gathered(rules, root_file)
        found = []
        for name in files.visible_jobs():
            if files.child(files.merged_job(name), rules).holds(self.file):
                found.append(name)
        return found

    def _gathered(self, rules: RuleReader, file: Path) -> PipelineFiles:
        files = PipelineFiles(rules, self._root)
        files.add_file(file)
        return files

"""The jobs of a project: those in the repository, and those that a spec adds or ignores."""

from __future__ import annotations

import os
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError, did_you_mean, shown
from pytest_selectors.jobs import choose
from pytest_selectors.jobs.calls import Call, FoundJob
from pytest_selectors.jobs.read import read_job, read_line
from pytest_selectors.jobs.schedule import Event, Schedule, together
from pytest_selectors.model.command import Status
from pytest_selectors.model.context import Context
from pytest_selectors.model.selection import Job, Selection, Text
from pytest_selectors.resolve.locate import Locator
from pytest_selectors.resolve.projects import tool_of
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Ignore
from pytest_selectors.spec.read import read_loaded_selection
from pytest_selectors.support.paths import repository_of

if TYPE_CHECKING:
    from pytest_selectors.jobs.load.loaded import Loaded

MAX_EACH = 256
RUNS_NOTHING = "runs no dbt or Dataform command that selects anything"
KEPT_ELSEWHERE = Schedule("kept elsewhere")


class ListedJob(Struct, frozen=True):
    """One job of the inventory."""

    label: str
    at: Location
    selection: Selection  # how a check would name it
    schedule: Schedule | None
    calls: list[Call]
    listing: Selection | None = None  # in place of calls, where it is given as a plain selection
    events: frozenset[Event] = frozenset()
    is_script: bool = False  # no orchestrator or CI file declares it
    behind: dict[str, tuple[Location, ...]] = {}  # the code behind each value that `with` gives

    @property
    def is_scheduled(self) -> bool:
        return bool(self.schedule and self.schedule.is_on)

    @property
    def place(self) -> Job:
        return self.selection.job or Job(None)

    def is_named_by(self, selection: Selection) -> bool:
        """Whether a check with this subject looks at the job."""
        if selection.every == "scheduled":
            return self.is_scheduled
        if selection.job:
            return self.selection.job is not None and looks_at(selection.job, self.place)
        if selection.command and self.selection.command:
            return selection.command.text.split() == self.selection.command.text.split()
        return self.listing is self.selection and selection.label == self.selection.label


class Inventory:
    """For the project of a spec in the folder `home`."""

    def __init__(self, workspace: Workspace, home: Path, context: Context) -> None:
        self._workspace = workspace
        self._home = home
        self._context = context
        self.folder = workspace.folder_of(context, home)
        self.keys = workspace.inventory_keys(self.folder or home)
        self.root = repository_of(self.folder or home) or self.folder or home

    def calls_of(self, job: Job, at: Location | None) -> list[Call]:
        """The calls of a job that a check names. `ignore` hides none that is sure."""
        calls = self._unignored_calls(job, at)
        for entry in self.keys.ignore:
            hidden = [Status.UNREAD, Status.POSSIBLE] if entry.step else [Status.UNREAD]
            ignored = self.ignored_by(entry, job, calls)
            calls = [call for call in calls if call not in ignored or call.status not in hidden]
        return calls

    @staticmethod
    def ignored_by(entry: Ignore, job: Job, calls: list[Call]) -> list[Call]:
        """The calls of a job that an entry names. Its `file` may be a script that it runs."""
        if entry.file in (None, job.file) and entry.name in (None, job.name):
            named = calls
        elif entry.file == job.file and job.name is None and job.file and entry.name:
            named = _of_job_named(entry.name, job.file, calls)
        elif entry.name is None:
            named = [call for call in calls if Path(os.path.realpath(call.at.file)) == entry.file]
        else:
            named = []
        return choose.matching(named, entry.step) if entry.step else named

    def is_ignored(self, job: Job, call: Call, calls: list[Call]) -> bool:
        return any(call in self.ignored_by(entry, job, calls) for entry in self.keys.ignore)

    def jobs(self) -> list[ListedJob]:
        """Every job, without what `ignore` hides."""
        found = []
        for job in self.every_job:
            calls = [call for call in job.calls if not self.is_ignored(job.place, call, job.calls)]
            is_hidden = any(ignores_whole(entry, job.place) for entry in self.keys.ignore)
            if not is_hidden and (any(call.has_sign for call in calls) or job.listing):
                found.append(replace(job, calls=calls))
        return found

    def own_jobs(self, with_ignored: bool = False) -> list[ListedJob]:
        """Those that run on this project or may do, each without its calls on other projects."""
        locator = Locator(self._workspace, self._home, self._context)
        found = []
        for job in self.every_job if with_ignored else self.jobs():
            calls = [call for call in job.calls if self._may_be_own(call, locator)]
            if any(call.has_sign for call in calls) or job.listing:
                found.append(replace(job, calls=calls))
        return found

    @cached_property
    def every_job(self) -> list[ListedJob]:
        """One that `scheduled` names is listed as it is named there."""
        others = [*self._found_jobs(), *self._loaded_jobs]
        declared = []
        for entry in self.keys.scheduled:
            declared += [_as_written(job, others) for job in self.listed(entry, KEPT_ELSEWHERE)]
        named = [job.place for job in declared if job.selection.job]
        others = [job for job in others if not any(looks_at(one, job.place) for one in named)]
        return [*others, *declared]

    def schedule_of(self, job: Job) -> Schedule | None:
        """That of a job which a check names, if it is on."""
        named = [one for one in self.every_job if looks_at(job, one.place) and one.is_scheduled]
        return together([one.schedule for one in named if one.schedule]) if named else None

    def hiding_entries(self) -> list[tuple[Ignore, ListedJob]]:
        """Each entry of `ignore`, with a job that has only the calls which it hides."""
        found = []
        for entry in self.keys.ignore:
            for job in self.every_job:
                calls = self.ignored_by(entry, job.place, job.calls)
                if calls:
                    found.append((entry, replace(job, calls=calls)))
        return found

    def require_schedule(self, job: Job, selection: Selection) -> None:
        """For a job that is marked `scheduled: true`."""
        named = [one for one in self.every_job if looks_at(job, one.place)]
        for one in named:
            if one.schedule and one.is_scheduled and not one.schedule.condition:
                return
        if not named:
            self._unignored_calls(job, selection.at)  # a job that is gone has a better message
        is_off = any(one.schedule for one in named)
        state = "its schedule is switched off" if is_off else "it has no schedule"
        for one in named:
            if one.schedule and one.is_scheduled:
                state = f"its schedule applies only if {one.schedule.condition}"
        raise SelectorsError(
            f"{selection.label} no longer starts by itself: {state}\n"
            "Restore the schedule or, if this is intended, remove `scheduled` from the check.",
            named[0].at if named else selection.at,
        )

    def loaded(self, name: str | None, at: Location | None) -> list[ListedJob]:
        """The loaded job of this name, which its own `jobs` or `each` may make several."""
        found = [job for job in self._loaded_jobs if job.place.name == name]
        if found:
            return found
        if not self.keys.load:
            raise SelectorsError("a `job` with no `file` needs `load` under `inventory`", at)
        names = [job.place.name or "" for job in self._loaded_jobs]
        hint = did_you_mean(name or "", names) or f" It gives: {', '.join(names[:20])}"
        raise SelectorsError(f"`load` gives no job named {name}.{hint}", at)

    @property
    def _found(self) -> list[FoundJob]:
        return self._workspace.jobs.found(
            self.root, self.keys.values, self._context.env, self.keys.assume_schedules_on
        )

    def _found_jobs(self) -> list[ListedJob]:
        found = []
        for job in self._found:
            place = Job(job.file.resolve(), job.name)
            at = Location(str(job.file), job.line)
            calls = job.calls
            for loaded in self._loads:
                calls = loaded.left_of(calls)
            selection = Selection(at=at, job=place)
            listed = ListedJob(self._label(place), at, selection, job.schedule, calls)
            behind = self._given(job.behind)
            found.append(replace(listed, events=job.events, is_script=job.is_script, behind=behind))
        return found

    def _given(self, behind: dict[str, tuple[Location, ...]]) -> dict[str, tuple[Location, ...]]:
        """For the keys that the inventory has a value for, which it may write with a job's name."""
        names = list(self.keys.values)
        for entry in self.keys.scheduled:
            for inner in entry.inside():
                names += [*inner.job.values, *inner.job.each] if inner.job else []
        found = {}
        for key, code in behind.items():
            if any(key in (name, f"inputs.{name}") or name.endswith(f":{key}") for name in names):
                found[key] = code
        return found

    @cached_property
    def _loads(self) -> list[Loaded]:
        if not self.keys.load:
            return []
        project = self._workspace.project(self._context, self._home)
        given = (
            self.root,
            project,
            self.keys.values,
            self._context.env,
            self.keys.assume_schedules_on,
        )
        return [self._workspace.jobs.loaded(target, *given) for target in self.keys.load]

    @cached_property
    def _loaded_jobs(self) -> list[ListedJob]:
        found = []
        for loaded in self._loads:
            for job in loaded.jobs:
                named = Selection(at=job.at, job=Job(None, job.name))
                if job.selection is None:
                    listed = ListedJob(job.name, job.at, named, job.schedule, job.calls)
                    found.append(replace(listed, behind=self._given(job.behind)))
                    continue
                selection = read_loaded_selection(job.selection, job.name, job.at, self.root)
                for inner in self.listed(selection, job.schedule):
                    found.append(replace(inner, label=job.name, at=job.at, selection=named))
        return found

    def unused_values(self) -> list[str]:
        """The keys of `with` that no job asks for."""
        used: set[str] = set()
        for job in self._found:
            used |= job.used
        for loaded in self._loads:
            used |= loaded.used
        for entry in self.keys.scheduled:
            for inner in entry.inside():
                if inner.command:
                    used |= {key for key in self.keys.values if key in inner.command.text}
        return sorted(self.keys.values.keys() - used)

    def listed(self, selection: Selection, schedule: Schedule | None) -> list[ListedJob]:
        """The jobs that a selection in a spec stands for."""
        at = selection.at or Location("")
        if selection.jobs:
            return [job for inner in selection.jobs for job in self.listed(inner, schedule)]
        if selection.command:
            calls = line_calls(selection.command, self.keys.values | self._context.env)
            return [ListedJob(line_label(calls), at, selection, schedule, calls)]
        if not selection.job:
            return [ListedJob(selection.label, at, selection, schedule, [], selection)]
        found = []
        for job, suffix in each_of(selection.job, at):
            if not job.file and not job.step:
                found += [replace(one, schedule=schedule) for one in self.loaded(job.name, at)]
                continue
            calls = self._unignored_calls(job, at)
            label = self._label(job) + suffix
            found.append(ListedJob(label, at, replace(selection, job=job), schedule, calls))
        return found

    def _unignored_calls(self, job: Job, at: Location | None) -> list[Call]:
        place = Location(str(job.file)) if job.file else at or Location("")
        what = f"the job {job.name}" if job.name else "this file"
        calls = self._written_calls(job, place) if job.file else self._loaded_calls(job, at)
        if not calls:
            raise SelectorsError(f"{what} {RUNS_NOTHING}", place)
        if job.step:
            calls = choose.of_step(calls, job.step, place, what)
        if job.disabled:
            calls = choose.switched_on(calls, at or place, what)
        return choose.classify(calls, is_declared=bool(job.step))

    def _written_calls(self, job: Job, place: Location) -> list[Call]:
        if job.scheduled and not job.values:
            found = [one for one in self._found_jobs() if looks_at(job, one.place)]
            if any(one.is_scheduled for one in found):
                return [call for one in found if one.is_scheduled for call in one.calls]
        values = self.keys.values | job.values
        reading = self._workspace.jobs.reading(
            job, values, self._context.env, self.keys.assume_schedules_on
        )
        unused = sorted(job.values.keys() - reading.asked)
        if unused and reading.calls:  # a misspelt key would check the default instead
            hint = did_you_mean(unused[0], reading.asked)
            raise SelectorsError(
                f"`with` gives {unused[0]}, which this job never uses.{hint}", place
            )
        return reading.calls

    def _loaded_calls(self, job: Job, at: Location | None) -> list[Call]:
        if job.values:
            raise SelectorsError("a loaded job takes no `with` or `each`", at)
        return [call for one in self.loaded(job.name, at) for call in one.calls]

    def _may_be_own(self, call: Call, locator: Locator) -> bool:
        if not call.command or not self.folder:
            return True
        if tool_of(self.folder) not in (None, call.command.tool):
            return False
        try:
            return locator.project(call.command) == self.folder
        except SelectorsError:
            return True

    def _label(self, job: Job) -> str:
        return job.label(Path(shown(job.file, self.root)).as_posix() if job.file else "")


def _as_written(declared: ListedJob, found: list[ListedJob]) -> ListedJob:
    """A job under `scheduled` keeps the times that its own file gives, so that an edit is seen."""
    for job in found:
        if declared.selection.job and looks_at(declared.place, job.place):
            schedule = replace(job.schedule, is_on=True, condition="") if job.schedule else None
            return replace(declared, schedule=schedule or declared.schedule, behind=job.behind)
    return declared


def line_calls(line: Text, env: dict[str, str]) -> list[Call]:
    """The calls of a spec's `command`."""
    at = line.at or Location("command")
    calls = read_line(line.text, at, env)
    if not calls:
        raise SelectorsError(f"this line {RUNS_NOTHING}", at)
    return choose.classify(calls)


def line_label(calls: list[Call]) -> str:
    return " && ".join(call.label for call in calls if call.command) or "the command"


def each_of(job: Job, at: Location | None) -> list[tuple[Job, str]]:
    """A job for each combination of its `each`, with the words that tell it from the others."""
    found = []
    for combination in product(*job.each.values()):
        values = dict(zip(job.each, combination, strict=True))
        suffix = f" [{', '.join(combination)}]" if combination else ""
        found.append((replace(job, values=job.values | values, each={}), suffix))
        if len(found) > MAX_EACH:
            raise SelectorsError(f"`each` is over the limit of {MAX_EACH} combinations", at)
    return found


def looks_at(named: Job, job: Job) -> bool:
    """Whether a spec's `job` is this job, a step of it, or the whole of its file."""
    return named.file == job.file and (named.name is None or named.name == job.name)


def ignores_whole(entry: Ignore, job: Job) -> bool:
    return not entry.step and entry.file in (None, job.file) and entry.name in (None, job.name)


def _of_job_named(name: str, file: Path, calls: list[Call]) -> list[Call]:
    """Of the calls of a whole file, those of one job."""
    try:
        places = {call.at for call in read_job(file, name).calls}
    except SelectorsError:
        return []
    return [call for call in calls if call.at in places]

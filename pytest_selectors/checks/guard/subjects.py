"""What the guard looks at today: each named selector, and each job that executes nodes."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.checks import lint
from pytest_selectors.checks.definitions import commands_of, definition_of
from pytest_selectors.checks.guard.words import Words
from pytest_selectors.errors import Location, ProjectError, SelectorsError, shown
from pytest_selectors.jobs import waits
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.digest import digest_of_code
from pytest_selectors.jobs.schedule import Event
from pytest_selectors.model.command import Status
from pytest_selectors.model.findings import Finding
from pytest_selectors.model.graph import NOTHING, Graph, Idle, Ids, Node
from pytest_selectors.model.project import Project
from pytest_selectors.model.recording import RecordedSubject
from pytest_selectors.model.selection import Selection, Text
from pytest_selectors.resolve.inventory import ListedJob
from pytest_selectors.resolve.resolution import Part, Resolution, graph_of, prefetch
from pytest_selectors.resolve.resolver import whatever_changed
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.spec.model import GuardKeys

BY_DEFAULT = "by default"  # the default selector has this for a schedule


class GuardedSubject(Struct, eq=False):
    """A selector or a job, as far as it can be resolved."""

    key: str  # as the lock names it: `job:nightly`
    at: Location
    resolution: Resolution
    facts: RecordedSubject  # without its nodes
    job: ListedJob | None = None

    @property
    def name(self) -> str:
        return self.key.partition(":")[2]

    @property
    def is_scheduled(self) -> bool:
        return bool(self.resolution.schedule)

    @property
    def runs_on_merge(self) -> bool:
        return bool(self.job and Event.MERGE in self.job.events)

    @property
    def is_partly_guarded(self) -> bool:
        return self.is_scheduled and bool(self.facts.unread)

    def differs_from(self, before: RecordedSubject) -> bool:
        return (
            set(self.facts.runs) != set(before.runs) or self.facts.definition != before.definition
        )

    def edited_parts(self, before: RecordedSubject) -> list[Part]:
        """Of one that differs, those whose own text is new."""
        old = [line.partition("  # ")[0] for line in before.runs]
        return [part for part in self.resolution.parts if part.label not in old]


class Today:
    """One project as its files are now."""

    def __init__(self, survey: Survey, keys: GuardKeys) -> None:
        self.survey = survey
        self.keys = keys
        survey.open_projects()
        self.project = survey.project
        jobs = survey.inventory.own_jobs()
        #: Also those that only list nodes, and scripts, whose syntax is looked at all the same.
        self.every_job = dict(zip(_job_keys(jobs, survey.repository), jobs, strict=True))
        #: The keys of the scripts that execute nodes, and that jobs stand in for.
        self.spare_scripts: set[str] = set()
        selectors = self._selectors()
        self.subjects = [*selectors, *self._jobs(has_selectors=bool(selectors))]

    def item_of(self, key: str) -> str:
        """pytest's name for a subject."""
        kind, _, name = key.partition(":")
        return f"{self.noun_of(kind)}[{name}]"

    def noun_of(self, key: str) -> str:
        if key.startswith("job"):
            return "job"
        return "selector" if self.project.has_set_algebra else "tag"

    @cached_property
    def projects(self) -> list[Project]:
        found = [self.project]
        for subject in self.subjects:
            found += subject.resolution.projects
        return list(dict.fromkeys(found))

    @cached_property
    def graph(self) -> Graph[Node]:
        return graph_of(self.projects)

    @cached_property
    def words(self) -> Words:
        return Words(self.graph, self.survey.repository, self.noun_of("selector"))

    @cached_property
    def tracked(self) -> Ids:
        """Not what no command can ever take, such as Dataform's declarations."""
        absent = self.graph.absent.values()
        unselectable = {node.id for node in absent if node.idle is Idle.UNSELECTABLE}
        return self.graph.every_id - unselectable - self.left_out

    @cached_property
    def node_folders(self) -> set[Path]:
        """The project's top folders that hold its nodes."""
        files = {node.file for node in self.project.graph.nodes.values()}
        return {self.project.folder / file.partition("/")[0] for file in files if "/" in file}

    @cached_property
    def left_out(self) -> Ids:
        """The nodes of `leave_out`, with their tests."""
        if not self.keys.leave_out:
            return NOTHING
        ids = self._leave_out.selected
        for subject in self.subjects:
            for part in {part.project: part for part in subject.resolution.parts}.values():
                if part.project.fingerprint != self.project.fingerprint:
                    ids |= self.survey.resolver.resolve(self.keys.leave_out, part.context).selected
        return ids | self.graph.tests_of(ids)

    @cached_property
    def _leave_out(self) -> Resolution:
        assert self.keys.leave_out
        return self.survey.resolve(self.keys.leave_out)

    @cached_property
    def syntax_faults(self) -> list[tuple[str, Finding]]:
        """What `lint` finds in selections, each with the key of the selector or job that has it."""
        survey = self.survey
        found = [("", lint.in_selector(trap, survey)) for trap in self.project.traps()]
        for selector in survey.selectors():
            found += [("", finding) for finding in lint.of_listing(survey, selector)]
        for key, job in self.every_job.items():
            is_guarded = any(subject.key == key for subject in self.subjects)
            place = key if is_guarded else ""  # a rename is followed only for what is guarded
            found += [(place, finding) for finding in lint.of_job(survey, job).findings]
        for part in self._leave_out.parts if self.keys.leave_out else ():
            found += [("", finding) for finding in lint.silent_faults(part)]
        distinct = {}
        for key, finding in found:
            name = lint.selector_at(finding.at, survey)
            key = f"selector:{name}" if name else key
            distinct[key, finding.at, finding.summary] = key, finding
        return list(distinct.values())

    def _selectors(self) -> list[GuardedSubject]:
        survey, project = self.survey, self.project
        selections = {selection.label: selection for selection in survey.selectors()}
        for tag in () if project.has_set_algebra else sorted(project.graph.by_tag):
            selections[tag] = Selection(at=self.keys.at, select=(Text(f"tag:{tag}"),))
        resolutions = {}
        for name, selection in selections.items():
            resolutions[name] = Resolution(name, selection.at, [])
            with suppress(SelectorsError):  # the rule `syntax` reports it
                resolutions[name] = whatever_changed(survey.resolve(selection))
        prefetch([part for resolution in resolutions.values() for part in resolution.parts])

        default = project.query(Selection(), survey.context).selector if selections else None
        subjects = []
        for name, resolution in resolutions.items():
            definition = definition_of(resolution)
            if not _can_select(resolution):
                resolution = Resolution(name, resolution.at, [])
            schedule = BY_DEFAULT if name == default else ""
            facts = RecordedSubject(definition=definition, schedule=schedule)
            at = resolution.at or self.keys.at
            subjects.append(GuardedSubject(f"selector:{name}", at, resolution, facts))
        return subjects

    def _jobs(self, has_selectors: bool) -> list[GuardedSubject]:
        """Scripts that no job reaches count only where there is nothing else."""
        resolutions = self.survey.known_of_jobs(list(self.every_job.values()))
        executing = {}
        for key, resolution in zip(self.every_job, resolutions, strict=True):
            parts = [part for part in resolution.parts if part.executes]
            if parts or not resolution.parts or resolution.having(Status.UNREAD):
                executing[key] = replace(resolution, parts=parts)
        scripts = [key for key in executing if _is_loose_script(self.every_job[key])]
        declared = [self.every_job[key] for key in executing if key not in scripts]
        if any(job.events != {Event.REVIEW} or job.is_scheduled for job in declared):
            self.spare_scripts = set(scripts)
        for key in scripts:
            file = str(self.every_job[key].place.file)
            is_reached = any(call.at.file == file for job in declared for call in job.calls)
            if is_reached or ((declared or has_selectors) and not executing[key].parts):
                self.spare_scripts.add(key)
        subjects = []
        for key in [key for key in executing if key not in self.spare_scripts]:
            job, resolution = self.every_job[key], executing[key]
            facts = _facts_of_job(job, resolution, self.survey.repository)
            subjects.append(GuardedSubject(key, job.at, resolution, facts, job))
        return subjects


def _is_loose_script(job: ListedJob) -> bool:
    """Dagster's assets may be on a schedule that only `load` shows."""
    return job.is_script and not job.is_scheduled and not any(c.needs_load for c in job.calls)


def _can_select(resolution: Resolution) -> bool:
    try:
        _ = resolution.selected
    except ProjectError:
        raise
    except SelectorsError:
        return False
    return True


def _job_keys(jobs: list[ListedJob], root: Path) -> list[str]:
    """For each job the shortest name that no other has."""
    spellings = []
    for job in jobs:
        file, name = job.place.file, name_in_file(job)
        if file is None:
            spellings.append([name] * 3)
            continue
        path = Path(shown(file, root)).as_posix()
        qualified = [f"{start}.{name}" if name else start for start in (file.stem, path)]
        if name == file.stem:  # it would only say its name twice
            qualified[0] = name
        spellings.append([name or file.stem, *qualified])
    counts = Counter(pair for names in spellings for pair in enumerate(names))
    keys: list[str] = []
    for names in spellings:
        key = "job:" + next(
            (name for n, name in enumerate(names) if counts[n, name] == 1), names[-1]
        )
        while key in keys:  # as for one line that `scheduled` lists twice
            key += "_"
        keys.append(key)
    return keys


def name_in_file(job: ListedJob) -> str:
    place = job.place
    if not place.file:
        return job.label
    return " ".join(filter(None, [place.name, place.step, *place.values.values()]))


def _facts_of_job(job: ListedJob, resolution: Resolution, root: Path) -> RecordedSubject:
    schedule = resolution.schedule
    wait = waits.longest_wait([schedule]) if schedule else None
    given = [f"{digest_of_code(code)} {key}" for key, code in job.behind.items() if code]
    return RecordedSubject(
        file=Path(shown(job.place.file, root)).as_posix() if job.place.file else "",
        name=name_in_file(job),
        schedule=schedule.text + schedule.where if schedule else "",
        wait=waits.short_duration(wait) if wait else "",
        trigger=Event.MERGE.value if Event.MERGE in job.events else "",
        runs=commands_of(resolution),
        unread=tuple(sorted(set(map(entry_of_unread, resolution.having(Status.UNREAD))))),
        given=tuple(sorted(given)),
    )


def entry_of_unread(call: Call) -> str:
    """As the lock has it: the digest of its code, and a name that people know it by."""
    name = call.steps[-1] if call.steps else Path(call.at.file).name
    return f"{digest_of_code([call.at, *call.via, *call.behind])} {name}"

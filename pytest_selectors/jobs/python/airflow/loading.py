"""Whether Airflow loads a DAG at all, and when it then runs."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.jobs import cron, disk
from pytest_selectors.jobs.conditions import in_words
from pytest_selectors.jobs.python import source
from pytest_selectors.jobs.python.airflow.graph import AirflowDag
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import Instance, Unknown, Value, alternatives
from pytest_selectors.jobs.python.libraries.schedules import (
    assets_in,
    schedule_of,
    ways_to,
    zone_of,
)
from pytest_selectors.jobs.python.options import TaskOptions
from pytest_selectors.jobs.python.recorder import Recorder

_SCHEDULE_KEYS = ("schedule", "schedule_interval", "timetable")
_POLICIES = "airflow_local_settings.py"
_DECIDING = re.compile(
    r"Skip|DBT_|setattr|\.(is_paused\w*|schedule\w*|timetable|\w*command|cmds|arguments|env\w*"
    r"|params|trigger_rule|\w*execute\w*|soft_fail|end_date)( *\+?=[^=]|\[|\.update)"
)
_GONE_IN_3 = ("schedule_interval", "timetable", "concurrency", "default_view", "orientation")


def declare(recorder: Recorder, dag: AirflowDag) -> None:
    """Gives a DAG's job its schedule."""
    state, job = recorder.state, dag.job
    if not dag.instance:
        return
    options = TaskOptions(state, dag.settings)
    defaults = options.inner("default_args")
    start = options.get("start_date") or defaults.values.get("start_date")
    schedule = schedule_of(state, options.get(*_SCHEDULE_KEYS), zone_of(state, start))
    doubts = [recorder.loads_if]
    says_nothing = not options.rest and not any(key in options for key in _SCHEDULE_KEYS)
    if says_nothing and "airflow.sdk" not in disk.read_text(recorder.evaluator.top.file):
        schedule = cron.from_interval(86_400, "every day")
        doubts.append("this is Airflow 2")
    paused = state.truth(options.get("is_paused_upon_creation"), "is_paused_upon_creation")
    job.starts_off = paused is True
    if not isinstance(paused, bool):
        doubts += [in_words(way) for answer, way in ways_to(state, paused) if not answer][:1]
    with state.ways.afresh(dag.instance.born.answers):
        doubts.append(in_words(frozenset(state.ways.conditions())))
    if changer := dag.changer or _policy(state.reading.root):
        doubts.append(f"{changer} leaves the DAG as it is")
    job.inlets = assets_in(state, options.get(*_SCHEDULE_KEYS))
    if options.values.get("max_active_runs") == 0:
        return
    end = options.values.get("end_date") or defaults.values.get("end_date")
    has_ended = has_passed(state, end) if end else False
    if has_ended is None:
        doubts.append("its end_date has not passed")
    if schedule:
        is_on = not (job.starts_off or has_ended or has_passed(state, start) is False)
        condition = " and ".join(filter(None, [schedule.condition, *doubts]))
        starts_off = job.starts_off and not has_ended
        job.schedules.append(
            replace(schedule, is_on=is_on, starts_off=starts_off, condition=condition)
        )


def _policy(root: Path | None) -> str:
    """A cluster policy may change any DAG. Most only set such things as owners and queues."""
    for folder in disk.folders_with(root, _POLICIES) if root else ():
        text = disk.read_text(Path(folder, _POLICIES))
        if re.search(r"def \w+_(policy|mutation_hook)\(", text) and _DECIDING.search(text):
            return f"the policy in {_POLICIES}"
    return ""


def has_passed(state: PythonState, date: Value) -> bool | None:
    """None if the date is not known."""
    date = state.ways.narrowed(date)
    if isinstance(date, Instance) and date.class_name == "datetime":
        year, month, day = TaskOptions(state, date.arguments, ("year", "month", "day")).all(
            "year", "month", "day"
        )
        if isinstance(year, int) and isinstance(month, int) and isinstance(day, int):
            with suppress(ValueError, OverflowError):
                return disk.has_passed(datetime(year, month, day))
    return None


def is_loaded(recorder: Recorder, dag: AirflowDag, all_dags: list[AirflowDag]) -> bool:
    top = recorder.evaluator.top
    if not dag.instance or recorder.is_guessing:
        return True
    held = [one for cell in top.cells.values() for one in alternatives(cell.value)]
    hidden = [source for one in held if isinstance(one, Unknown) for source in one.sources]
    is_found = dag.is_registered or dag.instance in held
    text = disk.read_text(top.file).lower()
    looks_like_one = "airflow" in text and ("dag" in text or "asset" in text)
    may_be_found = is_found or dag.is_handed_over or dag.instance in hidden
    if recorder.fails_to_load or not may_be_found or _is_only_for_scripts(top.file, dag.job.line):
        return False
    if not looks_like_one or not is_found:
        schedules = dag.job.schedules
        condition = "Airflow finds the DAG, though it is not a global"
        if is_found:  # safe mode may be off
            condition = "Airflow loads a file that lacks the word airflow or dag"
        schedules[:] = [replace(schedule, condition=condition) for schedule in schedules]
    for other in all_dags:
        is_of_3 = other.instance and other.instance.kind.startswith("airflow.sdk.")
        if is_of_3 and not other.settings.keywords.keys().isdisjoint(_GONE_IN_3):
            return False  # the file fails with a TypeError
    return not _is_ignored(top.file, recorder.state.reading.root)


def _is_only_for_scripts(file: Path, line: int) -> bool:
    blocks = filter(source.is_main_block, source.parse(file).body)
    return any(block.lineno <= line <= (block.end_lineno or 0) for block in blocks)


def _is_ignored(file: Path, root: Path | None) -> bool:
    """Its lines are regular expressions in Airflow 2 and globs in 3, and either may apply."""
    for folder in file.parents:
        listing = folder / ".airflowignore"
        path = file.relative_to(folder).as_posix()
        is_ignored = False
        for line in disk.read_text(listing).splitlines() if disk.is_file(listing) else ():
            pattern = re.sub(r"\s*#.*", "", line).strip()
            if pattern and _matches(pattern.removeprefix("!"), path):
                is_ignored = not pattern.startswith("!")
        if is_ignored or folder == (root or folder):
            return is_ignored
    return False


def _matches(pattern: str, path: str) -> bool:
    with suppress(re.error):
        if re.search(pattern, path):
            return True
    glob = pattern.strip("/").removeprefix("**/")
    starts = ("",) if pattern.startswith("/") else ("", "*/")
    return any(fnmatchcase(path, start + glob + end) for start in starts for end in ("", "/*"))

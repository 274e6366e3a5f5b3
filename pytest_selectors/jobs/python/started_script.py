"""A Python file that a job's shell starts."""

from __future__ import annotations

from pathlib import Path

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading


def calls_of(state: JobContext, file: Path, argv: list[str]) -> list[Call]:
    """Those of its top level. None at all, unless every sign in it is explained by those."""
    from pytest_selectors.jobs.python.survey import PythonSurvey  # slow to import

    reading = state.reading
    own = Reading(reading.values, file, reading.env)
    own.beside, own.aliases = file.parent, reading.aliases
    try:
        survey = PythonSurvey(own, file, argv, state)
    except SelectorsError:
        return []
    finally:
        reading.asked |= own.asked
    for job in survey.jobs:
        if job is not survey.main and any(call.has_sign for call in job.calls()):
            return []
    calls = survey.main.calls()
    is_whole = any(call.has_sign for call in calls) and not survey.unexplained.calls()
    return calls if is_whole else []

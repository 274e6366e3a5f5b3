"""A Python file that a job's shell starts."""

from __future__ import annotations

from pathlib import Path

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import JobContext, Reading


def calls_of(context: JobContext, file: Path, argv: list[str]) -> list[Call] | None:
    """The dbt calls that this script makes when it is run.

    It is None if the script shows a call that its top level is not seen to make, and the shell then
    takes the line that starts it as unread.
    """
    from pytest_selectors.jobs.python.survey import PythonSurvey  # slow to import

    reading = context.reading
    own = Reading(reading.values, file, reading.env)
    own.beside, own.aliases = file.parent, reading.aliases
    try:
        survey = PythonSurvey(own, file, argv, context)
    except SelectorsError:
        return None
    finally:
        reading.take_in(own)
    for job in survey.jobs:
        if job.starts or (job is not survey.main and any(call.has_sign for call in job.calls())):
            return None
    is_followed = survey.has_started_tool and not survey.unexplained.calls()
    return survey.main.calls() if is_followed else None

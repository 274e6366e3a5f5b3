"""What holds for the jobs of every format: their schedules, their keys and their wording."""

import pytest

from pytest_selectors.jobs import formats
from pytest_selectors.jobs.calls import Declared
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.conditions import in_words
from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.jobs.formats.script import Script
from pytest_selectors.jobs.read import read_job
from pytest_selectors.jobs.schedule import Schedule
from pytest_selectors.model.placeholder import placeholder
from tests.jobs.shell.summary import summary, write

DAILY, WEEKLY = Schedule("daily"), Schedule("weekly")


@pytest.fixture
def found(tmp_path, monkeypatch):
    """The jobs of a format in which a script knows its schedule as WHEN, and has its own PICK."""

    def jobs(scripts, *schedules, **given):
        class Scheduled(Script):
            def jobs(self):
                return [Declared(self.file.stem, 1, schedules)]

            def is_script(self, name):
                return False

            def read(self, context, name):
                reading = context.reading
                reading.own_keys.add("PICK")
                when = reading.schedule.text if reading.schedule else "never"
                return super().read(context.with_env({"WHEN": when}).cd(str(tmp_path)), name)

        monkeypatch.setattr(formats, "FORMATS", [Scheduled])
        write(tmp_path, {".git/HEAD": "", **scripts})
        return find_jobs(tmp_path, **given)

    return jobs


def test_a_call_names_its_schedules_unless_all_run_it(found):
    script = "w=$WHEN; unset WHEN; dbt run; if [ $w = weekly ]; then dbt test; fi"
    (job,) = found({"a.sh": script}, DAILY, WEEKLY)
    assert summary(job.calls) == "run; test"
    assert [call.schedules for call in job.calls] == [(), (WEEKLY,)]


@pytest.mark.parametrize(
    "schedule", [Schedule(placeholder("cron")), Schedule("daily", condition="it is not paused")]
)
def test_a_schedule_that_is_not_known_makes_no_call_sure(found, schedule):
    (job,) = found({"a.sh": "dbt run"}, schedule)
    assert job.schedule.condition
    assert [call.status.value for call in classify(job.calls, is_declared=True)] == ["possible"]


@pytest.mark.parametrize(("starts_off", "schedules_on"), [(1, 1), (1, 0), (0, 1)])
def test_only_a_schedule_that_starts_off_is_assumed_on(found, starts_off, schedules_on):
    schedule = Schedule("daily", is_on=False, starts_off=bool(starts_off))
    (job,) = found({"a.sh": "dbt run"}, schedule, schedules_on=bool(schedules_on))
    assert job.schedule.is_on == bool(starts_off and schedules_on)


@pytest.mark.parametrize(
    ("names", "values", "expected"),
    [
        ("a", {"PICK": "x"}, ["x"]),
        ("ab", {}, ["<a:PICK>", "<b:PICK>"]),
        ("ab", {"PICK": "x"}, ["<a:PICK>", "<b:PICK>"]),
        ("ab", {"a:PICK": "x"}, ["x", "<b:PICK>"]),
        ("ab", {"a.sh:a:PICK": "x", "b.sh:PICK": "y"}, ["x", "y"]),
    ],
)
def test_one_jobs_key_never_answers_for_anothers(found, names, values, expected):
    jobs = found({f"{name}.sh": "dbt run -s $PICK" for name in names}, values=values)
    assert [summary(job.calls) for job in jobs] == [f"run -s {one}" for one in expected]
    used = {key for job in jobs for key in job.used}
    assert values.keys() - used == ({"PICK"} & values.keys() if names == "ab" else set())


def test_what_a_lock_stores_is_the_same_in_any_checkout_and_on_any_line(tmp_path):
    script = """\
cd "$(dirname "$0")"; here=$(pwd)
source $here/absent.sh; source $here/../outside.env; $here/gone.sh
touch made; dbt run -s $here/m*; make -f $here/Makefile
if grep -q x $here/a; then dbt test -s "$(cat $here/picks)"; fi
"""
    makefile = "all: $(CURDIR)/data.csv\n\tdbt seed\n"
    stored = []
    for root, gap in (tmp_path / "one", ""), (tmp_path / "deeper/other", "\n\n"):
        write(root, {".git/HEAD": "", "job.sh": gap + script, "Makefile": gap + makefile})
        calls = classify(read_job(root / "job.sh").calls)
        stored.append([(call.label, call.needs, in_words(call.conditions)) for call in calls])
    assert len(stored[0]) == 5
    assert stored[0] == stored[1]

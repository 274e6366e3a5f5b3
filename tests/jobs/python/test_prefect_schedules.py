"""The times of Prefect's schedules. The rules' cron lines give the dates that Prefect 3 gives."""

import pytest

from pytest_selectors.jobs.python.prefect.schedules import schedule_of
from pytest_selectors.jobs.schedule import Times


@pytest.mark.parametrize(
    ("settings", "times"),
    [
        ({"cron": "0 2 * * *"}, Times("0 2 * * *", "UTC")),
        ({"cron": "0 2 * * *", "timezone": "Japan"}, Times("0 2 * * *", "Japan")),
        ({"interval": 600}, Times(interval=600)),
        ({"interval": "PT10M"}, Times(interval=600)),
        ({"interval": "01:30:00"}, Times(interval=5400)),
        ({"rrule": "FREQ=HOURLY;INTERVAL=6"}, Times(interval=21600)),
        ({"rrule": "FREQ=WEEKLY;BYDAY=MO,SU;BYHOUR=9"}, Times("0 9 * * 1,0", "UTC")),
        ({"rrule": "FREQ=WEEKLY;BYHOUR=9"}, Times("0 9 * * 3", "UTC")),
        ({"rrule": "DTSTART:20240307T063000\nRRULE:FREQ=MONTHLY"}, Times("30 6 7 * *", "UTC")),
        ({"rrule": '{"rrule": "FREQ=DAILY"}'}, Times(interval=86400)),
        ({"rrule": "FREQ=WEEKLY;INTERVAL=2;BYDAY=MO"}, None),
        ({"rrule": "FREQ=MONTHLY;BYDAY=1MO"}, None),
        ({"cron": "0 2 1 * MON", "day_or": False}, None),
    ],
)
def test_times(settings, times):
    assert schedule_of(settings).times == ((times,) if times else ())


@pytest.mark.parametrize(
    "settings",
    [
        {"cron": "0 0 30 2 *"},
        {"rrule": "FREQ=DAILY;COUNT=1"},
        {"rrule": "FREQ=DAILY;UNTIL=20210101T000000Z"},
        {"cron": None},
    ],
)
def test_one_that_never_fires_again_is_none(settings):
    assert schedule_of(settings) is None

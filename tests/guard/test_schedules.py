"""Cron lines, their longest waits and their words."""

import random
from datetime import datetime
from itertools import pairwise

import pytest
from croniter import CroniterBadDateError, croniter

from pytest_selectors.jobs import waits
from pytest_selectors.jobs.cron import CronStyle, from_cron, from_interval
from pytest_selectors.jobs.waits import in_words, longest_wait

HOUR, DAY = 3600, 86400


def random_cron(rng):
    def field(low, high, stars):
        one, other = sorted(rng.sample(range(low, high + 1), 2))
        step = rng.randint(2, max(2, (high - low) // 2))
        forms = [f"{one}", f"{other}", f"{one},{other}", f"{one}-{other}", f"*/{step}"]
        return "*" if rng.random() < stars else rng.choice(forms)

    day, month, weekday = field(1, 31, 0.7), field(1, 12, 0.8), field(0, 6, 0.6)
    if "*" not in (day, weekday):
        day, weekday = day.replace("*/", ""), weekday.replace("*/", "")
    is_weekly = day == month == "*"  # the other library walks a rarer one for decades, run by run
    minute = field(0, 59, 0.1) if is_weekly else str(rng.randrange(60))
    hour = field(0, 23, 0.3) if is_weekly else str(rng.randrange(24))
    return " ".join([minute, hour, day, month, weekday])


def wait_by_croniter(lines):
    """Over as long as it takes for their pattern to repeat."""
    fields = [line.split() for line in lines]
    if all(day == month == "*" for _, _, day, month, _ in fields):
        end = datetime(2024, 1, 17)
    else:
        end = datetime(2033 if all(weekday == "*" for *_, weekday in fields) else 2056, 1, 1)
    runs = set()
    for line in lines:
        walk = croniter(line, datetime(2024, 1, 1))
        try:
            while (run := walk.get_next(datetime)) < end:
                runs.add(run)
        except CroniterBadDateError:
            continue
    return max(((b - a).total_seconds() for a, b in pairwise(sorted(runs))), default=None)


def differences(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        lines = [random_cron(rng) for _ in range(rng.choice([1, 1, 2]))]
        if len({line.split()[2:4] == ["*", "*"] for line in lines}) > 1:
            lines.pop()
        ours = longest_wait(filter(None, map(from_cron, lines)))
        if ours != (theirs := wait_by_croniter(lines)):
            yield lines, ours, theirs


@pytest.mark.slow
def test_longest_waits_agree_with_another_library():
    assert list(differences(range(40))) == []


@pytest.mark.parametrize(
    ("line", "style", "wait", "words"),
    [
        ("5 * * * *", CronStyle.UNIX, HOUR, "hourly at :05"),
        ("@weekly", CronStyle.UNIX, 7 * DAY, "weekly on Sunday at 00:00"),
        ("CRON_TZ=Europe/Paris 0 2 * * *", CronStyle.UNIX, DAY, "daily at 02:00, Europe/Paris"),
        ("@every 1h30m", CronStyle.UNIX, 5400, "every 1 hour 30 minutes"),
        ("0 6 * * SAT-SUN", CronStyle.UNIX, 6 * DAY, "at 06:00 on Saturday and Sunday"),
        ("0 0 29 2 *", CronStyle.UNIX, 1461 * DAY, "at 00:00 on February 29"),
        ("0 30 4 ? * 2", CronStyle.QUARTZ, 7 * DAY, "weekly on Monday at 04:30"),
        ("0 0 4 1 * ? *", CronStyle.QUARTZ, 31 * DAY, "monthly on day 1 at 04:00"),
        ("H 2 * * *", CronStyle.UNIX, None, "H 2 * * *"),
    ],
)
def test_each_tools_forms(line, style, wait, words):
    schedule = from_cron(line, style=style)

    assert (longest_wait([schedule]), in_words(schedule)) == (wait, words)


@pytest.mark.parametrize("line", ["0 0 30 2 *", "0 0 31 4,6 *", "@once", "@reboot"])
def test_what_never_fires_is_no_schedule(line):
    assert from_cron(line) is None


def test_zones_count_without_daylight_saving_and_an_interval_has_no_phase():
    in_london, in_chicago = (
        from_cron("0 6 * * *", "Europe/London"),
        from_cron("0 12 * * *", "CST6CDT"),
    )

    assert longest_wait([in_london, in_chicago]) == 12 * HOUR
    assert longest_wait([in_london, from_interval(DAY, "every day")]) == DAY


if __name__ == "__main__":
    print(*differences(range(500)), "500 schedules were compared", sep="\n")


def test_a_later_run_does_not_step_through_the_years_again(monkeypatch):
    weeks, years = waits._days.__wrapped__("1 * *", 22), waits._days.__wrapped__("1 * *", 60)
    monkeypatch.setattr(waits, "_runs", None)

    assert waits._days.__wrapped__("1 * *", 22) == weeks == [0]
    assert waits._days.__wrapped__("1 * *", 60) == years == [0, 31, 59]

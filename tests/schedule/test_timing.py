from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promus_core import ConfigError
from promus_core.schedule.timing import Timing

NEW_YORK = "America/New_York"


def at(text):
    return datetime.fromisoformat(text).timestamp()


def runs(timing, start):
    while (start := timing.after(start)) is not None:
        yield start


@pytest.mark.parametrize(
    ("when", "now", "expected"),
    [
        # 02:30 does not exist on 14 March, and 01:30 comes twice on 7 November.
        ("30 2 * * *", "2027-03-13T12:00-05", ["2027-03-14T03:00-04", "2027-03-15T02:30-04"]),
        ("0,30 2 * * *", "2027-03-13T12:00-05", ["2027-03-14T03:00-04", "2027-03-15T02:00-04"]),
        ("30 1 * * *", "2027-11-06T12:00-04", ["2027-11-07T01:30-04", "2027-11-08T01:30-05"]),
        ("30 1 * * *", "2027-11-07T01:15-05", ["2027-11-08T01:30-05"]),
        ("@hourly", "2027-11-07T00:30-04", ["2027-11-07T01:00-04", "2027-11-07T01:00-05"]),
        ("every 1d", "2027-03-13T09:00-05", ["2027-03-14T10:00-04"]),
        (" Every  1h 30 minutes", "2027-01-01T09:00Z", ["2027-01-01T10:30Z", "2027-01-01T12:00Z"]),
        ("every hour", "2027-01-01T09:10Z", ["2027-01-01T10:10Z"]),
        ("0 9 * * MON-FRI", "2027-01-01T09:00-05", ["2027-01-04T09:00-05"]),
        ("0 0 29 2 *", "2027-01-01T00:00Z", ["2028-02-29T00:00-05", "2032-02-29T00:00-05"]),
        ("in 1 hour 5 minutes", "2027-01-01T09:00Z", ["2027-01-01T10:05Z", None]),
        ("at 8:15", "2027-01-01T09:00-05", ["2027-01-02T08:15-05", None]),
        ("2027-03-14 02:30", "2027-01-01T00:00Z", ["2027-03-14T03:30-04", None]),
        ("2027-11-07 01:30", "2027-01-01T00:00Z", ["2027-11-07T01:30-04", None]),
        ("2027-05-01T09:00:00Z", "2027-01-01T00:00Z", ["2027-05-01T09:00Z", None]),
    ],
)
def test_the_coming_runs(when, now, expected):
    coming = runs(Timing.parse(when, "america/new york", at(now)), at(now))
    assert [next(coming, None) for _ in expected] == [each and at(each) for each in expected]


@pytest.mark.parametrize(
    ("when", "zone", "complaint"),
    [
        ("tomorrow", "UTC", "is no time. Write it like"),
        ("", "UTC", "is no time"),
        ("* * * * * *", "UTC", "is no time"),
        ("61 * * * *", "UTC", "bad minute"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        ("0 0 */20 2 mon#2", "UTC", "No day matches"),
        ("every 59s", "UTC", "at most once a minute"),
        ("every 1.5h", "UTC", "no length of time"),
        ("every 2 months", "UTC", "no length of time"),
        ("in -5m", "UTC", "no length of time"),
        ("in " + "9" * 99 + "d", "UTC", "century"),
        ("2020-01-01 09:00", "UTC", "has passed: it is Fri 2027-01-01 00:00 UTC now"),
        ("9999-12-31 23:59", NEW_YORK, "too far off"),
        ("x" * 300, "UTC", "at most 256"),
        ("@daily", "Europe/Lundon", "like Europe/London"),
        ("@daily", "../../etc/passwd", "no time zone"),
    ],
)
def test_a_time_that_cannot_be_kept_is_refused(when, zone, complaint):
    with pytest.raises(ConfigError, match=complaint):
        Timing.parse(when, zone, at("2027-01-01T00:00Z"))


@settings(max_examples=60, deadline=None)
@given(
    st.sampled_from(["*/20 * * * *", "0,30 1-3 * * *", "0 9 * * sun", "every 7h", "in 3d"]),
    st.sampled_from([NEW_YORK, "Australia/Lord_Howe", "America/Santiago"]),
    st.sampled_from(["2027-03-12", "2027-04-02", "2027-09-03", "2027-10-01", "2027-11-05"]),
    st.floats(0, 4 * 86_400),
)
def test_the_latest_missed_run_is_the_one_that_counting_finds(when, zone, day, gap):
    start = at(f"{day}T00:00Z")
    timing, last = Timing.parse(when, zone, start), None
    for run in runs(timing, start):
        if run > start + gap:
            break
        last = run
    assert timing.latest(start, start + gap) == last

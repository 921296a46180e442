import pytest

from headcount import Reading
from headcount.datasets.formats.tally import TimedCount
from headcount.errors import DatasetError
from headcount.evaluation.tally import evaluate_readings

READINGS = [Reading(index / 2, index, occupancy=n) for index, n in enumerate([1, 2, None, 4])]


def make_tally(counts_by_time):
    return [TimedCount(time, count, "line 2") for time, count in counts_by_time.items()]


def test_nearest_reading_is_compared():
    metrics = evaluate_readings(make_tally({0: 1, 0.2: 1, 0.4: 2, 1.9: 4}), READINGS)
    assert (metrics["pictures"], metrics["mae"]) == (4, 0)


def test_unknown_occupancy_is_excluded_and_reported():
    metrics = evaluate_readings(make_tally({0: 3, 1: 3}), READINGS)
    assert (metrics["pictures"], metrics["unknown"], metrics["bias"]) == (1, 1, -2)


def test_readings_after_the_last_count_are_not_consumed():
    readings = iter(READINGS)
    evaluate_readings(make_tally({0.5: 2}), readings)
    assert next(readings).time == 1


@pytest.mark.parametrize(("time", "message"), [(60, "line 2: .* after the end"), (1, "unknown")])
def test_time_without_an_occupancy_is_rejected(time, message):
    with pytest.raises(DatasetError, match=message):
        evaluate_readings(make_tally({time: 1}), READINGS)

from headcount.analytics.summary import OccupancySummary
from headcount.core.reading import Reading


def test_summary_is_time_weighted_and_excludes_unknown_periods():
    summary = OccupancySummary()
    for time, occupancy in [(0, 0), (10, 4), (12, None), (100, 1), (108, 0)]:
        summary.add_reading(Reading(time, 0, occupancy=occupancy))
    assert (summary.peak_occupancy, summary.peak_time, summary.mean_occupancy) == (4, 10, 16 / 20)
    assert (summary.occupied_seconds, summary.unknown_seconds) == (10, 88)

import pytest

from headcount.analytics.ventilation import Ventilation, get_occupancy_category

CONFERENCE_ROOM_OF_30_M2 = Ventilation(2.5, area_airflow=9, design_occupancy=15)


@pytest.mark.parametrize(
    ("use", "expected_row"),
    [
        ("lecture", (3.8, 0.3, 65)),
        ("lecture_hall", (3.8, 0.3, 150)),
        ("restaurant", (3.8, 0.9, 70)),
        ("cafeteria", (3.8, 0.9, 100)),
    ],
)
def test_similar_uses_have_their_own_table_rows(use, expected_row):
    assert get_occupancy_category(use) == expected_row


@pytest.mark.parametrize("use", ["LECTURE_HALL", "Lecture hall", " lecture-hall "])
def test_use_ignores_case_and_separators(use):
    assert get_occupancy_category(use) is get_occupancy_category("lecture_hall")


def test_unknown_use_error_lists_the_choices():
    with pytest.raises(ValueError, match=r"office, conference, .* got 'garage'"):
        get_occupancy_category("garage")


@pytest.mark.parametrize(("occupancy", "expected_airflow"), [(0, 9), (8, 29), (None, 46.5)])
def test_airflow_follows_the_ventilation_rate_procedure(occupancy, expected_airflow):
    assert CONFERENCE_ROOM_OF_30_M2.compute_airflow(occupancy) == expected_airflow


@pytest.mark.parametrize(("occupancy", "expected_m3"), [(5, 90), (15, 0), (16, -9)])
def test_saved_volume_is_relative_to_design_airflow(occupancy, expected_m3):
    assert CONFERENCE_ROOM_OF_30_M2.compute_saved_volume(3600, 3600 * occupancy) == expected_m3

import numpy as np
import pytest

from headcount.topology import persistence_pairs


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[0, np.nan]], {}, "NaN"),
        ([[0, -np.inf]], {}, "infinite"),
        ([0, 1], {}, "shape"),
        (np.zeros((0, 3)), {}, "shape"),
        ([["a"]], {}, "real numbers"),
        ([[0]], {"connectivity": 6}, "4 or 8"),
        ([[0]], {"threads": 0}, "at least 1"),
    ],
)
def test_invalid_arguments_are_rejected(values, options, message):
    with pytest.raises(ValueError, match=message):
        persistence_pairs(values, **options)


def test_checkerboard_has_maximum_mode_count():
    board = np.indices((7, 9)).sum(axis=0) % 2 == 0
    assert len(persistence_pairs(board, 4)) == 32
    assert len(persistence_pairs(board, 8)) == 1

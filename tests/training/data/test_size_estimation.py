import numpy as np
import pytest

from headcount.learn.data.size_estimation import estimate_object_width
from test_support.objects import OBJECT_KINDS, render_objects


@pytest.mark.parametrize("name", OBJECT_KINDS)
def test_object_width_is_estimated_within_a_factor_of_1_5(name):
    image, points = render_objects(OBJECT_KINDS[name], seed=0)
    estimated_width = estimate_object_width(np.asarray(image), points)
    assert 1 / 1.5 < estimated_width / OBJECT_KINDS[name].object_width < 1.5

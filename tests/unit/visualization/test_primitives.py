import numpy as np

from headcount.visualization.primitives import draw_polygon


def test_zone_label_at_the_right_edge_is_not_clipped():
    def count_label_pixels(left):
        image = np.full((100, 200, 3), 255, np.uint8)
        draw_polygon(image, np.array([[left, 90], [left + 9, 10], [left, 10]]), "Stage: 120")
        return (image.max(axis=2) < 100).sum()

    assert count_label_pixels(190) >= 0.9 * count_label_pixels(10) > 0

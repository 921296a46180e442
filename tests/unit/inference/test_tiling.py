import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headcount.inference.batching import run_tasks
from headcount.inference.tiling import infer_tiled
from headcount.inference.windows import compute_tiles
from headcount.model_card import TilingConfig


class BoxFilterSession:
    """A network whose receptive field is known: 9 px, with outputs at strides 2 and 8."""

    def run(self, inputs):
        blurred_maps = np.float32([cv2.blur(image[..., 0], (9, 9)) for image in inputs["image"]])
        return {
            "likelihood": blurred_maps[:, None, ::2, ::2],
            "density": blurred_maps[:, None, ::8, ::8],
        }


@given(
    st.tuples(st.integers(1, 300), st.integers(1, 300)),
    st.integers(8, 100),
    st.sampled_from([1, 8]),
)
def test_tiles_cover_each_pixel_once(shape, max_side, multiple):
    coverage = np.zeros(shape, int)
    for tile in compute_tiles(shape, max_side, multiple):
        coverage[tile] += 1
        for span in tile:
            assert span.start % multiple == 0 and span.stop - span.start < max_side + multiple
    assert (coverage == 1).all()


@pytest.mark.parametrize("upscale_factor", [1, 2])
@pytest.mark.parametrize("shape", [(64, 64), (83, 201), (5, 130)])
def test_stitching_is_exact_when_margin_covers_receptive_field(shape, upscale_factor):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    untiled_config = TilingConfig(size_multiple=8)
    tiled_config = untiled_config.with_updates({"tile_size": 24, "tile_margin": 16})
    tasks = [
        infer_tiled(image, tiling, upscale_factor) for tiling in (untiled_config, tiled_config)
    ]
    expected, actual = run_tasks(BoxFilterSession(), tasks)
    for name in ("likelihood", "density"):
        np.testing.assert_array_equal(actual[name], expected[name])

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from headcount.topology import persistence_pairs
from test_support.persistence import compute_gudhi_diagram

shapes = array_shapes(min_dims=2, max_dims=2, max_side=12)
tied_maps = arrays(np.float32, shapes, elements=st.integers(0, 3), fill=st.nothing())
plateau_maps = arrays(np.float64, shapes, elements=st.floats(-5, 5))
connectivities = st.sampled_from([4, 8])


def compute_diagram(values, connectivity):
    pairs = persistence_pairs(values, connectivity)
    modes, saddles = values.flat[pairs.mode], values.flat[pairs.saddle]
    assert np.array_equal(pairs.persistence, modes - saddles)
    return sorted(zip(modes.tolist(), saddles.tolist(), strict=True))


@settings(max_examples=400)
@given(tied_maps | plateau_maps, connectivities)
def test_agrees_with_gudhi_on_ties_and_plateaus(values, connectivity):
    assert compute_diagram(values, connectivity) == compute_gudhi_diagram(values, connectivity)


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("sigma", [0, 2])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
def test_agrees_with_gudhi_on_large_maps(connectivity, sigma, dtype):
    values = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(130, 170)), sigma)
    values = values.astype(dtype).astype(np.result_type(dtype, np.float32))
    assert compute_diagram(values, connectivity) == compute_gudhi_diagram(values, connectivity)


@given(tied_maps, connectivities)
def test_mode_is_component_maximum_until_merge_at_saddle(values, connectivity):
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    pairs = persistence_pairs(values, connectivity)
    assert pairs.mode[-1] == values.argmax() and pairs.saddle[-1] == values.argmin()
    for mode, saddle in zip(pairs.mode[:-1], pairs.saddle[:-1], strict=True):
        labels_above_saddle = ndimage.label(values > values.flat[saddle], structure)[0]
        labels_at_saddle = ndimage.label(values >= values.flat[saddle], structure)[0]
        assert (
            np.where(labels_above_saddle == labels_above_saddle.flat[mode], values, -1).argmax()
            == mode
        )
        assert labels_at_saddle.flat[saddle] == labels_at_saddle.flat[mode]
        assert (
            np.where(labels_at_saddle == labels_at_saddle.flat[mode], values, -1).argmax() != mode
        )


STACK = np.random.default_rng(1).random((200, 50, 50), np.float32)


def compute_stack_modes(threads):
    pairs = persistence_pairs(STACK, threads=threads)
    return np.c_[pairs.image, pairs.mode].tolist()


def test_stack_equals_separate_maps_for_any_thread_count():
    expected = [
        [index, mode]
        for index, values in enumerate(STACK)
        for mode in persistence_pairs(values).mode.tolist()
    ]
    assert compute_stack_modes(1) == compute_stack_modes(3) == expected
    assert len(persistence_pairs(STACK[:0])) == 0


def test_concurrent_calls_agree():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compute_stack_modes, [2] * 8)) == [compute_stack_modes(1)] * 8

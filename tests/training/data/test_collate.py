import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from headcount.core.box_ops import compute_box_centers, compute_box_sizes
from headcount.datasets import Sample
from headcount.learn.data.collate import create_batch_builder
from headcount.learn.data.loader import create_data_loader
from headcount.learn.data.point_targets import build_density_and_size_maps
from headcount.learn.models.factory import create_model_card
from headcount.learn.recipe import CropRecipe, NetworkRecipe, Recipe
from test_support.datasets import make_blob_image
from test_support.training import make_training_data


def create_builder(sample, architecture="compact", short_side=None, **crop_settings):
    network = NetworkRecipe(architecture=architecture, short_side=short_side)
    card, recipe = (
        create_model_card(network),
        Recipe(network=network, crops=CropRecipe(**crop_settings)),
    )
    return create_batch_builder(make_training_data(sample, resize_config=card.resize), recipe, card)


@pytest.fixture
def point_builder(blob_sample):
    return create_builder(blob_sample, size=128, batch_size=64)


@pytest.fixture
def detection_builder(tmp_path):
    image, points = make_blob_image(0, 400)
    image.save(tmp_path / "a.png")
    sample = Sample.from_boxes(tmp_path / "a.png", np.c_[points - 6, points + 6])
    return create_builder(sample, "detector", (32, 300), size=128, batch_size=100)


def test_dot_map_and_valid_mask_align_with_the_augmented_image(point_builder):
    (images,), targets = point_builder.sample_batch(np.random.default_rng(0))
    red_channel = images[:, None, ::2, ::2, 0] / 255
    assert red_channel[targets["dot_map"] > 0.9].mean() < 0.35
    assert red_channel[targets["dot_map"] == 0].mean() > 0.6
    assert red_channel[targets["valid_mask"] == 0].mean() < 0.15


def test_density_sums_to_the_visible_head_count(point_builder):
    crops = point_builder.crop_sampler.sample_crops(np.random.default_rng(0))
    head_count = sum(((crop.points >= 0) & (crop.points < 128)).all(axis=1).sum() for crop in crops)
    density = point_builder.sample_batch(np.random.default_rng(0)).targets["density"]
    assert density.sum().item() == pytest.approx(head_count, rel=0.1)


@pytest.mark.parametrize("worker_count", [0, 1])
def test_batch_depends_only_on_seed_and_index(blob_sample, worker_count):
    builder = create_builder(blob_sample, size=64, batch_size=2)
    expected = builder.sample_batch(np.random.default_rng([7, 3]))
    other, batch = create_data_loader(builder.sample_batch, 7, iter([0, 3]), worker_count)
    assert torch.equal(batch.inputs[0], expected.inputs[0])
    torch.testing.assert_close(batch.targets, expected.targets, rtol=0, atol=0)
    assert not torch.equal(other.inputs[0], expected.inputs[0])


@pytest.mark.parametrize("target", ["squares", "box-squares"])
def test_topocount_batches_are_whole_images_padded_with_white(blob_sample, target):
    builder = create_builder(
        blob_sample, "unet", size=0, batch_size=1, augment=False, target=target
    )
    (images,), targets = builder.sample_batch(np.random.default_rng(0))
    assert images.shape == (1, 208, 208, 3) and (images[:, :, 200:] == 255).all()
    assert ndimage.label(targets["dot_map"][0, 0])[1] == len(blob_sample.points)


@given(st.floats(150, 250), st.floats(150, 250), st.floats(2, 200))
def test_density_and_size_maps_encode_one_head(x, y, size):
    density, log_size = build_density_and_size_maps(
        np.array([[x, y]]), np.array([size]), (50, 50), 8
    )
    assert density.sum() == pytest.approx(1, abs=1e-5)
    assert np.allclose(np.array(ndimage.center_of_mass(density)) * 8 + 4, (y, x), atol=0.3)
    assert np.exp(log_size.flat[density.argmax()]) == pytest.approx(size, rel=1e-4)


def test_boxes_align_with_the_augmented_frame(detection_builder):
    crops = detection_builder.crop_sampler.sample_crops(np.random.default_rng(0))
    frames, _ = detection_builder.sample_batch(np.random.default_rng(0)).images
    intensities = []
    for frame, crop in zip(frames[..., 0], crops, strict=True):
        boxes = crop.extract_box_labels().boxes
        centers = compute_box_centers(boxes[compute_box_sizes(boxes).min(axis=1) > 6])
        intensities += [frame[y, x] / frame.median() for x, y in centers.astype(int)]
    assert len(intensities) > 50 and np.quantile(intensities, 0.95) < 0.7


def test_about_40_percent_of_frame_pairs_are_static(detection_builder):
    _, motion_images = detection_builder.sample_batch(np.random.default_rng(0)).images
    assert 30 < (motion_images.flatten(1).amax(dim=1) == 0).sum() < 60

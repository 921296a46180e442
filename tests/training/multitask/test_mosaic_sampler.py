import numpy as np
import pytest
from PIL import Image, ImageDraw

from headcount.datasets import Sample
from headcount.learn.data.mosaic.sampler import MosaicSampler
from headcount.learn.models.factory import create_model_card
from headcount.learn.recipe import load_recipe
from test_support.training import make_training_data

RED, BLUE = (255, 0, 0), (0, 0, 255)
HEAD_BOXES = np.array([[20, 20, 40, 40], [90, 30, 120, 60], [40, 80, 56, 96]], float)
IGNORE_BOX = np.array([100, 80, 150, 115], float)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Red discs for heads, and a blue ignore region, on green."""
    image = Image.new("RGB", (160, 120), (0, 255, 0))
    for box in HEAD_BOXES:
        ImageDraw.Draw(image).ellipse([*box[:2], *box[2:] - 1], fill=RED)
    ImageDraw.Draw(image).rectangle([*IGNORE_BOX[:2], *IGNORE_BOX[2:] - 1], fill=BLUE)
    image.save(path := tmp_path_factory.mktemp("mosaic") / "discs.png")
    return Sample.from_boxes(path, HEAD_BOXES, ignore_boxes=IGNORE_BOX[None])


def sample_batch(sample, seed=0, **crop_settings):
    recipe = load_recipe("multitask")
    settings = {"size": 160, "batch_size": 24, "downscale_probability": 0} | crop_settings
    sampler = MosaicSampler(
        make_training_data(sample),
        recipe.crops.with_updates(settings),
        create_model_card(recipe.network),
    )
    batch = sampler.sample_batch(np.random.default_rng(seed))
    return {name: tensor.numpy() for name, tensor in batch.items()}


def get_heads(batch, crop_index):
    return batch["heads"][crop_index, 1 : batch["head_indices"][crop_index].max() + 1]


@pytest.mark.parametrize("rotation_probability", [0, 1])
def test_every_label_lands_on_its_head(sample, rotation_probability):
    batch = sample_batch(sample, rotation_probability=rotation_probability)
    colors = [
        image[int(y), int(x)]
        for index, image in enumerate(batch["images"])
        for x, y, *_ in get_heads(batch, index)
    ]
    assert len(colors) > 30
    assert (np.argmax(colors, axis=1) == 0).all()


def test_a_crop_without_augmentation_keeps_the_boxes_and_pixels_aligned(sample):
    batch = sample_batch(sample, augment=False, rotate_90=True, batch_size=8)
    for index, image in enumerate(batch["images"]):
        heads = get_heads(batch, index)
        assert np.allclose(heads[:, 2:4], HEAD_BOXES[:, 2:] - HEAD_BOXES[:, :2])
        rows, columns = np.nonzero((image[..., 0] > 127) & (image[..., 1] < 100))
        areas = heads[:, 2] * heads[:, 3]
        centroid = np.average(heads[:, :2], axis=0, weights=areas)
        assert np.allclose((columns.mean() + 0.5, rows.mean() + 0.5), centroid, atol=1)


def test_the_density_sums_to_the_head_count(sample):
    batch = sample_batch(sample)
    head_counts = batch["head_indices"].max(axis=(1, 2))
    assert np.allclose(batch["density"].sum(axis=(1, 2)), head_counts, atol=1e-3)


def test_an_ignore_region_has_no_loss_weight(sample):
    batch = sample_batch(sample, augment=False)
    is_blue = (batch["images"][:, 2::4, 2::4] == BLUE).all(axis=3)
    assert is_blue.any() and (batch["loss_weights"][is_blue] == 0).all()


def test_a_batch_depends_only_on_its_seed(sample):
    first_batch, other_batch, repeated_batch = (sample_batch(sample, seed) for seed in (1, 2, 1))
    assert all(np.array_equal(first_batch[name], repeated_batch[name]) for name in first_batch)
    assert not np.array_equal(first_batch["images"], other_batch["images"])

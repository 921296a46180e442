import numpy as np
import pytest
from PIL import Image

from headcount.datasets import Sample
from headcount.errors import DatasetError
from headcount.learn.data.collate import PointBatchBuilder
from headcount.learn.data.crop_sampler import CropSampler
from headcount.learn.models.factory import create_model_card
from headcount.learn.recipe import CropRecipe, NetworkRecipe, Recipe
from test_support.training import make_training_data


def sample_labeled_crops(sample, density=True, **crop_settings):
    crops = CropRecipe(size=64, batch_size=300, **crop_settings)
    recipe = Recipe(network=NetworkRecipe(density=density), crops=crops)
    card = create_model_card(recipe.network)
    sampler = PointBatchBuilder(make_training_data(sample), recipe, card).crop_sampler
    return [crop for crop in sampler.sample_crops(np.random.default_rng(0)) if len(crop.points)]


def sample_whole_images(*samples, rotate_90=False):
    recipe = CropRecipe(size=0, batch_size=60, augment=False, rotate_90=rotate_90)
    sampler = CropSampler(make_training_data(*samples), recipe, lambda *_: 1)
    return sampler.sample_crops(np.random.default_rng(0))


@pytest.mark.parametrize(("density", "expected_scale"), [(True, 1.31), (False, 1)])
def test_small_heads_are_upscaled_only_for_a_multiscale_decoder(
    blob_sample, density, expected_scale
):
    sizes = [crop.object_sizes[0] for crop in sample_labeled_crops(blob_sample, density)]
    assert np.median(sizes) == pytest.approx(12 * expected_scale, rel=0.1)


def test_head_centered_crop_contains_the_head_at_its_own_scale(blob_sample):
    boxes = [[20, 20, 26, 26], [150, 150, 190, 190], [150, 100, 190, 140]]
    sample = Sample.from_boxes(blob_sample.image_path, boxes)
    visible_sizes = [
        crop.object_sizes[((crop.points >= 0) & (crop.points <= 64)).all(axis=1)]
        for crop in sample_labeled_crops(sample, head_centered_probability=1)
    ]
    assert np.mean([len(sizes) > 0 for sizes in visible_sizes]) > 0.97
    sizes = np.concatenate(visible_sizes)
    assert np.median(sizes[sizes < 16]) == pytest.approx(6 * 1.7, rel=0.15)


def test_tiny_head_augmentation_downscales_crowds(blob_sample):
    points = np.random.default_rng(0).uniform(0, 200, (300, 2))
    crowd = Sample.from_boxes(blob_sample.image_path, np.c_[points - 6, points + 6])
    crops = sample_labeled_crops(crowd, tiny_head_probability=1)
    assert crops and all(1.4 < crop.object_sizes[0] < 4.1 for crop in crops)


def test_tiny_head_augmentation_skips_sparse_images(blob_sample):
    crops = sample_labeled_crops(blob_sample, tiny_head_probability=1)
    assert np.median([crop.object_sizes[0] for crop in crops]) > 12


@pytest.mark.parametrize(("head_size", "min_ratio", "max_ratio"), [(40, 0, 0.5), (3, 0.9, 1.1)])
def test_downscale_augmentation_is_limited_by_head_size(tmp_path, head_size, min_ratio, max_ratio):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    Image.fromarray(noise).save(tmp_path / "a.png")
    sample = Sample.from_boxes(tmp_path / "a.png", [(80, 80, 80 + head_size, 80 + head_size)])

    def measure_sharpness(probability):
        crops = sample_labeled_crops(sample, downscale_probability=probability)
        return np.mean([np.diff(crop.image.astype(float), axis=0).std() for crop in crops])

    assert min_ratio < measure_sharpness(1) / measure_sharpness(0) < max_ratio


def test_labels_follow_all_eight_orientations(tmp_path):
    image = Image.new("RGB", (60, 40), "gray")
    image.paste((0, 0, 0), (10, 4, 20, 10))
    image.save(tmp_path / "a.png")
    sample = Sample.from_boxes(tmp_path / "a.png", [(10, 4, 20, 10)])
    crops = sample_whole_images(sample, rotate_90=True)
    assert len({crop.boxes.tobytes() for crop in crops}) == 8
    for crop in crops:
        y, x = np.nonzero(crop.image.max(axis=2) == 0)
        assert crop.boxes.tolist() == [[x.min(), y.min(), x.max() + 1, y.max() + 1]]
        assert crop.points.tolist() == [[x.mean() + 0.5, y.mean() + 0.5]]


@pytest.fixture
def truncated_sample(tmp_path, blob_sample):
    (tmp_path / "truncated.png").write_bytes(blob_sample.image_path.read_bytes()[:200])
    return Sample.from_boxes(tmp_path / "truncated.png", [])


def test_corrupt_image_is_logged_and_replaced(blob_sample, truncated_sample, caplog):
    crops = sample_whole_images(*[blob_sample] * 9, truncated_sample)
    assert [len(crop.points) for crop in crops] == [len(blob_sample.points)] * 60
    assert "truncated.png" in caplog.text


def test_sampling_fails_if_no_image_is_readable(truncated_sample):
    with pytest.raises(DatasetError, match="10 consecutive training images cannot be read"):
        sample_whole_images(truncated_sample)

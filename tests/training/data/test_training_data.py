import pytest
from PIL import Image

from headcount.errors import DatasetError
from headcount.learn.data.training_data import load_training_data
from headcount.learn.recipe import CropRecipe, Recipe
from test_support.datasets import make_blob_image, write_shanghaitech


@pytest.fixture
def dataset_directory(tmp_path):
    images = [make_blob_image(seed) for seed in range(30)]
    return write_shanghaitech(tmp_path / "blobs", train=images[:24], test=images[24:])


@pytest.fixture
def negatives_directory(tmp_path):
    (tmp_path / "negatives").mkdir()
    Image.new("RGB", (50, 50)).save(tmp_path / "negatives/a.png")
    return tmp_path / "negatives"


def truncate_first_and_last_image(dataset_directory, end_offset):
    for image_id in (1, 24):
        path = dataset_directory / f"train_data/images/IMG_{image_id}.jpg"
        path.write_bytes(path.read_bytes()[:end_offset])


def test_validation_samples_come_from_the_training_split(dataset_directory):
    data = load_training_data([dataset_directory], Recipe())
    (validation,) = data.validation_samples.values()
    assert not set(validation) & set(data.samples)
    assert all("train_data" in sample.image_path.parts for sample in [*validation, *data.samples])


def test_validation_has_labels_if_empty_images_sort_last(tmp_path):
    images = [*map(make_blob_image, range(4)), (Image.new("RGB", (50, 50)), [])]
    data = load_training_data([write_shanghaitech(tmp_path, train=images)], Recipe())
    (validation,) = data.validation_samples.values()
    assert [sample.name for sample in validation] == ["IMG_4", "IMG_5"] and len(data.samples) == 3


def test_small_negative_dataset_gets_a_small_weight(dataset_directory, negatives_directory):
    weights = load_training_data(
        [dataset_directory, negatives_directory], Recipe()
    ).sampling_weights
    assert weights.sum() == pytest.approx(1) and weights[-1] < 0.2


def test_recipe_sets_the_sampling_weight(dataset_directory, negatives_directory):
    recipe = Recipe.model_validate({"datasets": {"negatives": {"sampling_weight": 0.4}}})
    data = load_training_data([dataset_directory, negatives_directory], recipe)
    assert data.sampling_weights[-1] == pytest.approx(0.4)


def test_loading_reports_every_corrupt_header(dataset_directory):
    truncate_first_and_last_image(dataset_directory, 10)
    with pytest.raises(DatasetError, match=r"IMG_1\.jpg.*IMG_24\.jpg"):
        load_training_data([dataset_directory], Recipe())


def test_truncated_images_are_reported_by_preloading_not_loading(dataset_directory):
    truncate_first_and_last_image(dataset_directory, -300)
    data = load_training_data([dataset_directory], Recipe())
    with pytest.raises(DatasetError, match=r"IMG_1\.jpg.*IMG_24\.jpg"):
        data.preload_images()


def test_preloading_stops_at_the_cache_capacity(dataset_directory):
    recipe = Recipe(crops=CropRecipe(cache_gb=5 * 128 * 128 * 3 / 2**30))
    data = load_training_data([dataset_directory], recipe)
    data.samples[6].image_path.unlink()  # reading past the capacity would raise
    data.preload_images()
    assert sum(sample.image_path in data.image_cache for sample in data.samples) == 5


def test_labels_of_larger_copies_are_rejected(tmp_path):
    images = [(image, 2 * points) for image, points in map(make_blob_image, range(5))]
    with pytest.raises(DatasetError, match="labels are outside their image"):
        load_training_data([write_shanghaitech(tmp_path, train=images)], Recipe())

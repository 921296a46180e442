import numpy as np
from PIL import ExifTags, Image

import headcount
from test_support.paths import SAMPLE_IMAGE_PATH


def test_path_pil_image_and_array_give_same_points(sample_image, tmp_path):
    exif, rotated_path = Image.Exif(), tmp_path / "rotated.png"
    exif[ExifTags.Base.Orientation] = 6
    sample_image.transpose(Image.Transpose.ROTATE_90).save(rotated_path, exif=exif)
    expected = headcount.count(str(SAMPLE_IMAGE_PATH)).points
    for source in (SAMPLE_IMAGE_PATH, sample_image, np.asarray(sample_image), rotated_path):
        assert np.array_equal(headcount.count(source).points, expected)

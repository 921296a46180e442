import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, TiffImagePlugin
from PIL.PngImagePlugin import putchunk

from headcount.errors import PhotoError
from headcount.media.file_discovery import find_images
from headcount.media.image.reader import decode_image, read_image, read_image_size
from test_support.rooms import write_video
from test_support.videos import compute_mean_error

# The transpose that converts an upright image to its stored form, by EXIF orientation.
INVERSE_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture(scope="module")
def small_image(sample_image):
    return sample_image.resize((160, 112))


def make_png_header(width, height):
    def encode_chunk(chunk_type, body):
        return (
            struct.pack(">I", len(body))
            + chunk_type
            + body
            + struct.pack(">I", zlib.crc32(chunk_type + body))
        )

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + encode_chunk(b"IHDR", header)
        + encode_chunk(b"IDAT", b"")
        + encode_chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("orientation", INVERSE_TRANSPOSES)
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic", "avif"])
def test_orientation_is_applied(tmp_path, small_image, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"rotated.{suffix}"
    exif[ExifTags.Base.Orientation] = orientation
    options = {} if suffix == "tif" else {"quality": 95}
    small_image.transpose(INVERSE_TRANSPOSES[orientation]).save(
        path, exif=exif.tobytes(), **options
    )
    assert compute_mean_error(read_image(path), small_image) < 6
    assert read_image_size(path) == small_image.size
    with Image.open(path) as pil_image:
        assert np.array_equal(read_image(pil_image), read_image(path))
        assert np.array_equal(
            read_image(pil_image), read_image(path)
        )  # the first call did not modify it


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *((mode, "png") for mode in ("1", "L", "P", "LA", "RGBA")),
        *(("RGB", suffix) for suffix in ("bmp", "tif", "ppm", "webp")),
        ("CMYK", "tif"),
        ("P", "gif"),
    ],
)
def test_modes_and_formats_are_converted_to_rgb(tmp_path, small_image, mode, suffix):
    image = small_image.convert(mode)
    image.save(tmp_path / f"a.{suffix}", lossless=True)
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), image.convert("RGB"))


def test_malformed_exif_tags_are_ignored(tmp_path, small_image):
    orientation = struct.pack("<HHIHH", ExifTags.Base.Orientation, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", ExifTags.Base.XResolution, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + resolution_as_text + bytes(4)
    small_image.transpose(INVERSE_TRANSPOSES[6]).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert compute_mean_error(read_image(tmp_path / "a.jpg"), small_image) < 6
    small_image.save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert np.array_equal(read_image(tmp_path / "a.png"), small_image)


def test_rotated_grayscale_tiff_is_upright_as_a_pil_image(tmp_path, small_image):
    gray = small_image.convert("L")
    gray.transpose(INVERSE_TRANSPOSES[6]).save(
        tmp_path / "a.tif", tiffinfo={ExifTags.Base.Orientation: 6}
    )
    with Image.open(tmp_path / "a.tif") as pil_image:
        assert np.array_equal(read_image(pil_image), gray.convert("RGB"))


def test_cmyk_jpeg_is_converted_to_rgb(tmp_path, small_image):
    small_image.convert("CMYK").save(tmp_path / "a.jpg", quality=98)
    assert compute_mean_error(read_image(tmp_path / "a.jpg"), small_image) < 2


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
@pytest.mark.parametrize("white_level", [4095, 65535])
def test_16_bit_grayscale_matches_the_8_bit_image(tmp_path, small_image, suffix, white_level):
    gray = small_image.convert("L")
    samples = np.rint(np.asarray(gray) * (white_level / 255)).astype(np.uint16)
    Image.fromarray(samples).save(tmp_path / f"a.{suffix}")
    assert np.array_equal(read_image(tmp_path / f"a.{suffix}"), gray.convert("RGB"))


def test_arrays_of_any_dtype_and_layout_are_converted(small_image):
    rgb = np.asarray(small_image)
    for array in (
        rgb,
        rgb / 255,
        rgb.astype("f4"),
        rgb.astype(int),
        np.array(small_image.convert("RGBA")),
    ):
        assert np.array_equal(read_image(array), rgb)
    assert np.array_equal(read_image(rgb[:, ::-1, 0]), rgb[:, ::-1, [0, 0, 0]])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((3, 40, 50)), "shape"),
        (np.zeros((0, 5, 3)), "no pixels"),
        (np.full((5, 5), np.nan), "pixel values"),
        (np.full((5, 5), -2.0), "pixel values"),
        (b"bytes", "a path, a PIL image or an array"),
        ("nowhere.jpg", "nowhere.jpg: No such file"),
    ],
)
def test_invalid_source_raises_photo_error(source, cause):
    with pytest.raises(PhotoError, match=cause):
        read_image(source)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (make_png_header(20_000, 20_000), "limit of 300 megapixels"),
        (make_png_header(90_000, 90_000), "limit of 300 megapixels"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_invalid_file_error_names_the_file_and_cause(tmp_path, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(PhotoError, match=f"bad.jpg: .*{cause}"):
        read_image(tmp_path / "bad.jpg")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp", "heic", "avif"])
def test_truncated_file_raises_photo_error(tmp_path, small_image, suffix):
    path = tmp_path / f"truncated.{suffix}"
    small_image.save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(PhotoError, match=r"truncated\.\w+: damaged"):
        read_image(path)


def test_image_of_several_strips_is_read_completely(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (2500, 2000), np.uint8)
    Image.fromarray(image).save(tmp_path / "large.bmp")
    assert np.array_equal(read_image(tmp_path / "large.bmp")[..., 1], image)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
@pytest.mark.parametrize("white_level", [1023, 4095, 16383, 65535])
def test_16_bit_color_matches_the_8_bit_image(tmp_path, small_image, suffix, white_level):
    path = tmp_path / f"a.{suffix}"
    samples = np.rint(np.asarray(small_image) * (white_level / 255)).astype(np.uint16)
    samples[5, 5] = 65535
    cv2.imwrite(str(path), samples[..., ::-1])
    assert compute_mean_error(read_image(path), small_image) < 0.1
    with Image.open(path) as pil_image:
        assert np.array_equal(read_image(pil_image), read_image(path))


def encode_16_bit_tiff(samples, orientation=1, is_planar=False):
    """Return an uncompressed RGB TIFF, which neither Pillow nor OpenCV writes with these tags."""
    height, width, _ = samples.shape
    data = (np.moveaxis(samples, 2, 0) if is_planar else samples).astype("<u2").tobytes()
    strip_count = 3 if is_planar else 1
    strip_bytes = len(data) // strip_count
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update({256: width, 257: height, 258: (16,) * 3, 262: 2, 274: orientation, 277: 3})
    tags.update({278: height, 279: (strip_bytes,) * strip_count, 284: 2 if is_planar else 1})
    # `tobytes` shifts the strip offsets to the end of the directory.
    tags[273] = tuple(range(0, len(data), strip_bytes))
    return b"II*\0\x08\0\0\0" + tags.tobytes(8) + data


def test_10_bit_color_tiff_is_upright(small_image):
    content = encode_16_bit_tiff(np.rot90(small_image).astype(np.uint16) * 4, orientation=6)
    assert compute_mean_error(decode_image(content, "a.tif"), small_image) < 1


def test_planar_10_bit_color_tiff_is_rejected(small_image):
    content = encode_16_bit_tiff(np.asarray(small_image, np.uint16) * 4, is_planar=True)
    with pytest.raises(PhotoError, match="interleaved"):
        decode_image(content, "a.tif")


def test_10_bit_color_png_is_upright(tmp_path, small_image):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    samples = np.asarray(small_image.transpose(INVERSE_TRANSPOSES[6])).astype(np.uint16) * 4
    content = cv2.imencode(".png", samples[..., ::-1])[1].tobytes()
    with (tmp_path / "a.png").open("wb") as file:
        file.write(content[:33])  # up to the end of IHDR
        putchunk(file, b"eXIf", exif.tobytes()[6:])
        file.write(content[33:])
    assert compute_mean_error(read_image(tmp_path / "a.png"), small_image) < 1


@pytest.mark.parametrize("defect", [np.s_[9, 9], np.s_[9:12, 9:12], np.s_[:50, 9]], ids=str)
def test_hot_pixels_do_not_darken_a_10_bit_image(tmp_path, small_image, defect):
    expected = np.array(small_image.convert("L").convert("RGB"))
    samples = np.rint(expected[..., 0] * (1023 / 255)).astype(np.uint16)
    samples[defect], expected[defect] = 65535, 255
    Image.fromarray(samples).save(tmp_path / "a.tif")
    assert np.array_equal(read_image(tmp_path / "a.tif"), expected)


def test_small_bright_object_determines_the_white_level():
    samples = np.full((200, 200), 257, np.uint16)
    samples[50:56, 50:56] = 65535
    assert np.unique(read_image(samples)).tolist() == [1, 255]


@pytest.mark.parametrize("name", ["clip.mp4", "clip.MOV", "clip.mkv"])
def test_video_file_error_recommends_watch(tmp_path, name):
    path = write_video(tmp_path / name, [np.zeros((16, 16, 3), np.uint8)])
    with pytest.raises(PhotoError, match=r"got a video.*headcount watch"):
        read_image(path)


def test_mpo_file_is_found_and_read_as_its_first_image(tmp_path, small_image):
    path = tmp_path / "a.MPO"
    small_image.save(
        path, "MPO", save_all=True, append_images=[small_image.rotate(180)], quality=95
    )
    assert find_images(tmp_path) == [path]
    assert compute_mean_error(read_image(path), small_image) < 6

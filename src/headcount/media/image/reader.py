"""Decoding of image files, PIL images and arrays to upright 8-bit RGB."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError
from pillow_heif import register_heif_opener

from headcount.core.array_types import ImageArray
from headcount.errors import PhotoError
from headcount.media.file_discovery import VIDEO_SUFFIXES
from headcount.media.image.bit_depth import convert_to_8_bits, estimate_white_level

ImageSource = str | os.PathLike[str] | Image.Image | NDArray[np.generic]

MAX_PIXELS = 300_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
_TIFF_SUFFIXES = (".tif", ".tiff")
_ANIMATION_FORMATS = ("GIF", "PNG", "WEBP")
_HIGH_BIT_DEPTH_MODES = ("I", "F")  # Pillow's conversion to RGB would clip these at 255
_STRIP_PIXELS = 1 << 22
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)

register_heif_opener(thumbnails=False)
# Pillow's limit is process-wide, and its default is too low for a stadium panorama.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(
    source: ImageSource, white_level: int | None = None, max_pixels: int = MAX_PIXELS
) -> ImageArray:
    """Return the upright RGB pixels of a file, a PIL image or an array.

    `white_level` comes from the model card, and applies to grayscale images of more than 8 bits.
    """
    if isinstance(source, np.ndarray):
        return _convert_array(source, white_level, max_pixels)
    if isinstance(source, Image.Image):
        check_image_size(*source.size, max_pixels)
        file_name = getattr(source, "filename", "")
        is_unloaded = file_name and getattr(source, "tile", None) and not source.tell()
        # Pillow corrupts a rotated TIFF that it memory-maps, and truncates 16-bit color.
        if is_unloaded and (source.format == "TIFF" or _has_16_bit_color(source)):
            return read_image(file_name, white_level, max_pixels)
        with _translate_errors(file_name or "the image"):
            return _convert_to_rgb(_apply_orientation(source), white_level)
    if not isinstance(source, str | os.PathLike):
        raise PhotoError(
            f"an image must be a path, a PIL image or an array, got {type(source).__name__}"
        )
    with _translate_errors(Path(source)), open(source, "rb") as file:
        return _decode_file(file, white_level, max_pixels)


def decode_image(content: bytes, name: str, white_level: int | None = None) -> ImageArray:
    """Decode the bytes of an image file. `name` identifies it in error messages."""
    with _translate_errors(name):
        return _decode_file(io.BufferedReader(io.BytesIO(content)), white_level, MAX_PIXELS)


def read_image_size(path: Path) -> tuple[int, int]:
    """Return the upright (width, height) from the header."""
    with _open_path(path) as image:
        if image.format == "PNG" and not _has_png_metadata(path):
            return image.size  # Pillow would decode the whole image to look for trailing EXIF
        if _get_orientation(image) in _AXIS_SWAPPING_ORIENTATIONS:
            return image.height, image.width
        return image.size


def read_image_area(path: Path) -> int:
    """Return the pixel count. Unlike `read_image_size`, this never decodes a PNG for its EXIF."""
    with _open_path(path) as image:
        return image.width * image.height


def is_animation(path: Path) -> bool:
    """Return whether `path` holds timed frames. An MPO's or TIFF's further images do not count."""
    with suppress(PhotoError), _open_path(path) as image:
        return image.format in _ANIMATION_FORMATS and getattr(image, "is_animated", False)
    return False


def read_pages(path: Path) -> Iterator[ImageSource]:
    """Yield each page of a TIFF stack, undecoded, or else `path`."""
    if path.suffix.lower() not in _TIFF_SUFFIXES:
        yield path
        return
    with _open_path(path) as image:
        yield from ImageSequence.Iterator(image) if getattr(image, "is_animated", False) else [path]


def read_white_level(path: Path) -> int | None:
    """Estimate the white level of a grayscale image of more than 8 bits; else return None."""
    with _open_path(path) as image:
        if image.mode.startswith(_HIGH_BIT_DEPTH_MODES):
            return estimate_white_level(np.asarray(image))
        return None


def check_image_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise PhotoError(f"{width}x{height} is over the limit of {max_pixels // 10**6} megapixels")
    if width * height == 0:
        raise PhotoError(f"the image has no pixels: its size is {width}x{height}")


def _has_png_metadata(path: Path) -> bool:
    """Return whether the file has a chunk type that can hold an orientation."""
    with path.open("rb") as file:
        file.seek(8)  # past the signature
        while len(header := file.read(8)) == 8:
            length, chunk_type = struct.unpack(">I4s", header)
            if chunk_type in (b"eXIf", b"iTXt", b"zTXt", b"tEXt"):
                return True
            file.seek(length + 4, os.SEEK_CUR)  # the data and the CRC
    return False


def _decode_file(file: io.BufferedReader, white_level: int | None, max_pixels: int) -> ImageArray:
    with _open_file(file, max_pixels) as image:
        has_16_bit_color = _has_16_bit_color(image)
        is_planar = getattr(image, "tag_v2", {}).get(ExifTags.Base.PlanarConfiguration) == 2
        upright_image = _apply_orientation(image)
        transpose = _TRANSPOSE_BY_ORIENTATION.get(_get_orientation(image))
        if upright_image is not image and not has_16_bit_color:
            image.close()  # frees the stored orientation's pixels, and closes `file`
        rgb = _convert_to_rgb(upright_image, white_level)
    if not has_16_bit_color or not file.seekable() or _uses_16_bit_range(rgb):
        return rgb
    # Pillow keeps only the high byte, which is nearly black for a 10- to 14-bit sensor.
    file.seek(0)
    bgr = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if bgr is None or is_planar:  # OpenCV scrambles a planar 16-bit TIFF
        raise PhotoError("unsupported 16-bit color layout; save it with interleaved channels")
    rgb = convert_to_8_bits(bgr[..., 2::-1], None)
    return rgb if transpose is None else np.array(Image.fromarray(rgb).transpose(transpose))


def _has_16_bit_color(image: Image.Image) -> bool:
    """Return whether `image` is 16-bit RGB. Call before `image.load()`, which clears `tile`."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("TIFF", "PNG", "PPM"):
        return False
    # TIFF and PNG give a raw mode such as "RGB;16B"; PPM gives its maximum value.
    arguments = [str(tile.args) for tile in getattr(image, "tile", ())]
    return any(";16" in text or text.endswith(", 65535)") for text in arguments)


def _uses_16_bit_range(high_bytes: ImageArray) -> bool:
    """Return whether more than 1% of the values exceed 14 bits; fewer may be hot pixels."""
    return bool((high_bytes >= 64).mean() > 0.01)


def _apply_orientation(image: Image.Image) -> Image.Image:
    """Return `image` upright. `ImageOps.exif_transpose` would fail on malformed EXIF tags."""
    image.load()
    transpose = _TRANSPOSE_BY_ORIENTATION.get(_get_orientation(image))
    return image if transpose is None else image.transpose(transpose)


def _get_orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow and OpenCV apply a TIFF's orientation while decoding
        return 1
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):  # image viewers ignore malformed EXIF too
        return 1
    return int(orientation) if orientation in _TRANSPOSE_BY_ORIENTATION else 1


@contextmanager
def _open_path(path: Path) -> Iterator[Image.Image]:
    with _translate_errors(path), path.open("rb") as file, _open_file(file, MAX_PIXELS) as image:
        yield image


@contextmanager
def _open_file(file: io.BufferedReader, max_pixels: int) -> Iterator[Image.Image]:
    if not file.peek(1):
        raise PhotoError("the file is empty")
    with Image.open(file, formats=_FORMATS) as image:
        check_image_size(*image.size, max_pixels)
        yield image


@contextmanager
def _translate_errors(name: str | Path) -> Iterator[None]:
    """Convert every decoder exception to a `PhotoError` that starts with `name`."""
    try:
        yield
    except UnidentifiedImageError:
        suffix = Path(name).suffix.lower()
        cause = f"damaged, or not an image in one of {', '.join(_FORMATS)}"
        if suffix in VIDEO_SUFFIXES:
            cause = (
                "expected an image, got a video; count its people with `headcount watch`, "
                "or a pan with `headcount count --merge`"
            )
        elif suffix in _TIFF_SUFFIXES:
            cause += "; a TIFF must have integer RGB channels, or one gray channel"
        raise PhotoError(f"{name}: {cause}") from None
    except Image.DecompressionBombError:
        raise PhotoError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except PhotoError as error:
        raise PhotoError(f"{name}: {error}") from None
    except MemoryError as error:
        raise PhotoError(f"{name}: not enough memory to decode the image") from error
    except Exception as error:  # decoders report corrupt data with many exception types
        cause = getattr(error, "strerror", None) or f"damaged image: {str(error).strip()}"
        raise PhotoError(f"{name}: {cause}") from error


def _convert_to_rgb(image: Image.Image, white_level: int | None) -> ImageArray:
    if image.mode.startswith(_HIGH_BIT_DEPTH_MODES):
        return _convert_array(np.asarray(image), white_level, MAX_PIXELS)
    width, height = image.size
    rgb = np.empty((height, width, 3), np.uint8)
    # Converting in strips avoids two more full copies of a large image.
    strip_height = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, strip_height):
        bottom = min(top + strip_height, height)
        strip = image if strip_height >= height else image.crop((0, top, width, bottom))
        if strip.mode == "P":  # direct conversion warns if the palette has transparency
            strip = strip.convert("RGBA")
        rgb[top:bottom] = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return rgb


def _convert_array(
    array: NDArray[np.generic], white_level: int | None, max_pixels: int
) -> ImageArray:
    channels = array[..., None] if array.ndim == 2 else array
    if channels.ndim != 3 or channels.shape[2] not in (1, 3, 4) or array.dtype.kind not in "buif":
        raise PhotoError(
            f"an image array must be numeric with shape (H, W, 3), (H, W, 4) or (H, W), "
            f"got {array.dtype} {array.shape}"
        )
    height, width, channel_count = channels.shape
    check_image_size(width, height, max_pixels)
    channels = channels[..., :3]
    if channels.dtype != np.uint8:
        channels = convert_to_8_bits(channels, white_level if channel_count == 1 else None)
    return np.ascontiguousarray(np.broadcast_to(channels, (height, width, 3)), np.uint8)

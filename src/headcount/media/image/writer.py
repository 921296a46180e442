"""Encoding of output images, with a signature that distinguishes them from the user's files."""

import io
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import putchunk

from headcount.core.filesystem import write_atomically

JPEG_MAX_SIDE = 65_500
_SIGNATURE = b"Drawn by headcount"
_HEADER_BYTES = 128  # the signature is within this prefix in both formats
_PNG_COMMENT_OFFSET = 33  # after the IHDR chunk
_JPEG_COMMENT_OFFSET = 20  # after the JFIF segment
_JPEG_COMMENT_MARKER = b"\xff\xfe"


def save_image(image: NDArray[np.uint8], path: Path) -> None:
    """Write an RGB or grayscale image as PNG or JPEG, without the source image's metadata."""
    buffer, is_png = io.BytesIO(), path.suffix == ".png"
    if is_png:
        Image.fromarray(image).save(buffer, "PNG", compress_level=1)
    else:
        Image.fromarray(image).save(buffer, "JPEG", quality=90, subsampling=0)
    with write_atomically(path, overwrite=is_unedited_image(path)) as temporary_path:
        temporary_path.write_bytes(_insert_signature(buffer.getvalue(), is_png))


def encode_jpeg(image: NDArray[np.uint8]) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def is_generated_image(path: Path) -> bool:
    """Return whether `save_image` wrote `path`, which may have been edited since."""
    try:
        with path.open("rb") as file:
            return _SIGNATURE in file.read(_HEADER_BYTES)
    except OSError:
        return False


def is_unedited_image(path: Path) -> bool:
    """Return whether `path` is byte for byte a file that `save_image` wrote."""
    if not (path.is_file() and is_generated_image(path)):
        return False
    content = path.read_bytes()
    is_png = content.startswith(b"\x89PNG")
    offset = _PNG_COMMENT_OFFSET if is_png else _JPEG_COMMENT_OFFSET
    unsigned_content = content[:offset] + content[offset + len(_encode_comment(0, is_png)) :]
    return _insert_signature(unsigned_content, is_png) == content


def _insert_signature(content: bytes, is_png: bool) -> bytes:
    """Image editors preserve comments, so the signature includes a checksum of `content`."""
    offset = _PNG_COMMENT_OFFSET if is_png else _JPEG_COMMENT_OFFSET
    return content[:offset] + _encode_comment(zlib.crc32(content), is_png) + content[offset:]


def _encode_comment(checksum: int, is_png: bool) -> bytes:
    comment = b"%s %08x" % (_SIGNATURE, checksum)
    if not is_png:
        return _JPEG_COMMENT_MARKER + (len(comment) + 2).to_bytes(2) + comment
    chunk = io.BytesIO()
    putchunk(chunk, b"tEXt", b"Comment\0" + comment)
    return chunk.getvalue()

"""A bounded in-memory cache of decoded training images."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from headcount.core.array_types import ImageArray
from headcount.errors import PhotoError
from headcount.inference.preprocessing import resize_image
from headcount.media.image.reader import read_image, read_white_level
from headcount.model_card import ResizeConfig


class CachedImage(NamedTuple):
    image: ImageArray
    original_size: tuple[int, int]  # width and height before downscaling


def compute_shared_white_level(paths: Iterable[Path]) -> int | None:
    """Return the third quartile of the high-bit-depth images' white levels, to skip hot pixels."""
    white_levels = []
    for path in paths:
        with suppress(PhotoError):  # reported when the image's size is read
            white_levels.append(read_white_level(path) or 0)
    white_levels = sorted(level for level in white_levels if level > 1)
    return white_levels[(3 * len(white_levels) - 1) // 4] if white_levels else None


class ImageCache:
    """Stores images until it is full, and never evicts. `resize_config` only downscales."""

    def __init__(
        self,
        capacity_gb: float,
        resize_config: ResizeConfig | None = None,
        white_level: int | None = None,
    ) -> None:
        self.resize_config, self.white_level = resize_config, white_level
        self._remaining_bytes = capacity_gb * 2**30
        self._entries: dict[Path, CachedImage] = {}

    def __contains__(self, path: Path) -> bool:
        return path in self._entries

    def load(self, path: Path) -> CachedImage:
        if path in self._entries:
            return self._entries[path]
        image = read_image(path, self.white_level)
        height, width = image.shape[:2]
        if self.resize_config and self.resize_config.compute_scale_factor(width, height) < 1:
            image = resize_image(image, self.resize_config)
        return self._store(path, CachedImage(image, (width, height)))

    def downscale(self, path: Path, scale_factor: float) -> None:
        """Cache the image at no more than `scale_factor`, since cropping a large image is slow."""
        image, original_size = self.load(path)
        max_short_side = max(1, round(min(original_size) * scale_factor))
        config = ResizeConfig(short_side_range=(1, max_short_side))
        if self._entries.pop(path, None):
            self._remaining_bytes += image.nbytes
        self._store(path, CachedImage(resize_image(image, config), original_size))

    def _store(self, path: Path, entry: CachedImage) -> CachedImage:
        if entry.image.nbytes <= self._remaining_bytes:
            self._entries[path] = entry
            self._remaining_bytes -= entry.image.nbytes
        return entry

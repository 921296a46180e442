"""Display of results on their image, for notebooks."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from headcount.analytics.zones import Zones
from headcount.core.array_types import get_image_size
from headcount.core.results import People
from headcount.errors import HeadcountError, UsageError
from headcount.media.image.reader import ImageSource, read_image

_MAX_PREVIEW_SIZE = (1600, 1600)


def draw(photo: ImageSource, people: People) -> Image.Image:
    """Return an upright copy of `photo` with the count, and a point or box on each of `people`."""
    from headcount.visualization.annotators import annotate_image  # deferred: SciPy imports slowly

    image = np.array(read_image(photo))
    width, height = get_image_size(image)
    if (width, height) != (people.width, people.height):
        raise UsageError(
            f"photo must be the {people.width}x{people.height} image that people were counted in, "
            f"got {width}x{height}"
        )
    annotate_image(image, f"{len(people):,}", people, Zones(), {})
    return Image.fromarray(image)


@dataclass(frozen=True, eq=False, repr=False)
class PeopleInFile(People):
    """`People` with a notebook preview. It stores the path, not the image, to stay small."""

    _image_path: Path = Path()
    _white_level: int | None = None

    def _repr_jpeg_(self) -> bytes | None:
        try:
            preview = draw(read_image(self._image_path, self._white_level), self)
        except HeadcountError:  # the file was deleted or replaced
            return None
        preview.thumbnail(_MAX_PREVIEW_SIZE)
        preview.save(buffer := io.BytesIO(), "JPEG", quality=90)
        return buffer.getvalue()

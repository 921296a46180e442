"""The description that accompanies uploaded images: their counts, corrections and measurements."""

from typing import Annotated, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from headcount.analytics.corrections import Corrections, apply_corrections
from headcount.analytics.density import GroundPlane
from headcount.analytics.zones import Zone, Zones
from headcount.core.array_types import Points
from headcount.core.results import People
from headcount.errors import UsageError, format_validation_error
from headcount.media.image.reader import MAX_PIXELS, check_image_size

MAX_IMAGE_COUNT = 200
MAX_DESCRIPTION_BYTES = 30_000_000  # about a million points
AREA_ZONE_NAME = "Measured area"

_REMAINDER_ZONE_NAME = "Elsewhere"
_MAX_POLYGON_VERTEX_COUNT = 200

Point = tuple[NonNegativeFloat, NonNegativeFloat]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CountResult(_StrictModel):
    """The model's result, with the fields of `People.as_json`."""

    width: PositiveInt = Field(le=MAX_PIXELS)
    height: PositiveInt = Field(le=MAX_PIXELS)
    points: list[Point]
    scores: list[Annotated[float, Field(ge=0, le=1)]]
    count_range: tuple[NonNegativeInt, NonNegativeInt] | None = None
    warning: str | None = None

    @model_validator(mode="after")
    def _validate_points(self) -> Self:
        check_image_size(self.width, self.height, MAX_PIXELS)
        if len(self.scores) != len(self.points):
            raise ValueError(f"expected {len(self.points)} scores, got {len(self.scores)}")
        for x, y in self.points:
            if x > self.width or y > self.height:
                raise ValueError(f"point {[x, y]} is outside {self.width}x{self.height} pixels")
        return self

    def to_people(self) -> People:
        points, scores = np.reshape(self.points, (-1, 2)), np.array(self.scores)
        return People(
            points, scores, self.width, self.height, self.count_range, warning=self.warning
        )


class MeasuredArea(_StrictModel):
    """A known ground area. `polygon` is in pixels; None is the whole image."""

    area_m2: PositiveFloat
    polygon: list[Point] | None = Field(None, min_length=3, max_length=_MAX_POLYGON_VERTEX_COUNT)


class MosaicDescription(_StrictModel):
    """How a mosaic was made. The dictionaries are keyed by the name of an input or view."""

    seams: list[Annotated[list[tuple[float, float]], Field(min_length=1)]]
    is_planar: bool
    view_counts: dict[str, NonNegativeInt]
    view_corrections: dict[str, Corrections]
    excluded: dict[str, str]  # the cause
    input_hashes: dict[str, Sha256]


class EditedImage(_StrictModel):
    """A counted photo or mosaic, with the user's edits."""

    name: str = Field(min_length=1, max_length=255)
    model_sha256: Sha256
    people: CountResult
    corrections: Corrections = Corrections()
    area: MeasuredArea | None = None
    ground: GroundPlane | None = None
    mosaic: MosaicDescription | None = None

    @field_validator("name")
    @classmethod
    def _validate_name(cls, name: str) -> str:
        if name in (".", "..") or any(character in "/\\" or character < " " for character in name):
            raise ValueError(f"expected a file name without a directory, got {name!r}")
        return name

    @model_validator(mode="after")
    def _validate_ground(self) -> Self:
        if self.ground and self.mosaic and not self.mosaic.is_planar:
            raise UsageError(
                "this mosaic is too wide to be a perspective view, so ground points do not apply; "
                "enter its area, or measure one photo"
            )
        return self

    def compute_corrected_people(self) -> People:
        return apply_corrections(self.people.to_people(), self.corrections, self.create_zones())

    def get_seams(self) -> list[Points]:
        return [np.array(seam) for seam in self.mosaic.seams] if self.mosaic else []

    def create_zones(self) -> Zones | None:
        """Return `area` as a zone. A second zone keeps the people outside it in the total."""
        if self.area is None:
            return None
        width, height = self.people.width, self.people.height
        whole_image = ((0, 0), (width, 0), (width, height), (0, height))
        polygon = tuple(self.area.polygon or whole_image)
        zones = [Zone(name=AREA_ZONE_NAME, polygon=polygon, area_m2=self.area.area_m2)]
        if self.area.polygon:
            zones.append(Zone(name=_REMAINDER_ZONE_NAME, polygon=whole_image))
        try:
            return Zones(size=(width, height), zones=tuple(zones))
        except ValidationError as error:
            raise UsageError(format_validation_error(error)) from None


class _Description(_StrictModel):
    images: list[EditedImage] = Field(max_length=MAX_IMAGE_COUNT)


def parse_description(content: bytes) -> list[EditedImage]:
    if len(content) > MAX_DESCRIPTION_BYTES:
        raise UsageError(
            f"the description has {len(content):,} bytes, over the limit of "
            f"{MAX_DESCRIPTION_BYTES:,}; send fewer photos at a time"
        )
    try:
        return _Description.model_validate_json(content).images
    except ValidationError as error:
        # A position in the document means nothing to a user who placed the ground points badly.
        details = error.errors()
        if all("ground" in detail["loc"] and detail["type"] == "value_error" for detail in details):
            raise UsageError(str(details[0]["ctx"]["error"])) from None
        raise UsageError(f"description: {format_validation_error(error)[:1000]}") from None

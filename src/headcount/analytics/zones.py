"""Zones, ignore masks and lines: which parts of an image are counted, and under which names."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from headcount.core.array_types import BoolArray, Points
from headcount.core.filesystem import read_toml
from headcount.errors import ZonesError, format_validation_error

_EDGE_TOLERANCE = 1e-6  # normalized; rounding must not leave a gap between adjacent polygons
_MAX_OVERHANG = 0.1  # normalized distance by which a vertex may lie outside the image


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Mask(_StrictModel):
    name: str = ""
    polygon: tuple[tuple[float, float], ...] = Field(min_length=3, max_length=1000)


class Zone(Mask):
    name: str = Field(min_length=1)
    capacity: PositiveInt | None = None  # the service reports when it is reached
    area_m2: PositiveFloat | None = None


class Line(_StrictModel):
    """A counting line. "In" is toward the right of its direction on screen."""

    name: str = Field(min_length=1)
    points: tuple[tuple[float, float], ...] = Field(min_length=2, max_length=100)


class Zones(_StrictModel):
    """Shapes, in pixels of an image of `size`, or without `size` in normalized coordinates.

    A head is counted unless it is in an `ignore` mask. If there are `zones`, it must also be in
    one, and it belongs to the first that contains it. `lines` restrict nothing.
    """

    size: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    zones: tuple[Zone, ...] = ()
    ignore: tuple[Mask, ...] = ()
    lines: tuple[Line, ...] = ()

    @model_validator(mode="after")
    def _validate_shapes(self) -> Self:
        for kind, shapes in (("zones", self.zones), ("lines", self.lines)):
            for name, name_count in Counter(shape.name for shape in shapes).items():
                if name_count > 1:
                    raise ValueError(f"two {kind} are named {name!r}; names must be unique")
        for mask in (*self.zones, *self.ignore):
            vertices = self.normalize_polygon(mask)
            label = repr(mask.name) if mask.name else "an ignore mask"
            self._validate_coordinates(label, mask.polygon)
            if _is_self_intersecting(vertices) or not cv2.contourArea(vertices.astype(np.float32)):
                raise ValueError(
                    f"{label} crosses itself or has no area; list its vertices in order around it"
                )
        for line in self.lines:
            self._validate_coordinates(f"line {line.name!r}", line.points)
            if len(set(line.points)) < 2:
                raise ValueError(f"line {line.name!r} must have at least two distinct points")
        return self

    def _validate_coordinates(self, label: str, vertices: tuple[tuple[float, float], ...]) -> None:
        is_outside = (abs(np.divide(vertices, self.size) - 0.5) > 0.5 + _MAX_OVERHANG).any(axis=1)
        if is_outside.any():
            raise ValueError(
                f"{label} has the vertex {list(vertices[is_outside.argmax()])} outside the "
                "image; for vertices in pixels, put the image's `size = [width, height]` at "
                "the top of the file"
            )
        if self.size != (1, 1) and np.max(vertices) <= 1:
            raise ValueError(
                f"{label} is in fractions, but with size = {list(self.size)} vertices must "
                "be in pixels"
            )

    def normalize_line(self, line: Line) -> Points:
        """Return the points as fractions of the image's width and height."""
        return np.divide(line.points, self.size)

    def normalize_polygon(self, mask: Mask) -> Points:
        """Return the vertices as fractions of the image's width and height."""
        return np.divide(mask.polygon, self.size)

    def compute_count_mask(self, normalized_points: Points) -> BoolArray:
        """Return which points are counted."""
        is_counted = ~self.compute_ignore_mask(normalized_points)
        if self.zones:
            is_counted &= self.find_zone_indices(normalized_points) >= 0
        return is_counted

    def compute_ignore_mask(self, normalized_points: Points) -> BoolArray:
        return self._find_polygon_index(normalized_points, self.ignore) >= 0

    def find_zone_indices(self, normalized_points: Points) -> NDArray[np.int64]:
        """Return the index of each point's zone, or -1."""
        return self._find_polygon_index(normalized_points, self.zones)

    def count_per_zone(self, normalized_points: Points) -> dict[str, int]:
        indices = self.find_zone_indices(normalized_points)
        return {zone.name: int((indices == index).sum()) for index, zone in enumerate(self.zones)}

    def compute_densities(self, zone_counts: Mapping[str, int]) -> dict[str, float]:
        """Return the people per m² of each zone that has an `area_m2`."""
        return {
            zone.name: zone_counts[zone.name] / zone.area_m2 for zone in self.zones if zone.area_m2
        }

    def _find_polygon_index(self, points: Points, masks: tuple[Mask, ...]) -> NDArray[np.int64]:
        """Return the index of the first of `masks` that contains each point, or -1."""
        mask_indices = np.full(len(points), -1)
        for mask_index, mask in enumerate(masks):
            contour = self.normalize_polygon(mask).astype(np.float32)
            for point_index in np.flatnonzero(mask_indices < 0):
                signed_distance = cv2.pointPolygonTest(contour, points[point_index].tolist(), True)
                if signed_distance >= -_EDGE_TOLERANCE:
                    mask_indices[point_index] = mask_index
        return mask_indices


def _is_self_intersecting(vertices: Points) -> bool:
    """Two edges cross if the endpoints of each lie on opposite sides of the other."""
    edges, offsets = np.roll(vertices, -1, axis=0) - vertices, vertices - vertices[:, None]
    cross_products = edges[:, None, 0] * offsets[..., 1] - edges[:, None, 1] * offsets[..., 0]
    straddles = cross_products * np.roll(cross_products, -1, axis=1) < -1e-15  # (edge, edge)
    return bool((straddles & straddles.T).any())


ZonesSource = Zones | str | os.PathLike[str] | None


def load_zones(source: ZonesSource) -> Zones:
    """Read a TOML file. With None, the whole image is counted."""
    if source is None or isinstance(source, Zones):
        return source or Zones()
    fields = read_toml(Path(source), lambda cause: ZonesError(f"zones {source}: {cause}"))
    try:
        zones = Zones.model_validate(fields)
    except ValidationError as error:
        raise ZonesError(f"zones {source}: {format_validation_error(error)}") from None
    if not (zones.zones or zones.ignore or zones.lines):
        raise ZonesError(f"zones {source}: the file has no [[zones]], [[lines]] or [[ignore]]")
    return zones

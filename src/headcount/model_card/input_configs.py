"""Card sections that define the network's input. Lengths are in pixels."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from headcount.model_card.base import CardSection

UNLIMITED = 2**30  # a length or count that never applies; JSON has no infinity
PADDING_VALUE = 255  # TopoCount pads with white
FLOW_LEVELS_PER_PIXEL = 8  # 8-bit levels that encode one pixel of optical flow

MotionInput = Literal["difference", "previous", "dis", "raft", "none"]


class ResizeConfig(CardSection):
    """The resize that precedes inference. The defaults leave an image unchanged."""

    short_side_range: tuple[PositiveInt, PositiveInt] = (1, UNLIMITED)
    max_long_side: PositiveInt = UNLIMITED  # takes precedence over `short_side_range`
    area_interpolation_below: PositiveFloat = 0.6  # a scale factor; bilinear from there up

    def compute_scale_factor(self, width: int, height: int) -> float:
        short_side, (min_side, max_side) = min(width, height), self.short_side_range
        target_side = min(max(short_side, min_side), max_side)
        return min(target_side / short_side, self.max_long_side / max(width, height))


class TilingConfig(CardSection):
    """Padding, tiles and output strides. With the defaults, the whole image is one tile."""

    size_multiple: PositiveInt = 1  # input sides are padded to a multiple of this
    padding_value: int = Field(default=PADDING_VALUE, ge=0, le=255)
    likelihood_stride: PositiveInt = 1
    density_stride: PositiveInt = 8  # also of the head size map
    tile_size: PositiveInt = UNLIMITED  # maximum side of a tile, without its margin
    tile_margin: NonNegativeInt = 0  # context added to each side of a tile
    mask_margin_cells: NonNegativeInt = 2  # kept around a mask, for the modes at its edge


class FisheyeConfig(CardSection):
    """How a ceiling fisheye image is recognized and dewarped. Lengths are in circle radii."""

    max_black_level: NonNegativeInt = 32  # of the corners
    min_contrast: PositiveInt = 14  # levels above the corners at which a pixel is lit
    radius_range: tuple[PositiveFloat, PositiveFloat] = (0.42, 0.75)  # in short sides
    max_offset: PositiveFloat = 0.15  # from the image's center
    outline_tolerance: PositiveFloat = 0.02
    min_lit_fraction_inside: PositiveFloat = 0.75
    max_lit_fraction_outside: PositiveFloat = 0.1  # allows for a timestamp
    center_radius: PositiveFloat = 0.33  # heads within it are counted in the overview
    min_overview_score: PositiveFloat = 0.65  # beyond that radius
    panorama_inner_radius: float = Field(default=0.22, gt=0, lt=1)
    panorama_scale: PositiveFloat = 0.55  # per radian of azimuth
    panorama_overlap: PositiveFloat = 0.3  # radians repeated at each end
    point_head_size: PositiveFloat = 0.05  # assumed for a model without boxes
    seam_margin: PositiveFloat = 0.5  # in head sizes
    duplicate_distance: PositiveFloat = 0.6  # in head sizes


class ChangeDetectionConfig(CardSection):
    """When a video frame is inferred only in the region that changed."""

    # Under half the occupancy filter's median window, so that no one inference decides occupancy.
    refresh_seconds: PositiveFloat = 0.9
    cell_size: PositiveInt = 8  # averaging over a cell removes most noise and no head
    min_contrast_fraction: PositiveFloat = 0.075  # relative, for equal sensitivity in dim rooms
    contrast_quantiles: tuple[float, float] = (0.05, 0.95)
    context_margin: NonNegativeInt = 96  # with less, the scores of large heads drop
    box_jitter: NonNegativeInt = 8  # how far a box edge may move between two inferences

"""Drawing and blurring operations on RGB images. The `draw_` functions work in place."""

import math
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import KDTree

from headcount.core.array_types import Boxes, ImageArray, Points, get_image_size
from headcount.core.results import People

Color = tuple[int, int, int]

_MARKER_COLOR, _BORDER_COLOR = (255, 230, 0), (0, 0, 0)  # one contrasts with any background
_ZONE_COLOR, _MASK_COLOR, _LINE_COLOR = (60, 210, 255), (255, 70, 70), (90, 255, 120)
_LINE_HEIGHT = 1.35  # relative to the font size
_PRIVACY_SIDE_PIXELS = 40  # the geometric mean of width and height after downscaling
_SUBPIXEL_BITS = 4  # OpenCV takes subpixel coordinates in fixed point


def draw_heads(image: ImageArray, people: People) -> None:
    if people.boxes is None:
        _draw_points(image, people.points)
    else:
        _draw_boxes(image, people.boxes)
        if people.track_ids is not None:
            _draw_track_ids(image, people.boxes, people.track_ids.tolist())


def _draw_track_ids(image: ImageArray, boxes: Boxes, track_ids: list[int]) -> None:
    font_scale = max(0.35, _compute_mean_side(image) / 1500)
    thickness, font = max(1, round(1.5 * font_scale)), cv2.FONT_HERSHEY_SIMPLEX
    for (left, top), track_id in zip(boxes[:, :2].astype(int).tolist(), track_ids, strict=True):
        origin = (left, max(top - 4, round(24 * font_scale)))
        for color, width in ((_BORDER_COLOR, thickness + 2), (_MARKER_COLOR, thickness)):
            cv2.putText(image, str(track_id), origin, font, font_scale, color, width, cv2.LINE_AA)


def _draw_boxes(image: ImageArray, boxes: Boxes) -> None:
    line_width = max(1, round(_compute_mean_side(image) / 450))
    for color, thickness in ((_BORDER_COLOR, line_width + 2), (_MARKER_COLOR, line_width)):
        for x1, y1, x2, y2 in np.rint(boxes).astype(int).tolist():
            cv2.rectangle(image, (x1, y1), (x2, y2), color, thickness)


def _draw_points(image: ImageArray, points: Points) -> None:
    # The radius follows the local spacing, so that markers in a dense crowd do not merge.
    neighbor_distances = KDTree(points).query(points, k=[2, 3])[0].mean(axis=1)
    marker_radii = (0.2 * neighbor_distances).clip(1.2, max(2.5, _compute_mean_side(image) / 150))
    centers = np.rint((points - 0.5) * 2**_SUBPIXEL_BITS).astype(int).tolist()
    for color, radii in ((_BORDER_COLOR, 1.25 * marker_radii + 0.5), (_MARKER_COLOR, marker_radii)):
        for center, radius in zip(centers, radii * 2**_SUBPIXEL_BITS, strict=True):
            cv2.circle(image, center, round(radius), color, -1, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_polygon(image: ImageArray, polygon: Points, label: str | None) -> None:
    """Draw a zone with its `label`, or an ignore mask if `label` is None."""
    mean_side, color = _compute_mean_side(image), _ZONE_COLOR if label else _MASK_COLOR
    vertices = np.rint(polygon).astype(np.int32)
    cv2.polylines(image, [vertices], True, color, max(1, round(mean_side / 350)), cv2.LINE_AA)
    if label:
        font_size = max(10, round(mean_side / 40))
        # The label is anchored at the vertex nearest to the bottom left.
        left, bottom = max(vertices.clip(min=0).tolist(), key=lambda xy: 2 * xy[1] - xy[0])
        top = max(0, min(bottom, len(image)) - round(_LINE_HEIGHT * font_size))
        left = max(0, min(left, image.shape[1] - _measure_text(label, font_size)[0]))
        _draw_text(image[top:, left:], label, font_size, color)


def draw_line(image: ImageArray, points: Points, label: str) -> None:
    """Draw a counting line with its `label`, and an arrow in the direction "in"."""
    mean_side = _compute_mean_side(image)
    thickness, font_size = max(1, round(mean_side / 300)), max(10, round(mean_side / 40))
    vertices = np.rint(points).astype(np.int32)
    cv2.polylines(image, [vertices], False, _LINE_COLOR, thickness, cv2.LINE_AA)
    start, end = max(pairwise(points), key=lambda edge: math.dist(*edge))
    dx, dy = (end - start) / math.dist(start, end) * mean_side / 20
    center = (start + end) / 2
    tail, tip = np.rint([center, center + np.array([-dy, dx])]).astype(int).tolist()
    cv2.arrowedLine(image, tail, tip, _LINE_COLOR, thickness, cv2.LINE_AA, tipLength=0.3)
    # The label is on the "out" side of the arrow, and inside the image.
    width, height = _measure_text(label, font_size)
    left = tail[0] + 4 if dy >= 0 else tail[0] - width - 4
    top = tail[1] - height - 4 if dx >= 0 else tail[1] + 4
    left, top = max(0, min(left, image.shape[1] - width)), max(0, min(top, len(image) - height))
    _draw_text(image[top:, left:], label, font_size, _LINE_COLOR)


def draw_caption(image: ImageArray, text: str) -> None:
    _draw_text(image, text, max(11, round(_compute_mean_side(image) / 28)), _MARKER_COLOR)


def _draw_text(image: ImageArray, text: str, font_size: int, color: Color) -> None:
    """Draw `text` on one line, in the top left corner."""
    font, text = ImageFont.load_default(font_size), " ".join(text.split())
    label = Image.new("RGB", _measure_text(text, font_size), _BORDER_COLOR)
    ImageDraw.Draw(label).text((0.3 * font_size, 0.05 * font_size), text, color, font)
    region = image[: label.height, : label.width]
    clipped_label = np.asarray(label)[: region.shape[0], : region.shape[1]]
    region[:] = region // 4 + clipped_label // 4 * 3  # 75% opacity keeps markers visible


def _measure_text(text: str, font_size: int) -> tuple[int, int]:
    """Return the width and height of the label of `text`, with its padding."""
    text_width = ImageFont.load_default(font_size).getlength(" ".join(text.split()))
    return round(text_width + 0.6 * font_size), round(_LINE_HEIGHT * font_size)


def downscale_for_privacy(image: ImageArray) -> ImageArray:
    """Downscale to about 1,600 pixels, which resolves furniture but not faces."""
    scale_factor = _PRIVACY_SIDE_PIXELS / _compute_mean_side(image)
    size = [max(1, round(length * scale_factor)) for length in get_image_size(image)]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)


def blur_for_privacy(image: ImageArray) -> ImageArray:
    """Return a copy that is blurred everywhere, so that a missed detection exposes no face."""
    thumbnail = cv2.GaussianBlur(downscale_for_privacy(image), (0, 0), 1.0)
    return np.asarray(cv2.resize(thumbnail, get_image_size(image)), np.uint8)


def render_setup_view(thumbnail: ImageArray, people: People | None) -> ImageArray:
    """Enlarge the result of `downscale_for_privacy`, and draw a point on each head."""
    smoothed_image = cv2.GaussianBlur(thumbnail, (0, 0), 0.6)
    image = np.asarray(
        cv2.resize(smoothed_image, None, fx=16, fy=16, interpolation=cv2.INTER_CUBIC), np.uint8
    )
    if people is not None:
        _draw_points(image, people.points / (people.width, people.height) * get_image_size(image))
    return image


def render_heatmap(values: NDArray[np.floating], max_value: float) -> ImageArray:
    """Map 0 to `max_value` onto the Inferno colormap."""
    levels = cv2.convertScaleAbs(values, alpha=255 / max_value)
    return np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1], np.uint8)


def _compute_mean_side(image: ImageArray) -> float:
    """Return the geometric mean of width and height, to which marker and font sizes scale."""
    return math.sqrt(math.prod(get_image_size(image)))

"""COCO JSON, including the conventions of CVAT's and Label Studio's exporters."""

import logging
import os
import re
from pathlib import Path

from pydantic import Field, field_validator

from headcount.datasets.annotations import (
    Annotation,
    ImageAnnotations,
    check_pixel_coordinates,
    compute_rotated_bounding_box,
)
from headcount.datasets.formats.label_studio import parse_image_url
from headcount.datasets.parsing import JsonSchema, validate_json
from headcount.errors import DatasetError

logger = logging.getLogger(__name__)

# Label Studio writes a task's URL, or a path with the project ID that its archive does not have.
_LABEL_STUDIO_PATH = re.compile(r"\?d=|(^|/)(images|upload)/\d+/[^/]+$")


class _Image(JsonSchema):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _CvatAttributes(JsonSchema):
    occluded: object = None  # CVAT always writes it, so it identifies the exporter
    rotation: float = 0
    is_crowd: bool = False


class _Annotation(JsonSchema):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    keypoints: tuple[float, ...] = ()
    segmentation: object = None
    iscrowd: bool = False
    attributes: _CvatAttributes = Field(default_factory=_CvatAttributes)

    @field_validator("attributes", mode="before")
    @classmethod
    def _drop_other_attributes(cls, value: object) -> object:
        """The key is not part of COCO, and other exporters give it other types."""
        return value if isinstance(value, dict) and "occluded" in value else {}

    @property
    def is_cvat_mask(self) -> bool:
        """CVAT sets `iscrowd` on every mask and ellipse, to denote run-length encoding."""
        is_from_cvat = self.attributes.occluded is not None
        return self.iscrowd and is_from_cvat and not self.attributes.is_crowd


class _Category(JsonSchema):
    id: int | str
    name: str


class _Coco(JsonSchema):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: tuple[_Category, ...] = ()


def parse_coco(path: Path, content: object) -> list[ImageAnnotations]:
    coco = validate_json(path, content, _Coco, "COCO")
    class_names = {category.id: category.name for category in coco.categories}
    images: dict[int | str, ImageAnnotations] = {}
    for image in coco.images:
        if image.id in images:
            raise DatasetError(f"{path}: the image ID {image.id} appears twice")
        image_size = (image.width, image.height) if image.width and image.height else None
        candidate_paths = _list_candidate_paths(path, image.file_name.replace("\\", "/"))
        images[image.id] = ImageAnnotations(
            f"{path}, image {image.id}", candidate_paths, image_size
        )
    for annotation_number, annotation in enumerate(coco.annotations, 1):
        location = f"{path}, annotation {annotation_number}"
        if annotation.image_id not in images:
            raise DatasetError(f"{location}: there is no image with the ID {annotation.image_id}")
        label = class_names.get(annotation.category_id, str(annotation.category_id))
        images[annotation.image_id].annotations.append(_convert_shape(location, label, annotation))
    check_pixel_coordinates(path, images.values())
    if mask_count := sum(annotation.is_cvat_mask for annotation in coco.annotations):
        logger.info("%s: read %d CVAT masks with iscrowd=1 as single objects", path, mask_count)
    return list(images.values())


def _list_candidate_paths(path: Path, file_name: str) -> list[str]:
    if _LABEL_STUDIO_PATH.search(file_name):
        return [file_name, f"images/{file_name.rpartition('/')[2]}", *parse_image_url(file_name)]
    # CVAT exports `annotations/instances_SUBSET.json` beside `images/SUBSET/`.
    subset_path = path.absolute().parent.parent / "images" / path.stem.partition("_")[2] / file_name
    is_cvat_layout = path.absolute().parent.name == "annotations" and os.path.isfile(subset_path)
    return [str(subset_path) if is_cvat_layout else file_name]


def _convert_shape(location: str, label: str, annotation: _Annotation) -> Annotation:
    if len(annotation.keypoints) == 3 and annotation.keypoints[2]:  # x, y, visibility
        return Annotation(label, annotation.keypoints[:2])
    if not annotation.bbox:
        raise DatasetError(f"{location}: expected a bbox or a single keypoint")
    x, y, width, height = annotation.bbox
    # The bbox of a polygon or mask already includes its rotation.
    rotation = 0 if annotation.segmentation else annotation.attributes.rotation
    box = compute_rotated_bounding_box((x, y, x + width, y + height), rotation)
    return Annotation(label, box, is_ignored=annotation.iscrowd and not annotation.is_cvat_mask)

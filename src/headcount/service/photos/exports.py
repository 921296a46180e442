"""The downloads of corrected images: labels, overlay and record."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

from headcount.datasets.formats import csv_labels
from headcount.errors import UsageError
from headcount.media.image.writer import JPEG_MAX_SIDE, encode_jpeg
from headcount.service.photos.counting import PhotoCounter
from headcount.service.photos.schema import EditedImage
from headcount.service.photos.uploaded_file import UploadedFile
from headcount.visualization.overlay import draw_overlay
from headcount.visualization.record import (
    ModelDescription,
    RecordInput,
    create_record_section,
    render_record,
)

LABELS_FILE_NAME = "labels.csv"

ImageFilePairs = Sequence[tuple[EditedImage, UploadedFile]]


def format_labels(images: Sequence[EditedImage]) -> str:
    """Return a labels CSV that belongs in the images' directory."""
    directory, file = Path("/").resolve(), io.StringIO()  # the writer makes paths relative to it
    paths = [str(directory / image.name) for image in images]
    with csv_labels.open_writer(file, directory, paths) as write_points:
        for path, image in zip(paths, images, strict=True):
            write_points(path, image.compute_corrected_people())
    return file.getvalue()


def create_dataset_archive(pairs: ImageFilePairs) -> bytes:
    """Return a ZIP of the labels and the unmodified image files."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(LABELS_FILE_NAME, format_labels([image for image, _ in pairs]))
        for image, file in pairs:
            if image.name in archive.namelist():
                raise UsageError(f"two files are named {image.name}; rename one")
            archive.writestr(image.name, file.content)
    return buffer.getvalue()


def render_overlay(counter: PhotoCounter, description: EditedImage, file: UploadedFile) -> bytes:
    image = counter.decode_counted_photo(description, file)
    if max(image.shape) > JPEG_MAX_SIDE:
        raise UsageError(f"a JPEG's side is at most {JPEG_MAX_SIDE} px, got {max(image.shape)}")
    draw_overlay(
        image,
        description.people.to_people(),
        zones=description.create_zones(),
        corrections=description.corrections,
        ground=description.ground,
        seams=description.get_seams(),
    )
    return encode_jpeg(image)


def create_record(counter: PhotoCounter, pairs: ImageFilePairs) -> str:
    """Return the HTML record, with a section per image. A mosaic cites its inputs' hashes."""
    sections, inputs = [], []
    for description, file in pairs:
        counter.require_same_model(description)
        mosaic = description.mosaic
        sections.append(
            create_record_section(
                description.name,
                counter.decode_counted_photo(description, file),
                description.people.to_people(),
                zones=description.create_zones(),
                corrections=description.corrections,
                ground=description.ground,
                seams=description.get_seams(),
                view_counts=mosaic.view_counts if mosaic else None,
                view_corrections=mosaic.view_corrections if mosaic else None,
                excluded=mosaic.excluded if mosaic else None,
            )
        )
        hashes = mosaic.input_hashes if mosaic else {description.name: file.compute_sha256()}
        inputs += [RecordInput(name, sha256) for name, sha256 in hashes.items()]
    model = ModelDescription(counter.model_name, counter.model_sha256, counter.predictor.card)
    return render_record(sections, inputs, model)

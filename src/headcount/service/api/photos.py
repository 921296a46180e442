"""The routes that count, merge and export uploaded photos. They store nothing.

A route under /photos takes a form. Its first file is a JSON description of the counted images,
and the others are the images in the same order.
"""

import asyncio
import json
import threading
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse

from headcount.errors import HeadcountError, UsageError
from headcount.inference.loading import ModelSource
from headcount.inference.predictor import Predictor
from headcount.service.api.middleware import BYTES_PER_MB
from headcount.service.api.uploads import JobQueue, UploadBuffer
from headcount.service.photos import exports
from headcount.service.photos.counting import PhotoCounter
from headcount.service.photos.density import measure_density
from headcount.service.photos.merging import merge_uploads
from headcount.service.photos.schema import (
    MAX_DESCRIPTION_BYTES,
    MAX_IMAGE_COUNT,
    EditedImage,
    parse_description,
)
from headcount.service.photos.uploaded_file import UploadedFile

router = APIRouter(tags=["photos"])

_MAX_DESCRIPTION_FORM_BYTES = MAX_DESCRIPTION_BYTES + BYTES_PER_MB
_MAX_FORM_BYTES = 700 * BYTES_PER_MB + _MAX_DESCRIPTION_FORM_BYTES
MAX_BODY_BYTES_BY_PATH = {
    "/api/count": 100 * BYTES_PER_MB,
    "/api/photos/density": _MAX_DESCRIPTION_FORM_BYTES,
    "/api/photos/labels.csv": _MAX_DESCRIPTION_FORM_BYTES,
    "/api/photos/labels.zip": _MAX_FORM_BYTES,
    "/api/photos/merge": _MAX_FORM_BYTES,
    "/api/photos/overlay.jpg": _MAX_FORM_BYTES,
    "/api/photos/record.html": _MAX_FORM_BYTES,
}

_PROGRESS_INTERVAL_SECONDS = 0.25
_FILE_SCHEMA = {"type": "string", "format": "binary"}
_COUNT_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _FILE_SCHEMA},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE_SCHEMA}}},
    },
}


class PhotoContext:
    """What the routes share. `predictor` must have been loaded from `model`."""

    def __init__(self, predictor: Predictor, model: ModelSource) -> None:
        self.counter, self.buffer = PhotoCounter(predictor, model), UploadBuffer()
        # Jobs without images are short, and must not wait for another client's merge.
        self.image_queue, self.point_queue = JobQueue(), JobQueue()


async def get_context(request: Request) -> PhotoContext:
    context: PhotoContext = request.app.state.photo_context
    return context


ContextDependency = Annotated[PhotoContext, Depends(get_context)]


@dataclass(frozen=True)
class ImageForm:
    images: list[EditedImage]
    files: list[UploadedFile]

    def get_only_image(self) -> EditedImage:
        if len(self.images) != 1:
            raise UsageError(f"the description must have 1 image, got {len(self.images)}")
        return self.images[0]

    def pair_images_with_files(self) -> list[tuple[EditedImage, UploadedFile]]:
        if not self.images or len(self.files) != len(self.images):
            raise UsageError(
                "expected one or more images in the description and a file for each, got "
                f"{len(self.images)} images and {len(self.files)} files"
            )
        return list(zip(self.images, self.files, strict=True))


async def receive_form(context: ContextDependency, request: Request) -> AsyncIterator[ImageForm]:
    async with context.buffer.receive_files(request, 1 + MAX_IMAGE_COUNT) as (description, *files):
        images = await context.point_queue.submit_job(
            lambda: parse_description(description.content)
        )
        yield ImageForm(images, files)


FormDependency = Annotated[ImageForm, Depends(receive_form)]


@router.post("/count", name="count", openapi_extra={"requestBody": _COUNT_BODY})
async def count_photo(
    context: ContextDependency, request: Request, preview: bool = False
) -> JSONResponse:
    """Count a photo of up to 100 MB, sent as the body or as a form's only file.

    The result is a JSON line of `headcount count`. `preview` adds the upright photo as a JPEG, for
    formats that a browser cannot display, and the SHA-256 of the file and of the model.
    """
    async with context.buffer.receive_files(request, max_file_count=1) as (file,):
        return await context.image_queue.submit_job(
            lambda: JSONResponse(context.counter.count_photo(file, preview))
        )


@router.post("/photos/merge", include_in_schema=False)
async def merge_photos(context: ContextDependency, form: FormDependency) -> StreamingResponse:
    """Stream JSON lines: `progress` repeatedly, then `result` or an error's `detail`.

    Files after the described ones are videos, or photos that have not been counted.
    """
    if len(form.files) < len(form.images):
        raise UsageError(f"expected at least {len(form.images)} files, got {len(form.files)}")
    return StreamingResponse(_stream_merge(context, form), media_type="application/x-ndjson")


async def _stream_merge(context: PhotoContext, form: ImageForm) -> AsyncIterator[str]:
    cancel_event = threading.Event()
    progress: dict[str, object] = {
        "stage": "Waiting for another job",
        "completed": 0,
        "total": None,
    }

    def record_progress(stage: str, completed: int, total: int | None) -> None:
        nonlocal progress
        if cancel_event.is_set():
            raise CancelledError
        progress = {"stage": stage, "completed": completed, "total": total}

    job = context.image_queue.submit_job(
        lambda: json.dumps(
            {"result": merge_uploads(context.counter, form.images, form.files, record_progress)}
        )
    )
    try:
        while not (await asyncio.wait([job], timeout=_PROGRESS_INTERVAL_SECONDS))[0]:
            yield json.dumps({"progress": progress}) + "\n"
        yield job.result() + "\n"
    except HeadcountError as error:
        yield json.dumps({"detail": str(error)}) + "\n"
    finally:  # also when the client disconnects
        cancel_event.set()
        job.cancel()


@router.post("/photos/density", include_in_schema=False)
async def compute_photo_density(context: ContextDependency, form: FormDependency) -> JSONResponse:
    image = form.get_only_image()
    return JSONResponse(await context.point_queue.submit_job(lambda: measure_density(image)))


@router.post("/photos/labels.csv", include_in_schema=False)
async def export_labels(context: ContextDependency, form: FormDependency) -> Response:
    content = await context.point_queue.submit_job(lambda: exports.format_labels(form.images))
    return Response(content, media_type="text/csv")


@router.post("/photos/labels.zip", include_in_schema=False)
async def export_dataset(context: ContextDependency, form: FormDependency) -> Response:
    pairs = form.pair_images_with_files()
    content = await context.image_queue.submit_job(lambda: exports.create_dataset_archive(pairs))
    return Response(content, media_type="application/zip")


@router.post("/photos/overlay.jpg", include_in_schema=False)
async def export_overlay(context: ContextDependency, form: FormDependency) -> Response:
    image = form.get_only_image()
    _, file = form.pair_images_with_files()[0]
    content = await context.image_queue.submit_job(
        lambda: exports.render_overlay(context.counter, image, file)
    )
    return Response(content, media_type="image/jpeg")


@router.post("/photos/record.html", include_in_schema=False)
async def export_record(context: ContextDependency, form: FormDependency) -> Response:
    pairs = form.pair_images_with_files()
    content = await context.image_queue.submit_job(
        lambda: exports.create_record(context.counter, pairs)
    )
    return Response(content, media_type="text/html")

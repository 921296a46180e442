"""Merging of uploaded photos and videos into one mosaic."""

import io
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePath

import av

from headcount.errors import UsageError, VideoError
from headcount.media.file_discovery import VIDEO_SUFFIXES
from headcount.media.image.writer import encode_jpeg
from headcount.media.video.file_reader import read_container_frames
from headcount.media.video.frames import Frame
from headcount.pipeline.merge import PhotoInput, ProgressCallback, VideoInput, merge_views
from headcount.service.photos.counting import PhotoCounter, format_data_url
from headcount.service.photos.schema import EditedImage, MosaicDescription
from headcount.service.photos.uploaded_file import UploadedFile

# A playlist or manifest would make FFmpeg open the files and URLs that it lists.
_DEMUXER_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,asf,flv,mpeg,mpegts,mpegvideo,mxf,ogg",
    "protocol_whitelist": "none",
}


def merge_uploads(
    counter: PhotoCounter,
    images: Sequence[EditedImage],
    files: Sequence[UploadedFile],
    on_progress: ProgressCallback,
) -> dict[str, object]:
    """`images` describe the first of `files`, which are not counted again."""
    inputs: list[PhotoInput | VideoInput] = []
    for image, file in zip(images, files, strict=False):
        counter.require_same_model(image)
        read_image = partial(counter.decode_counted_photo, image, file)
        inputs.append(PhotoInput(image.name, read_image, image.compute_corrected_people()))
    inputs += [_open_file(counter, file) for file in files[len(images) :]]
    merged_count = merge_views(inputs, counter.predictor.count_people, on_progress=on_progress)
    mosaic = MosaicDescription(
        seams=[seam.round(1).tolist() for seam in merged_count.seams],
        is_planar=merged_count.is_planar,
        view_counts={view.name: len(view.counted_people) for view in merged_count.views},
        view_corrections={image.name: image.corrections for image in images},
        excluded=dict.fromkeys(merged_count.unaligned, "could not be aligned")
        | {
            name: str(error).removeprefix(f"{name}: ")
            for name, error in merged_count.errors.items()
        },
        input_hashes={
            source.name: file.compute_sha256() for source, file in zip(inputs, files, strict=True)
        },
    )
    return {
        **merged_count.people.as_json(),
        "model_sha256": counter.model_sha256,
        "mosaic": mosaic.model_dump(mode="json"),
        "image": format_data_url(encode_jpeg(merged_count.image)),
    }


def _open_file(counter: PhotoCounter, file: UploadedFile) -> PhotoInput | VideoInput:
    if PurePath(file.name).suffix.lower() in VIDEO_SUFFIXES:
        return VideoInput(file.name, partial(_read_video_frames, file))
    return PhotoInput(file.name, partial(counter.decode_photo, file))


def _read_video_frames(file: UploadedFile, interval_seconds: float) -> Iterator[Frame]:
    try:
        container = av.open(io.BytesIO(file.content), "r", container_options=_DEMUXER_OPTIONS)
    except (av.FFmpegError, ValueError):
        raise VideoError(
            f"{file.name}: damaged, or not a video in a container such as MP4, MOV, MKV or AVI"
        ) from None
    try:
        yield from read_container_frames(container, interval_seconds, None)
    except (UsageError, VideoError) as error:
        raise VideoError(f"{file.name}: {error}") from None

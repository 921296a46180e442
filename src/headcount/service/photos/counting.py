"""Counting of uploaded files."""

import base64
import hashlib

from headcount.core.array_types import ImageArray, get_image_size
from headcount.errors import UsageError
from headcount.inference.loading import ModelSource, resolve_model_path
from headcount.inference.predictor import Predictor
from headcount.inference.preprocessing import resize_image
from headcount.media.image.reader import decode_image
from headcount.media.image.writer import encode_jpeg
from headcount.model_card import ResizeConfig
from headcount.service.photos.schema import EditedImage
from headcount.service.photos.uploaded_file import UploadedFile

_PREVIEW_SIZE = ResizeConfig(short_side_range=(1, 4096), max_long_side=4096)


class PhotoCounter:
    """`predictor` must have been loaded from `model`."""

    def __init__(self, predictor: Predictor, model: ModelSource) -> None:
        model_path = resolve_model_path(model)
        self.predictor, self.model_name = predictor, model_path.name
        self.model_sha256 = hashlib.sha256(model_path.read_bytes()).hexdigest()

    def decode_photo(self, file: UploadedFile) -> ImageArray:
        return decode_image(file.content, file.name, self.predictor.card.white_level)

    def decode_counted_photo(self, description: EditedImage, file: UploadedFile) -> ImageArray:
        image = self.decode_photo(file)
        (width, height), people = get_image_size(image), description.people
        if (width, height) != (people.width, people.height):
            raise UsageError(
                f"{description.name}: the points are for {people.width}x{people.height} pixels, "
                f"but the image has {width}x{height}"
            )
        return image

    def require_same_model(self, description: EditedImage) -> None:
        """A mosaic or record names one model, and a restart may have replaced it."""
        if description.model_sha256 != self.model_sha256:
            raise UsageError(
                f"{description.name} was counted with another model than the service now has; "
                "download its labels to keep the corrections, then remove it and add it again"
            )

    def count_photo(self, file: UploadedFile, include_preview: bool) -> dict[str, object]:
        image = self.decode_photo(file)
        result = {"source": file.name, **self.predictor.count_people(image).as_json()}
        if include_preview:
            result["preview"] = format_data_url(encode_jpeg(resize_image(image, _PREVIEW_SIZE)))
            result |= {"sha256": file.compute_sha256(), "model_sha256": self.model_sha256}
        return result


def format_data_url(content: bytes, media_type: str = "image/jpeg") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"

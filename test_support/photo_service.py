"""A service whose photo model detects the discs of `test_support.views`, and forms for it."""

import io
import json
from contextlib import closing, contextmanager
from types import SimpleNamespace

from PIL import Image

from headcount.service.api.photos import PhotoContext
from test_support.predictors import make_fake_predictor
from test_support.service import InProcessClient, create_runtime
from test_support.views import detect_discs

_SITE = '[[rooms]]\nname = "A"\ncameras = [{ source = "a.bmp" }]'  # never started


@contextmanager
def open_photo_client(directory):
    """Yield an in-process client. Tests may replace its `predictor.count_people`."""
    runtime = create_runtime(directory, _SITE)
    with closing(runtime.database):
        client = InProcessClient(runtime)
        card = make_fake_predictor().card
        client.predictor = SimpleNamespace(count_people=detect_discs, card=card)
        client.app.state.photo_context = PhotoContext(client.predictor, None)
        yield client


def encode_png(image):
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def describe_result(name, result, **edits):
    """Return the description of an image, given the response that counted or merged it."""
    fields = ("width", "height", "points", "scores", "count_range")
    return {
        "name": name,
        "model_sha256": result["model_sha256"],
        "people": {field: result[field] for field in fields},
        "mosaic": result.get("mosaic"),
        **edits,
    }


def make_form(descriptions, contents_by_name=None):
    description = json.dumps({"images": descriptions}).encode()
    files = [("files", file) for file in (contents_by_name or {}).items()]
    return [("description", ("description.json", description)), *files]

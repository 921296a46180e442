import asyncio
import io

import httpx
import pytest
from PIL import Image

from headcount.service.api import uploads
from test_support.rooms import make_room_image


@pytest.fixture(scope="module")
def photo():
    buffer = io.BytesIO()
    Image.fromarray(make_room_image(2)).save(buffer, "JPEG")
    return buffer.getvalue()


async def post_beside_stalled_uploads(app, content, stalled_count):
    """Return the response to `content`, and the tasks of the uploads that stalled before it."""
    stalled_queue = asyncio.Queue()

    async def generate_stalled_body():
        yield b"0" * 1000
        stalled_queue.put_nowait(None)
        await asyncio.Event().wait()

    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        url = "http://127.0.0.1/api/count"
        tasks = [
            asyncio.create_task(client.post(url, content=generate_stalled_body()))
            for _ in range(stalled_count)
        ]
        async with asyncio.timeout(20):  # only ends a failing test
            for _ in tasks:
                await stalled_queue.get()
            return await client.post(url, content=content), tasks


def test_stalled_uploads_do_not_block_another(client, photo):
    response, _ = asyncio.run(post_beside_stalled_uploads(client.app, photo, stalled_count=20))
    assert response.json()["count"] == 2


def test_upload_over_the_shared_limit_is_refused_until_memory_is_free(client, photo, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BUFFERED_BYTES", len(photo) + 500)
    response, _ = asyncio.run(post_beside_stalled_uploads(client.app, photo, stalled_count=1))
    assert response.status_code == 503 and "Retry-After" in response.headers
    assert client.post("/api/count", content=photo).json()["count"] == 2


def test_stalled_upload_times_out(client, photo, monkeypatch):
    async def get_stalled_response():
        _, (task,) = await post_beside_stalled_uploads(client.app, photo, stalled_count=1)
        return await task

    monkeypatch.setattr(uploads, "IDLE_TIMEOUT_SECONDS", 0.1)
    assert asyncio.run(get_stalled_response()).status_code == 408


def test_form_upload_keeps_its_file_name(client, photo):
    result = client.post("/api/count", files={"file": ("é.jpg", photo)}).json()
    assert (result["source"], result["count"]) == ("é.jpg", 2)


@pytest.mark.parametrize(("byte_count", "expected_cause"), [(0, "empty"), (4000, "damaged")])
def test_unreadable_upload_names_the_cause(client, photo, byte_count, expected_cause):
    assert expected_cause in client.post("/api/count", content=photo[:byte_count]).json()["detail"]

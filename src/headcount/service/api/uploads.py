"""Reception of uploads, which are held only in memory, and the threads that process them."""

import asyncio
import os
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from headcount.service.api.middleware import BYTES_PER_MB
from headcount.service.photos.uploaded_file import UploadedFile

Result = TypeVar("Result")

MAX_BUFFERED_BYTES = 800 * BYTES_PER_MB  # over all uploads in progress
UPLOAD_TIMEOUT_SECONDS = 300  # per `_BYTES_PER_TIMEOUT` received
IDLE_TIMEOUT_SECONDS = 30

_BYTES_PER_TIMEOUT = 100 * BYTES_PER_MB
_DEFAULT_FILE_NAME = "the upload"
_NICENESS_INCREMENT = 5


class UploadBuffer:
    """Receives uploads concurrently, within one memory limit.

    The limit is on bytes received, not on uploads, so a stalled upload delays no other.
    """

    def __init__(self) -> None:
        self._buffered_bytes = 0

    @asynccontextmanager
    async def receive_files(
        self, request: Request, max_file_count: int
    ) -> AsyncIterator[list[UploadedFile]]:
        """Yield a form's files in order, or else the body. The limit covers them until exit."""
        received_bytes, start_time = 0, asyncio.get_running_loop().time()

        async def receive_chunks(timeout: asyncio.Timeout) -> AsyncGenerator[bytes]:
            nonlocal received_bytes
            chunks = request.stream()
            while chunk := await asyncio.wait_for(anext(chunks, b""), IDLE_TIMEOUT_SECONDS):
                received_bytes += len(chunk)
                self._buffered_bytes += len(chunk)
                if self._buffered_bytes > MAX_BUFFERED_BYTES:
                    raise HTTPException(
                        503,
                        f"uploads in progress exceed {MAX_BUFFERED_BYTES // BYTES_PER_MB} MB; "
                        "try again shortly",
                        {"Retry-After": "5"},
                    )
                if received_bytes > _BYTES_PER_TIMEOUT:
                    timeout_count = 1 + received_bytes // _BYTES_PER_TIMEOUT
                    timeout.reschedule(start_time + timeout_count * UPLOAD_TIMEOUT_SECONDS)
                yield chunk

        try:
            try:
                async with asyncio.timeout(UPLOAD_TIMEOUT_SECONDS) as timeout:
                    chunks = receive_chunks(timeout)
                    files = await _read_files(request.headers, chunks, max_file_count)
            except TimeoutError:
                raise HTTPException(
                    408,
                    f"the upload stalled for {IDLE_TIMEOUT_SECONDS} s or took over "
                    f"{UPLOAD_TIMEOUT_SECONDS} s per {_BYTES_PER_TIMEOUT // BYTES_PER_MB} MB",
                ) from None
            yield files
        finally:
            self._buffered_bytes -= received_bytes


class JobQueue:
    """Runs one job at a time, at a lower scheduling priority than the cameras."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "upload", initializer=_lower_thread_priority)

    def submit_job(self, job: Callable[[], Result]) -> asyncio.Future[Result]:
        return asyncio.wrap_future(self._executor.submit(job))


def _lower_thread_priority() -> None:
    if sys.platform == "linux":  # elsewhere, niceness applies to the whole process
        os.nice(_NICENESS_INCREMENT)  # inherited by FFmpeg's decoder threads


async def _read_files(
    headers: Headers, chunks: AsyncGenerator[bytes], max_file_count: int
) -> list[UploadedFile]:
    if not headers.get("content-type", "").startswith("multipart/form-data"):
        content = b"".join([chunk async for chunk in chunks])
        return [UploadedFile(_DEFAULT_FILE_NAME, content)]
    parser = MultiPartParser(headers, chunks, max_files=max_file_count)
    parser.spool_max_size = MAX_BUFFERED_BYTES  # prevents spilling to a temporary file
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"the form cannot be parsed: {error}") from None
    parts = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
    if not parts:
        raise HTTPException(400, "the form contains no file; expected one")
    return [_extract_file(part) for part in parts]


def _extract_file(part: UploadFile) -> UploadedFile:
    # `_file` is a documented attribute. Unlike `read`, `getvalue` does not copy the bytes.
    with part.file as file:
        content = file._file.getvalue()  # type: ignore[attr-defined]
    return UploadedFile(part.filename or _DEFAULT_FILE_NAME, content)

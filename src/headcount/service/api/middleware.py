"""Security headers and request size limits."""

from collections.abc import Mapping

from fastapi import HTTPException
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BYTES_PER_MB = 10**6

_DEFAULT_MAX_BODY_BYTES = BYTES_PER_MB
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class SecurityMiddleware:
    """Adds security headers to every response, and limits the size of every request body."""

    def __init__(self, app: ASGIApp, max_body_bytes_by_path: Mapping[str, int]) -> None:
        self._app, self._max_body_bytes_by_path = app, max_body_bytes_by_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        max_bytes = self._max_body_bytes_by_path.get(scope["path"], _DEFAULT_MAX_BODY_BYTES)
        declared_bytes, received_bytes = int(Headers(scope=scope).get("content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            message = {} if declared_bytes > max_bytes else await receive()
            received_bytes += len(message.get("body", b""))
            if max(declared_bytes, received_bytes) > max_bytes:
                limit_mb = max_bytes // BYTES_PER_MB
                raise HTTPException(413, f"the request body exceeds the limit of {limit_mb} MB")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        await self._app(scope, receive_within_limit, send_with_headers)

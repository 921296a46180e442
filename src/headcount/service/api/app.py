"""The web application. Each route's `name` is part of its public OpenAPI operation ID."""

import mimetypes
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import ClientDisconnect

from headcount import __version__
from headcount.errors import HeadcountError, HistoryError, format_validation_error
from headcount.inference.predictor import Predictor
from headcount.service.api import (
    cameras,
    history,
    photos,
    report,
    rooms,
    session,
    setup,
    spot_checks,
    totals,
)
from headcount.service.api.auth import AccessTokens, BearerCredentials, require_read_access
from headcount.service.api.middleware import SecurityMiddleware
from headcount.service.api.rooms import RuntimeDependency
from headcount.service.config.store import ConflictError
from headcount.service.health import list_problems
from headcount.service.runtime import ServiceRuntime
from headcount.service.setup.site_editor import FormError

router = APIRouter(tags=["service"])


@dataclass(frozen=True)
class Health:
    status: Literal["ok", "degraded"]
    problems: list[str]
    advice: list[str]


@router.get("/healthz", name="health")
async def get_health(
    runtime: RuntimeDependency, request: Request, credentials: BearerCredentials
) -> Health:
    """Always 200, because a restart cannot repair a camera. The details need read access."""
    problems = list_problems(runtime.rooms, runtime.outputs)
    status: Literal["ok", "degraded"] = "degraded" if problems else "ok"
    try:
        await require_read_access(request, credentials)
    except HTTPException as error:
        if error.status_code != 401:
            raise
        return Health(status, [], [])
    return Health(status, problems, runtime.list_advice())


@router.get(
    "/metrics", name="metrics", dependencies=[Depends(require_read_access)], response_class=Response
)
def get_metrics(runtime: RuntimeDependency) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(runtime.metrics.render_text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def create_app(
    runtime: ServiceRuntime,
    photo_predictor: Predictor,
    tokens: AccessTokens,
    setup_context: setup.SetupContext | None = None,
) -> FastAPI:
    """Without `setup_context`, the set-up routes respond with status 503."""
    # FastAPI's documentation pages are off, because they load scripts from a CDN.
    app = FastAPI(title="headcount", version=__version__, docs_url=None, redoc_url=None)
    app.state.runtime, app.state.tokens, app.state.setup = runtime, tokens, setup_context
    app.state.photo_context = photos.PhotoContext(photo_predictor, runtime.site.photo_model)
    app.include_router(router)
    # `rooms` is last: a room name may contain slashes, so its route matches the others' paths.
    for module in (session, setup, photos, report, history, totals, spot_checks, cameras, rooms):
        app.include_router(
            module.router, prefix="/api", dependencies=[Depends(require_read_access)]
        )
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may map it differently
    app.mount("/", StaticFiles(directory=Path(__file__).parents[1] / "static", html=True))
    app.add_middleware(SecurityMiddleware, photos.MAX_BODY_BYTES_BY_PATH)
    for error_type in (HeadcountError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(error_type, _create_error_response)
    for setup_error_type in (FormError, ConflictError):
        app.add_exception_handler(setup_error_type, setup.create_error_response)
    return app


def _create_error_response(request: Request, error: Exception) -> Response:
    detail = (
        format_validation_error(error) if isinstance(error, RequestValidationError) else str(error)
    )
    return JSONResponse({"detail": detail}, 503 if isinstance(error, HistoryError) else 422)

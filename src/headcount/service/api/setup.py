"""Routes for adding, changing and removing rooms. All of them need the change token."""

import base64
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Header, HTTPException, Request
from fastapi.responses import JSONResponse, Response

from headcount.media.image.writer import encode_jpeg
from headcount.service.api.auth import require_write_access
from headcount.service.api.rooms import RuntimeDependency
from headcount.service.camera_worker import STARTING
from headcount.service.setup.camera_form import CameraForm
from headcount.service.setup.discovery import DiscoveredCamera, discover_cameras
from headcount.service.setup.onvif import StreamProfile
from headcount.service.setup.previews import CameraPreviews
from headcount.service.setup.site_editor import (
    FormError,
    RoomChangedError,
    RoomForm,
    SiteDescription,
    SiteEditor,
)
from headcount.visualization.primitives import render_setup_view

router = APIRouter(prefix="/setup", tags=["set-up"], dependencies=[Depends(require_write_access)])


@dataclass(frozen=True)
class SetupContext:
    editor: SiteEditor
    discovery_address: tuple[str, int]
    previews: CameraPreviews = field(default_factory=CameraPreviews)


@dataclass(frozen=True)
class StartedPreview:
    id: str
    profiles: list[StreamProfile]  # an ONVIF camera's streams
    profile: str | None  # the token of the one shown


@dataclass(frozen=True)
class PreviewState:
    is_starting: bool
    problem: str | None
    heads: int | None
    image: str | None  # a data URL of the blurred view; null while camera views are off


async def _get_setup(request: Request) -> SetupContext:
    if request.app.state.setup is None:
        raise HTTPException(
            503, "this instance has no data directory; restart it with --data-dir to set up rooms"
        )
    return request.app.state.setup


SetupDependency = Annotated[SetupContext, Depends(_get_setup)]
RoomVersion = Annotated[str, Header(alias="If-Match")]


def create_error_response(request: Request, error: Exception) -> Response:
    """Respond to a `FormError` or a `ConflictError`."""
    if isinstance(error, FormError):
        return JSONResponse({"detail": str(error), "location": list(error.location)}, 422)
    return JSONResponse({"detail": str(error)}, 412 if isinstance(error, RoomChangedError) else 409)


@router.get("")
def describe_site(setup: SetupDependency) -> SiteDescription:
    """The site file's current rooms, without credentials or the paths of URLs."""
    return setup.editor.describe_site()


@router.post("/reload", status_code=204)
def reload_site_file(setup: SetupDependency) -> None:
    """Apply the site file's rooms, as SIGHUP does."""
    setup.editor.reload_file()


@router.put("/camera-views", status_code=204)
def set_camera_views(setup: SetupDependency, enabled: Annotated[bool, Body(embed=True)]) -> None:
    """Save and apply `web.camera_views`."""
    setup.editor.set_camera_views(enabled)


@router.post("/rooms", status_code=204)
def add_room(setup: SetupDependency, form: RoomForm) -> None:
    """Add a room to the site file, and start it."""
    setup.editor.save_room(form, name=None, version=None)


@router.put("/rooms/{name:path}", status_code=204)
def update_room(setup: SetupDependency, name: str, version: RoomVersion, form: RoomForm) -> None:
    """Change a room. 412 if `If-Match` is not its current `version`."""
    setup.editor.save_room(form, name, version.strip('"'))


@router.delete("/rooms/{name:path}", status_code=204)
def remove_room(setup: SetupDependency, name: str, version: RoomVersion) -> None:
    """Remove a room, but not its history. 412 if `If-Match` is not its current `version`."""
    setup.editor.remove_room(name, version.strip('"'))


@router.post("/discovery")
def search_network(setup: SetupDependency) -> list[DiscoveredCamera]:
    """Multicast a WS-Discovery probe, and list the ONVIF cameras that reply within 3 s."""
    return discover_cameras(setup.discovery_address)


@router.post("/previews", status_code=201)
def start_preview(
    setup: SetupDependency, runtime: RuntimeDependency, form: CameraForm, room: str | None = None
) -> StartedPreview:
    """Count on a camera without saving it. `room` names the room of a saved camera's `id`."""
    preview_room, source = setup.editor.create_preview_room(form, room)
    preview_id = setup.previews.start_preview(runtime.create_preview_worker(preview_room))
    if source is None:
        return StartedPreview(preview_id, [], None)
    return StartedPreview(preview_id, source.profiles, source.profile)


@router.get("/previews/{preview_id}")
def get_preview(
    setup: SetupDependency, runtime: RuntimeDependency, preview_id: str
) -> PreviewState:
    """A preview's latest reading. It stops 15 s after the last request for it."""
    snapshot = setup.previews.get_snapshot(preview_id)
    if snapshot is None:
        raise HTTPException(404, "the preview has stopped")
    reading, image_url = snapshot.reading, None
    if snapshot.view_image is not None and runtime.site.web.camera_views:
        content = encode_jpeg(render_setup_view(snapshot.view_image, reading.people))
        image_url = f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
    is_starting = reading.problem == STARTING
    problem = None if is_starting else reading.problem
    return PreviewState(is_starting, problem, reading.heads, image_url)


@router.delete("/previews/{preview_id}", status_code=204)
def stop_preview(setup: SetupDependency, preview_id: str) -> None:
    """Disconnect from a previewed camera."""
    setup.previews.stop_preview(preview_id)

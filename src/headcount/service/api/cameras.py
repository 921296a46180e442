"""Routes for setting up a camera: its blurred view and its zones."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import Response

from headcount.analytics.zones import Zones
from headcount.media.image.writer import encode_jpeg
from headcount.service.api.auth import require_write_access
from headcount.service.api.rooms import RoomDependency, RuntimeDependency
from headcount.service.room_state import LiveRoom
from headcount.service.runtime import ServiceRuntime
from headcount.service.storage.zone_store import CameraZones
from headcount.visualization.primitives import render_setup_view

router = APIRouter(prefix="/rooms/{name:path}/cameras/{position}", tags=["set-up"])

_WRITE_ACCESS = [Depends(require_write_access)]


async def _get_camera_index(room: RoomDependency, position: int) -> int:
    if not 1 <= position <= len(room.cameras):
        raise HTTPException(404, f"position must be 1 to {len(room.cameras)}, got {position}")
    return position - 1


CameraIndex = Annotated[int, Depends(_get_camera_index)]


@router.get("/view", name="view", dependencies=_WRITE_ACCESS, response_class=Response)
def get_view(runtime: RuntimeDependency, room: RoomDependency, index: CameraIndex) -> Response:
    """The latest frame as a JPEG, entirely blurred, with the counted heads marked."""
    if not runtime.site.web.camera_views:
        raise HTTPException(
            404,
            "camera views are off; turn them on in Set-up, or set camera_views = true under [web]",
        )
    snapshot = room.cameras[index].get_snapshot()
    if snapshot.view_image is None:
        raise HTTPException(503, f"no frame is available: {snapshot.reading.problem}")
    image = render_setup_view(snapshot.view_image, snapshot.reading.people)
    return Response(encode_jpeg(image), media_type="image/jpeg")


@router.get("/zones", name="zones")
def get_zones(room: RoomDependency, index: CameraIndex, response: Response) -> Zones:
    """The zones and ignore masks in effect. The `ETag` header identifies their version."""
    camera_zones = room.cameras[index].camera_zones
    response.headers["ETag"] = _format_etag(camera_zones)
    return camera_zones.zones


@router.put("/zones", name="draw_zones", status_code=204, dependencies=_WRITE_ACCESS)
def replace_zones(
    runtime: RuntimeDependency,
    room: RoomDependency,
    index: CameraIndex,
    request: Request,
    zones: Zones,
) -> Response:
    """Override the site file's zones persistently. 412 if `If-Match` is not the current `ETag`."""
    return _save_zones(runtime, room, index, request, zones)


@router.delete("/zones", name="drop_zones", status_code=204, dependencies=_WRITE_ACCESS)
def reset_zones(
    runtime: RuntimeDependency, room: RoomDependency, index: CameraIndex, request: Request
) -> Response:
    """Revert to the site file's zones. 412 if `If-Match` is not the current `ETag`."""
    return _save_zones(runtime, room, index, request, None)


def _save_zones(
    runtime: ServiceRuntime, room: LiveRoom, index: int, request: Request, zones: Zones | None
) -> Response:
    # A script may overwrite unconditionally. A page, which sends Origin, may be out of date.
    if "origin" in request.headers and "if-match" not in request.headers:
        raise HTTPException(428, "If-Match is required from a browser; reload the page")
    expected_etags = request.headers.get("if-match", "*")
    with runtime.config_lock:
        current_etag = _format_etag(room.cameras[index].camera_zones)
        is_current = expected_etags == "*" or current_etag in expected_etags
        if not is_current or room not in runtime.rooms:
            raise HTTPException(412, "the zones or the camera changed after they were loaded")
        saved_zones = runtime.save_zones(room, index, zones)
    return Response(status_code=204, headers={"ETag": _format_etag(saved_zones)})


def _format_etag(camera_zones: CameraZones) -> str:
    return f'"{camera_zones.version}"'

"""The route for the report of all rooms."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from headcount.service.api.history import DaysParameter
from headcount.service.api.rooms import RuntimeDependency
from headcount.service.report.document import render_report

router = APIRouter(tags=["history"])


@router.get("/report", name="report", response_class=HTMLResponse)
def get_report(runtime: RuntimeDependency, days: DaysParameter = 7) -> HTMLResponse:
    """The file that `headcount report` writes, as a download."""
    rooms = [(room.room_id, room.config) for room in runtime.rooms]
    if not rooms:
        raise HTTPException(404, "there is no room to report on")
    html = render_report(runtime.database, rooms, days, runtime.site.timezone)
    headers = {"Content-Disposition": 'attachment; filename="headcount-report.html"'}
    return HTMLResponse(html, headers=headers)

"""The route that tells a client what its token allows, without changing anything."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, HTTPException, Request

from headcount.service.api.auth import BearerCredentials, require_write_access

router = APIRouter(tags=["service"])


@dataclass(frozen=True)
class Session:
    access: Literal["anonymous", "read", "write"]


@router.get("/session", name="session")
async def get_session(request: Request, credentials: BearerCredentials) -> Session:
    """`write` with the change token, `read` with the read token, `anonymous` if none is needed."""
    try:
        await require_write_access(request, credentials)
    except HTTPException:
        return Session("read" if request.app.state.tokens.read_token else "anonymous")
    return Session("write")

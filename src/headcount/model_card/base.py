"""The base class of every section of a model card."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict


class CardSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def with_updates(self, updates: Mapping[str, object]) -> Self:
        """Return a validated copy. `model_copy` would silently accept a misspelled key."""
        return self.model_validate({**dict(self), **updates})

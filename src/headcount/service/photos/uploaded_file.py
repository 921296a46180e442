"""A file that a client sent."""

import hashlib
from dataclasses import dataclass, field


@dataclass(frozen=True)
class UploadedFile:
    name: str
    content: bytes = field(repr=False)

    def compute_sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

"""The card, the checksum and the INT8 graph in a model file's metadata."""

import hashlib
import json
from collections.abc import Mapping

from pydantic import ValidationError

from headcount.errors import ModelError, format_validation_error
from headcount.model_card.migrations import migrate_card
from headcount.model_card.schema import CARD_FORMAT, ModelCard

CARD_KEY = "headcount"
CHECKSUM_KEY = "headcount.sha256"
INT8_GRAPH_KEY = "headcount.int8"  # an ONNX model in Base64
BLANK_CHECKSUM = "0" * 64  # replaces the checksum while the file is hashed

_GRAPH_FIELD, _METADATA_FIELD = 7, 14  # field numbers of ONNX's ModelProto
_KEY_FIELD, _VALUE_FIELD = 1, 2  # and of its StringStringEntryProto


def compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_metadata(content: bytes) -> dict[str, str]:
    """Return the metadata of the ONNX file `content`, without the cost of loading its graph."""
    from google.protobuf.message import DecodeError  # slow to import; only INT8 files need it

    try:
        fields = _parse_fields(content)
        entries = [
            dict(_parse_fields(data)) for number, data in fields if number == _METADATA_FIELD
        ]
    except DecodeError:
        raise ModelError("damaged, or not an ONNX model (it is not a protobuf message)") from None
    if _GRAPH_FIELD not in dict(fields):
        raise ModelError("damaged, or not an ONNX model (it has no graph)")

    def decode_field(entry: dict[int, bytes], number: int) -> str:
        return entry.get(number, b"").decode(errors="replace")

    return {decode_field(entry, _KEY_FIELD): decode_field(entry, _VALUE_FIELD) for entry in entries}


def _parse_fields(content: bytes) -> list[tuple[int, bytes]]:
    """Return the length-delimited fields of a protobuf message, with their numbers."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    message = Empty.FromString(content)
    fields = ((field.field_number, field.data) for field in UnknownFieldSet(message))
    return [(number, data) for number, data in fields if isinstance(data, bytes)]


def read_card(content: bytes, metadata: Mapping[str, str]) -> ModelCard:
    """Verify the ONNX file `content` and return its card, migrated to the current format."""
    if CARD_KEY not in metadata:
        raise ModelError(f"not a headcount model: its ONNX metadata has no {CARD_KEY!r} key")
    try:
        fields = json.loads(metadata[CARD_KEY])
        is_newer = fields["format"] > CARD_FORMAT
    except (ValueError, KeyError, TypeError):
        raise ModelError("damaged: its card must be a JSON object with a numeric format") from None
    if is_newer:
        raise ModelError(
            f"card format {fields['format']} is newer than this version supports "
            f"(1 to {CARD_FORMAT}); upgrade headcount"
        )
    expected = metadata.get(CHECKSUM_KEY, BLANK_CHECKSUM)
    if compute_checksum(content.replace(expected.encode(), BLANK_CHECKSUM.encode())) != expected:
        raise ModelError(f"damaged or edited: its checksum does not match {CHECKSUM_KEY}")
    try:
        return ModelCard.model_validate(migrate_card(fields))
    except ValidationError as error:
        raise ModelError(f"invalid card: {format_validation_error(error)}") from None
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise ModelError(
            f"invalid card of format {fields['format']}: missing or malformed key ({error})"
        ) from None

"""Converting one input file to result rows, with the fields that `count` and `watch` print."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pyarrow as pa

from headcount.analytics.occupancy_filter import DEFAULT_HOLD_SECONDS
from headcount.analytics.zones import Zones
from headcount.batch.result_store import Row, escape_surrogates
from headcount.batch.storage import InputFile, Storage, format_os_error
from headcount.errors import HeadcountError
from headcount.inference.predictor import Predictor
from headcount.media.file_discovery import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from headcount.media.image.reader import read_image
from headcount.media.video.sources import read_frames
from headcount.pipeline.reading_sampler import finish_readings, sample_readings
from headcount.pipeline.stream_processor import StreamProcessor, compute_frame_interval

_LINE_TYPE = pa.struct({"in": pa.int64(), "out": pa.int64()})
_DWELL_TYPE = pa.struct(
    {"present": pa.list_(pa.float64()), "finished": pa.int64()}
    | dict.fromkeys(("median", "p90"), pa.float64())
)


def _build_schema(task_fields: dict[str, pa.DataType]) -> pa.Schema:
    float_list = pa.list_(pa.float64())
    return pa.schema(
        {
            "source": pa.string(),
            **task_fields,
            "points": pa.list_(float_list),
            "boxes": pa.list_(float_list),
            "scores": float_list,
            "zones": pa.map_(pa.string(), pa.int64()),
            **dict.fromkeys(("warning", "error", "version"), pa.string()),
        }
    )


def create_error_row(input_file: InputFile, message: str, *, is_transient: bool) -> Row:
    """A transient error's row has no version, so the next run retries the file."""
    return {
        "source": escape_surrogates(input_file.source),
        "error": escape_surrogates(message),
        "version": None if is_transient else input_file.version,
    }


@dataclass(frozen=True)
class BatchTask(ABC):
    zones: Zones

    input_description: ClassVar[str]
    suffixes: ClassVar[Collection[str]]
    max_part_size: ClassVar[int]
    schema: ClassVar[pa.Schema]

    @abstractmethod
    def get_manifest_fields(self) -> dict[str, object]:
        """Return this task's settings. Result directories store these keys and values."""

    @abstractmethod
    def predict_rows(self, predictor: Predictor, path: Path) -> Iterator[Row]: ...

    def process_file(
        self, predictor: Predictor, storage: Storage, input_file: InputFile
    ) -> Iterator[Row]:
        """Yield the file's rows. An error ends them with an error row and is not raised."""
        source = input_file.source
        file_columns = {"source": escape_surrogates(source), "version": input_file.version}
        try:
            with storage.provide_local_path(source) as path:
                try:
                    yield from (file_columns | row for row in self.predict_rows(predictor, path))
                except HeadcountError as error:
                    message = str(error).replace(str(path), source)
                    yield create_error_row(input_file, message, is_transient=_is_transient(error))
        except Exception as error:  # also MemoryError, which may not recur with the next file
            cause = format_os_error(error) if isinstance(error, OSError) else repr(error)
            yield create_error_row(input_file, f"{source}: {cause}", is_transient=True)


def _is_transient(error: HeadcountError) -> bool:
    """Whether the operating system caused `error`, rather than the file's content."""
    return isinstance(error.__cause__, MemoryError) or bool(getattr(error.__cause__, "errno", None))


@dataclass(frozen=True)
class CountTask(BatchTask):
    input_description = "photos"
    suffixes = IMAGE_SUFFIXES
    max_part_size = 256  # about one minute of inference
    schema = _build_schema(
        dict.fromkeys(("width", "height", "count"), pa.int64())
        | {"count_range": pa.list_(pa.int64())}
    )

    def get_manifest_fields(self) -> dict[str, object]:
        return {"command": "counting"}

    def predict_rows(self, predictor: Predictor, path: Path) -> Iterator[Row]:
        image = read_image(path, predictor.card.white_level)
        yield predictor.count_people(image, self.zones).as_json()


@dataclass(frozen=True)
class WatchTask(BatchTask):
    interval_seconds: float
    dark_is_empty: bool
    fps: float | None = None
    threshold: float | None = None
    hold_seconds: float = DEFAULT_HOLD_SECONDS

    input_description = "video files"
    suffixes = VIDEO_SUFFIXES
    max_part_size = 1
    schema = _build_schema(
        {"time": pa.float64()}
        | dict.fromkeys(("frame", "heads", "occupancy"), pa.int64())
        | {"problem": pa.string(), "track_ids": pa.list_(pa.int64()), "gap_seconds": pa.float64()}
        | {"lines": pa.map_(pa.string(), _LINE_TYPE), "dwell": pa.map_(pa.string(), _DWELL_TYPE)}
    )

    def get_manifest_fields(self) -> dict[str, object]:
        return {
            "command": "watching",
            "every": self.interval_seconds,
            "dark_is_empty": self.dark_is_empty,
            "fps": self.fps,
            "threshold": self.threshold,
            # None, so that it equals the missing key of a directory from before this setting.
            "hold": None if self.hold_seconds == DEFAULT_HOLD_SECONDS else self.hold_seconds,
        }

    def predict_rows(self, predictor: Predictor, path: Path) -> Iterator[Row]:
        predictor = predictor.with_threshold(self.threshold)
        processor = StreamProcessor(predictor, self.zones, self.dark_is_empty, self.hold_seconds)
        frame_interval = compute_frame_interval(self.zones, self.interval_seconds)
        frames = read_frames(path, frame_interval, self.fps, predictor.card.white_level)
        readings = map(processor.process_frame, frames)
        finished_readings = finish_readings(readings, processor.finish, can_read_ahead=True)
        for reading in sample_readings(finished_readings, self.interval_seconds):
            yield reading.as_json()

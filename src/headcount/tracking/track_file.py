"""Tracks as MOTChallenge text: `frame,id,left,top,width,height,score,-1,-1,-1`.

Frame numbers and pixel coordinates start at 1.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from headcount.core.detections import Detections
from headcount.core.filesystem import write_atomically
from headcount.core.reading import Reading
from headcount.errors import OutputError

_POINT_HALF_SIZE = 6  # pixels, as in `People.to_supervision`


@contextmanager
def open_track_writer(path: Path) -> Iterator[Callable[[Reading], None]]:
    """Yield a function that writes a reading's rows. They are saved even if the block raises."""
    pending_error: BaseException | None = None
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="ascii", newline="\n") as file,
    ):

        def write_reading(reading: Reading) -> None:
            try:
                file.write(format_track_rows(reading))
            except OSError as error:
                raise OutputError(f"cannot write all of {path}: {error.strerror}") from error

        try:
            yield write_reading
        except BaseException as error:
            if file.seekable() and not file.tell() and not isinstance(error, GeneratorExit):
                raise  # an empty file must not replace an earlier result
            pending_error = error
    if pending_error is not None:
        raise pending_error


def format_track_rows(reading: Reading) -> str:
    people = reading.people
    if people is None or people.track_ids is None or reading.frame is None:
        return ""
    boxes = Detections(people.points, people.scores, people.boxes).get_boxes(_POINT_HALF_SIZE)
    return "".join(
        f"{reading.frame + 1},{track_id},{x1 + 1:.2f},{y1 + 1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},"
        f"{score:.3f},-1,-1,-1\n"
        for track_id, (x1, y1, x2, y2), score in zip(
            people.track_ids.tolist(), boxes.tolist(), people.scores.tolist(), strict=True
        )
    )

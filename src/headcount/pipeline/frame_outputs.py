"""The files that `watch` writes from every processed frame: overlay, tracks and heat map."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from headcount.analytics.zones import Zones
from headcount.core.filesystem import check_writable
from headcount.core.reading import Reading
from headcount.errors import UsageError
from headcount.media.image.writer import save_image
from headcount.media.video.frames import Frame
from headcount.media.video.writer import open_video_writer, validate_video_path
from headcount.tracking.track_file import open_track_writer
from headcount.visualization.annotators import FrameAnnotator
from headcount.visualization.presence_heatmap import PresenceHeatmap

_HEATMAP_SUFFIXES = (".png", ".jpg", ".jpeg")


@dataclass(frozen=True)
class FrameOutputs:
    zones: Zones
    overlay_path: Path | None
    tracks_path: Path | None
    heatmap_path: Path | None
    blur: bool

    def __post_init__(self) -> None:
        if self.overlay_path:
            validate_video_path(self.overlay_path)
        if self.heatmap_path and self.heatmap_path.suffix not in _HEATMAP_SUFFIXES:
            suffixes = ", ".join(_HEATMAP_SUFFIXES)
            raise UsageError(f"heatmap must end in one of {suffixes}, got {self.heatmap_path}")
        other_paths = [path.resolve() for path in (self.overlay_path, self.heatmap_path) if path]
        if self.tracks_path and self.tracks_path.resolve() in other_paths:
            raise UsageError(f"tracks must differ from overlay and heatmap, got {self.tracks_path}")

    @contextmanager
    def open_writer(self) -> Iterator[Callable[[Frame, Reading], None]]:
        """Yield a function that adds one frame. The files are saved even if the block raises."""
        with ExitStack() as stack:
            heatmap = write_tracks = write_overlay = None
            if self.heatmap_path:
                check_writable(self.heatmap_path)
                heatmap = PresenceHeatmap(self.zones)
                stack.callback(_save_heatmap, heatmap, self.heatmap_path)
            if self.tracks_path:
                write_tracks = stack.enter_context(open_track_writer(self.tracks_path))
            if self.overlay_path:
                write_overlay = stack.enter_context(open_video_writer(self.overlay_path))
            annotator = FrameAnnotator(self.zones, self.blur)

            def write_frame(frame: Frame, reading: Reading) -> None:
                if heatmap:
                    heatmap.add_frame(frame.image, reading)
                if write_tracks:
                    write_tracks(reading)
                if write_overlay:
                    image = annotator.render_frame(frame.image, reading)
                    if image is not None:
                        write_overlay(frame.time, image)

            yield write_frame


def _save_heatmap(heatmap: PresenceHeatmap, path: Path) -> None:
    if (image := heatmap.render_image()) is not None:
        save_image(image, path)

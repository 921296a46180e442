"""What a predictor returns for one image. Coordinates are pixels of the original image."""

from dataclasses import dataclass, field

from headcount.analytics.zones import Zones
from headcount.core.array_types import ImageSize
from headcount.core.detections import Detections
from headcount.core.results import People
from headcount.inference.fisheye import FisheyeView
from headcount.model_card import CountIntervalConfig


@dataclass(frozen=True, eq=False)
class Candidates:
    """Detections before thresholding. A decoder may subclass this to add what `select` needs."""

    detections: Detections
    image_size: ImageSize
    # If set, the other fields describe its canvas.
    fisheye_view: FisheyeView | None = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False)
class ImagePrediction:
    """The selected detections, with the candidates that they were selected from.

    Attributes:
        detections: The heads that count, in descending score order.
        candidates: For `Predictor.select` under other thresholds.
        count_interval: The card's interval settings.
        warning: Why the count may be far too low.
        low_confidence: Candidates just under the threshold, which can extend a track.
        density_cells: From a model without points: cell centers, with their mass as the score.
    """

    detections: Detections
    candidates: Candidates
    count_interval: CountIntervalConfig
    warning: str | None = None
    low_confidence: Detections = field(default_factory=Detections.empty)
    density_cells: Detections | None = None

    @property
    def image_size(self) -> ImageSize:
        return (self.candidates.fisheye_view or self.candidates).image_size

    @property
    def candidate_detections(self) -> Detections:
        """Every candidate, counted or not, in descending score order."""
        view, detections = self.candidates.fisheye_view, self.candidates.detections
        return (view.map_detections(detections) if view else detections).sort_by_score()

    @property
    def count_range(self) -> tuple[int, int] | None:
        return self._compute_count_range(self.detections)

    def to_people(self, zones: Zones | None = None) -> People:
        """Return the public view of the detections that `zones` counts."""
        detections, zone_counts = self.detections, {}
        if zones is not None:
            detections = detections[zones.compute_count_mask(detections.points / self.image_size)]
            zone_counts = zones.count_per_zone(detections.points / self.image_size)
        return People(
            points=detections.points,
            scores=detections.scores,
            width=self.image_size.width,
            height=self.image_size.height,
            count_range=self._compute_count_range(detections),
            boxes=detections.boxes,
            zones=zone_counts,
            warning=self.warning,
            track_ids=detections.track_ids,
            people_per_m2=zones.compute_densities(zone_counts) if zones else {},
        )

    def _compute_count_range(self, detections: Detections) -> tuple[int, int] | None:
        if self.warning or self.density_cells is not None:
            return None
        return self.count_interval.compute_count_interval(detections.scores)

"""Line crossings and IDF1 on MOT15's fixed cameras, beside Roboflow's ByteTrack and `LineZone`.

    pip install --no-deps trackers
    python -m benchmarks.tracking MOT15/train [--model FILE] [--cache DIRECTORY] [--tuning-only]
        [--no-people CLIP...]

`--no-deps` keeps `opencv-python` from replacing the headless build. Both trackers get the same
detections. The baseline's score thresholds are the model's, and it is run with its default
`LineZone` threshold and with the one that has the fewest errors on the tuning sequences. The rows
"on labels" give the tracker the labeled heads as detections, to separate its errors from the
detector's.
"""

import argparse
import hashlib
import pickle
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

import headcount
from headcount.analytics.zones import Line, Zones
from headcount.core.detections import Detections
from headcount.core.events import Crossing
from headcount.core.reading import Reading
from headcount.datasets.benchmarks.mot import read_sequence
from headcount.evaluation.tracking_metrics import DEFAULT_LINES, TrackingCounts, score_readings
from headcount.inference.loading import load_predictor, resolve_model_path
from headcount.inference.preprocessing import StreamState
from headcount.media.video.sources import read_frames
from headcount.pipeline.reading_sampler import finish_readings
from headcount.pipeline.stream_analyzer import StreamAnalyzer

TUNING_SEQUENCES = ("ADL-Rundle-6", "TUD-Stadtmitte")
TEST_SEQUENCES = ("PETS09-S2L1", "Venice-2", "TUD-Campus")
FRAME_RATES = (10, 5)  # PETS09 has only 7 frames per second
LINES = (*DEFAULT_LINES, Line(name="slanted", points=((0.3, 0), (0.6, 1))))
# The other cameras are at eye level, where every head stays at the same height.
PETS_LINES = (
    Line(name="horizontal", points=((0, 0.4), (1, 0.4))),
    Line(name="bent", points=((0.1, 0.3), (0.55, 0.5), (0.9, 0.25))),
)
LINE_ZONE_THRESHOLDS = (1, 2, 3)
COLUMNS = ("true_in", "in", "true_out", "out", "missed_crossings", "false_crossings")


def get_zones(sequence):
    return Zones(lines=LINES + (PETS_LINES if sequence.name.startswith("PETS") else ()))


def load_predictions(sequence, frame_rate, model, cache_directory):
    """Return (reading, prediction) per frame, and the CPU seconds of decoding and inference."""
    predictor = load_predictor(model, threads=1)
    checksum = hashlib.sha256(resolve_model_path(model).read_bytes()).hexdigest()[:12]
    path = cache_directory / f"{checksum}-{sequence.name}-{frame_rate}.pickle"
    if not path.exists():
        state, frames, start_time = StreamState(), [], time.process_time()
        for frame in read_frames(sequence.frame_directory, 1 / frame_rate, sequence.fps):
            (output,) = predictor.run_batch([predictor.preprocess(frame.image, state, frame.time)])
            frames.append(
                (frame.index, frame.time, predictor.postprocess(output, state).candidates)
            )
        path.write_bytes(pickle.dumps((frames, time.process_time() - start_time)))
    frames, cpu_seconds = pickle.loads(path.read_bytes())
    predictions = [(Reading(t, index), predictor.select(each)) for index, t, each in frames]
    return predictions, cpu_seconds


def run_headcount(predictions, zones):
    analyzer = StreamAnalyzer(zones)
    readings = (analyzer.add_prediction(*pair) for pair in predictions)
    return list(finish_readings(readings, analyzer.finish, can_read_ahead=True))


def replace_with_labels(sequence, predictions):
    for reading, prediction in predictions:
        is_visible = (sequence.frame_indices == reading.frame) & ~sequence.is_ignored
        points, half_sizes = sequence.head_points[is_visible], sequence.head_sizes[is_visible] / 2
        boxes = np.hstack([points - half_sizes, points + half_sizes])
        heads = Detections.from_boxes(boxes, np.ones(len(boxes)))
        yield reading, replace(prediction, detections=heads, low_confidence=Detections.empty())


def run_bytetrack(predictions, zones, crossing_threshold):
    import supervision
    from trackers import ByteTrackTracker

    min_score = min(each.detections.scores.min(initial=1) for _, each in predictions)
    tracker = ByteTrackTracker(
        frame_rate=(len(predictions) - 1) / predictions[-1][0].time,
        track_activation_threshold=min_score,
        high_conf_det_threshold=min_score,
    )
    line_zones = [  # a bent line is one `LineZone` per segment
        (
            line.name,
            supervision.LineZone(
                supervision.Point(*end),  # its "in" is to the left
                supervision.Point(*start),
                triggering_anchors=[supervision.Position.CENTER],
                minimum_crossing_threshold=crossing_threshold,
            ),
        )
        for line in zones.lines
        for start, end in pairwise(zones.normalize_line(line) * predictions[0][1].image_size)
    ]
    readings = []
    for reading, prediction in predictions:
        confident = prediction.detections
        detections = Detections.concatenate([confident, prediction.low_confidence])
        # The model's threshold varies by frame, so low-confidence scores are put under its minimum.
        is_confident = np.arange(len(detections)) < len(confident)
        scores = np.where(is_confident, detections.scores, 0.99 * min_score)
        tracked = tracker.update(supervision.Detections(detections.boxes, confidence=scores))
        tracked = tracked[tracked.tracker_id >= 0]
        crossings = [
            Crossing(name, direction, reading.time, track_id)
            for name, line_zone in line_zones
            for direction, mask in zip(("in", "out"), line_zone.trigger(tracked), strict=True)
            for track_id in tracked.tracker_id[mask]
        ]
        heads = Detections.from_boxes(tracked.xyxy, np.ones(len(tracked)))
        heads = replace(heads, track_ids=tracked.tracker_id)
        people = replace(prediction, detections=heads).to_people()
        readings.append(replace(reading, people=people, crossings=tuple(crossings)))
    return readings


def print_row(name, tracker_name, counts):
    metrics = counts.compute_metrics()
    cells = "".join(f"{metrics[key]:9}" for key in COLUMNS)
    print(f"{name:16}{tracker_name:14}{cells}{metrics['crossing_f1']:9.3f}{metrics['idf1']:9.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--model", default="video")
    parser.add_argument("--cache", type=Path, help="keeps the detections between runs")
    parser.add_argument("--tuning-only", action="store_true")
    parser.add_argument("--no-people", nargs="*", default=[], help="clips with motion and no head")
    arguments = parser.parse_args()
    for path in arguments.no_people:
        readings = headcount.watch(path, arguments.model, zones=Zones(lines=LINES + PETS_LINES))
        print(f"{Path(path).name}: {sum(len(reading.crossings) for reading in readings)} crossings")
    groups = {"tuning": TUNING_SEQUENCES} | (
        {} if arguments.tuning_only else {"test": TEST_SEQUENCES}
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        cache_directory = arguments.cache or Path(temporary_directory)
        cache_directory.mkdir(parents=True, exist_ok=True)
        for frame_rate in FRAME_RATES:
            load = partial(
                load_predictions,
                frame_rate=frame_rate,
                model=arguments.model,
                cache_directory=cache_directory,
            )
            headers = ("true in", "in", "true out", "out", "missed", "false", "F1", "IDF1")
            print(f"\n{f'{frame_rate} fps':30}" + "".join(f"{header:>9}" for header in headers))
            compare_trackers(arguments.directory, groups, load)


def compare_trackers(directory, groups, load):
    trackers = {"headcount": run_headcount} | {
        f"ByteTrack {threshold}": partial(run_bytetrack, crossing_threshold=threshold)
        for threshold in LINE_ZONE_THRESHOLDS
    }
    for group_name, names in groups.items():
        totals = defaultdict(TrackingCounts)
        for name in names:
            sequence = read_sequence(directory / name)
            zones, (predictions, detector_seconds) = get_zones(sequence), load(sequence)
            for tracker_name, run_tracker in trackers.items():
                counts = score_readings(sequence, zones, run_tracker(predictions, zones))
                totals[tracker_name] += counts
                print_row(name, tracker_name, counts)
            readings = run_headcount(replace_with_labels(sequence, predictions), zones)
            totals["on labels"] += score_readings(sequence, zones, readings)
            start_time = time.process_time()
            run_headcount(predictions, Zones(lines=zones.lines[2:3]))  # a door camera has one line
            seconds = time.process_time() - start_time
            print(
                f"{name:16}tracking with one line: {1000 * seconds / len(predictions):.2f} CPU ms "
                f"per frame, {seconds / (seconds + detector_seconds):.1%} of the total"
            )
        for tracker_name, counts in totals.items():
            print_row(f"All {group_name}", tracker_name, counts)
        errors = {name: each.compute_metrics()["crossing_errors"] for name, each in totals.items()}
        best_name = min([*trackers][1:], key=errors.get)
        trackers = {name: trackers[name] for name in ("headcount", "ByteTrack 1", best_name)}


if __name__ == "__main__":
    main()

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from headcount.core.detections import Detections
from headcount.datasets import Sample
from headcount.evaluation import Prediction, evaluate_samples

NO_POINTS = np.empty((0, 2))


def compute_reference_ap50(samples, detections_by_sample):
    def make_annotation(image_id, box):
        bbox = [*box[:2], *(box[2:] - box[:2])]
        return {"image_id": image_id, "category_id": 1, "bbox": bbox, "area": 1, "iscrowd": 0}

    ground_truth = COCO()
    annotations = [
        make_annotation(image_index, box)
        for image_index, image_sample in enumerate(samples)
        for box in image_sample.boxes
    ]
    ground_truth.dataset = {
        "info": {},
        "images": [{"id": image_id} for image_id in range(len(samples))],
        "categories": [{"id": 1}],
        "annotations": [entry | {"id": number} for number, entry in enumerate(annotations, 1)],
    }
    ground_truth.createIndex()
    results = [
        make_annotation(image_id, box) | {"score": score}
        for image_id, detections in enumerate(map(detections_by_sample.get, samples))
        for box, score in zip(detections.boxes, detections.scores, strict=True)
    ]
    evaluator = COCOeval(ground_truth, ground_truth.loadRes(results), "bbox")
    evaluator.params.maxDets = [10_000]
    evaluator.params.iouThrs = np.array([0.5])
    evaluator.params.areaRng = evaluator.params.areaRng[:1]
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval["precision"][0, :, 0, 0, 0].mean()


@pytest.mark.parametrize("seed", range(8))
def test_ap50_equals_pycocotools(seed):
    rng, detections = np.random.default_rng(seed), {}
    for count in (0, 1, 150, *rng.integers(0, 20, 6)):
        corners = rng.integers(0, 120, (count, 2))
        true_boxes = np.hstack([corners, corners + rng.integers(12, 30, (count, 2))]).astype(float)
        boxes = np.vstack([true_boxes.repeat(rng.integers(0, 3, count), axis=0), [0, 0, 20, 20]])
        boxes += rng.integers(-4, 5, boxes.shape)
        scores = np.flip(np.sort(rng.random(len(boxes)).round(2)))
        sample = Sample("a", None, true_boxes[:, :2], true_boxes)
        detections[sample] = Detections.from_boxes(rng.permutation(boxes), scores)
    samples = list(detections)
    metrics = evaluate_samples(
        samples, lambda image_sample: Prediction(NO_POINTS, None, detections[image_sample])
    )
    assert metrics["ap50"] > 0.1
    assert metrics["ap50"] == pytest.approx(compute_reference_ap50(samples, detections), abs=1e-9)


@pytest.mark.parametrize(("ignore_boxes", "expected"), [([], 0.5), ([40, 40, 70, 70], 1)])
def test_box_in_an_ignore_region_is_not_a_false_positive(ignore_boxes, expected):
    boxes = np.array([[50.0, 50, 60, 60], [0, 0, 10, 10]])
    prediction = Prediction(NO_POINTS, None, Detections.from_boxes(boxes, np.array([0.9, 0.8])))
    sample = Sample("a", None, np.full((1, 2), 5), boxes[1:], np.reshape(ignore_boxes, (-1, 4)))
    assert evaluate_samples([sample], lambda _: prediction)["ap50"] == expected

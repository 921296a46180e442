from headcount.evaluation.count_metrics import compute_count_metrics, compute_tally_metrics


def test_count_metrics_include_empty_images():
    metrics = compute_count_metrics([0, 0, 5, 4], [0, 1, 3, 4])
    assert metrics["nmae"] == (0 + 1 + 2 / 8 + 0) / 4
    assert (metrics["score"], metrics["within_one"]) == (0.5, 0.75)


def test_bias_is_negative_for_an_undercount():
    metrics = compute_tally_metrics([0, 0, 5, 4], [0, 1, 3, 4])
    assert (metrics["bias"], metrics["mae"]) == (-0.25, 0.75)

"""Each bundled model reproduces the test-split metrics on its card.

pytest tests/accuracy --dataset-directory DIRECTORY
"""

from functools import partial

import pytest

from headcount.datasets.loader import find_benchmark_reader
from headcount.evaluation import evaluate_samples
from headcount.evaluation.model_predictions import create_prefetching_predictor
from headcount.inference.loading import BUNDLED_MODELS, load_predictor

MAX_SEARCH_DEPTH = 4
TEST_SPLIT_SUFFIX = ", test"
# Floating-point differences between CPUs move a few scores across the detection threshold.
RELATIVE_TOLERANCE = 0.01
ABSOLUTE_TOLERANCE = 0.01


def pytest_generate_tests(metafunc):
    """Load the cards only if the suite is enabled. Without cases, pytest skips the test."""
    model_names = BUNDLED_MODELS if metafunc.config.getoption("--dataset-directory") else ()
    cases = [
        (model_name, key.removesuffix(TEST_SPLIT_SUFFIX))
        for model_name in model_names
        for key in load_predictor(model_name).card.scores
        if key.endswith(TEST_SPLIT_SUFFIX)
    ]
    metafunc.parametrize(("model_name", "dataset_name"), cases)


def find_benchmarks(directory, max_depth):
    if read_benchmark := find_benchmark_reader(directory):
        yield read_benchmark(directory)
    elif max_depth:
        for subdirectory in sorted(directory.glob("[!.]*/")):
            yield from find_benchmarks(subdirectory, max_depth - 1)


@pytest.fixture(scope="module")
def datasets_by_name(pytestconfig):
    directory = pytestconfig.getoption("--dataset-directory")
    datasets = {dataset.name: dataset for dataset in find_benchmarks(directory, MAX_SEARCH_DEPTH)}
    assert datasets, f"no benchmark dataset within {MAX_SEARCH_DEPTH} levels of {directory}"
    return datasets


def test_metrics_equal_the_card(model_name, dataset_name, datasets_by_name):
    if dataset_name not in datasets_by_name:
        pytest.skip(f"{dataset_name} is not in --dataset-directory")
    expected = load_predictor(model_name).card.scores[dataset_name + TEST_SPLIT_SUFFIX]
    _, samples = datasets_by_name[dataset_name].get_split("test")
    assert len(samples) == expected["pictures"]
    assert sum(len(sample.points) for sample in samples) == expected["heads"]

    predict = create_prefetching_predictor(samples, partial(load_predictor, model_name))
    metrics = evaluate_samples(samples, predict)

    actual = {name: metrics.get(name) for name in expected}
    assert actual == pytest.approx(expected, rel=RELATIVE_TOLERANCE, abs=ABSOLUTE_TOLERANCE)

import threading
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from headcount.errors import VideoError
from headcount.inference.loading import load_predictor
from headcount.pipeline import prefetch
from headcount.pipeline.prefetch import map_images, map_with_prefetch, plan_stream_workers
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.predictors import make_fake_predictor
from test_support.rooms import make_room_image


@given(st.integers(0, 30), st.integers(1, 4))
def test_results_arrive_in_order_before_source_error(task_count, worker_count):
    submitted_items, results = [], []

    def generate_tasks():
        for index in range(task_count):
            submitted_items.append(index)
            assert index - len(results) <= 2 * worker_count
            yield partial(int, index)
        raise VideoError

    with pytest.raises(VideoError):
        for result in map_with_prefetch(generate_tasks(), worker_count):
            results.append(result)
    assert results == submitted_items == [*range(task_count)]


def test_large_image_gets_all_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(prefetch, "MAX_CONCURRENT_PIXELS", 100)
    Image.new("L", (10, 10)).save(small_path := tmp_path / "a.png")
    paths = [small_path, SAMPLE_IMAGE_PATH, "missing"]
    session_threads = map_images(paths, str, lambda threads, path: threads, int, threads=3)
    assert list(session_threads) == [1, 3, 1]


@pytest.mark.parametrize(("model", "expected"), [("photo", (2, 7)), ("video", (4, 5))])
def test_multiscale_model_gets_fewer_stream_workers(model, expected):
    session_threads = []

    def create_predictor(threads):
        session_threads.append(threads)
        return load_predictor(model)

    worker_count, _ = plan_stream_workers(create_predictor, 8)
    assert (worker_count, session_threads[-1]) == expected


def test_cancelled_task_stops_at_next_network_call():
    predictor, start_event, max_call_count = make_fake_predictor(), threading.Event(), 20_000

    def predict_repeatedly():
        start_event.set()
        for _ in range(max_call_count):
            predictor.predict_image(make_room_image())

    results = map_with_prefetch([start_event.wait, predict_repeatedly], 2)
    next(results)
    results.close()
    assert len(predictor.session.batch_sizes) < max_call_count

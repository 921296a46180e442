"""Threads, forks and prefetching do not change results, and stay within their limits."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.analytics.zones import Zones
from headcount.inference.loading import load_predictor
from headcount.media.video.sources import read_frames
from headcount.pipeline.stream_processor import StreamProcessor
from headcount.topology import persistence_pairs
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.rooms import make_room_image, write_video

MAP_STACK = np.random.default_rng(1).random((200, 50, 50), np.float32)
AFFINITY_SCRIPT = """
import json, os, sys
os.sched_setaffinity(0, json.loads(sys.argv[2]))
import headcount
headcount.count(sys.argv[1])
print(json.dumps([sorted(os.sched_getaffinity(int(id))) for id in os.listdir("/proc/self/task")]))
"""
FORK_SCRIPT = """
import os, signal, sys, time
from headcount.inference.loading import BUNDLED_MODELS, create_predictor
predictor = create_predictor(BUNDLED_MODELS["photo"].read_bytes(), threads=2)
time.sleep(0.5)  # until its worker thread blocks
if not os.fork():
    signal.alarm(30)
    del predictor
    sys.exit()
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def count_sample_image(_=None):
    return headcount.count(SAMPLE_IMAGE_PATH).points.tolist()


def compute_stack_modes():
    pairs = persistence_pairs(MAP_STACK, threads=2)
    return np.c_[pairs.image, pairs.mode].tolist()


def test_threads_share_one_predictor():
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(count_sample_image, range(4))) == [count_sample_image()] * 4


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.parametrize("function", [count_sample_image, compute_stack_modes])
def test_forked_child_gives_same_result(function):
    expected = function()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(function).get(60) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_child_can_release_an_inherited_predictor():
    subprocess.run([sys.executable, "-c", FORK_SCRIPT], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity masks")
def test_no_thread_leaves_affinity_mask():
    mask = [min(os.sched_getaffinity(0))]
    command = [sys.executable, "-c", AFFINITY_SCRIPT, SAMPLE_IMAGE_PATH, json.dumps(mask)]
    thread_masks = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert thread_masks == [mask] * len(thread_masks)


def test_closing_watch_stops_its_threads(tmp_path):
    thread_count = threading.active_count()
    readings = headcount.watch(write_video(tmp_path / "a.mp4", [make_room_image()] * 20), every=0)
    next(readings)
    readings.close()
    assert threading.active_count() <= thread_count


def test_prefetched_frames_give_sequential_results(tmp_path):
    frames = [make_room_image(index % 4) for index in range(12)]
    frames[5] = frames[5] // 51  # too dark to count
    video_path = write_video(tmp_path / "a.mp4", frames)
    processor = StreamProcessor(load_predictor("video"), Zones())
    expected = [processor.process_frame(frame).as_json() for frame in read_frames(video_path, 0)]
    assert [reading.as_json() for reading in headcount.watch(video_path, every=0)] == expected


def test_prefetched_images_give_sequential_results(run_cli, tmp_path):
    Image.fromarray(make_room_image()).save(tmp_path / "a.png")
    paths = [SAMPLE_IMAGE_PATH, tmp_path / "a.png", SAMPLE_IMAGE_PATH]
    lines = run_cli("count", *paths, "--format", "jsonl").stdout.splitlines()
    expected = [{"source": str(path), **headcount.count(path).as_json()} for path in paths]
    assert [*map(json.loads, lines)] == expected

"""`headcount train` in separate processes."""

import json
import os
import socket
import subprocess
import sys
import time

import torch

from headcount.inference.loading import load_predictor
from headcount.learn.engine.train import train
from headcount.learn.recipe import load_recipe
from test_support.cameras import find_free_port
from test_support.paths import HEADCOUNT_COMMAND
from test_support.training import read_flat_weights

RECIPE_TEMPLATE = """
[network]
pretrained = false
[crops]
size = 96
batch_size = 4
micro_batch_count = {micro_batch_count}
[schedule]
validation_count = 1
steps = {steps}
"""


def test_command_resumes_after_a_kill_and_learns_to_count(run_cli, tmp_path, blob_dataset):
    (tmp_path / "r.toml").write_text(RECIPE_TEMPLATE.format(steps=160, micro_batch_count=2))
    arguments = ["train", "blobs", "--out", "new/m.onnx", "--recipe", "r.toml"]
    with subprocess.Popen([*HEADCOUNT_COMMAND, *arguments], cwd=tmp_path) as process:
        while process.poll() is None and not any(tmp_path.glob("new/m.*.safetensors")):
            time.sleep(0.05)
        process.kill()
    assert "Resuming from step" in run_cli(*arguments).stderr
    assert not any(tmp_path.glob("new/m.*.safetensors"))
    result = run_cli("evaluate", "blobs", "--model", "new/m.onnx", "--format", "jsonl")
    metrics = json.loads(result.stdout)
    assert metrics["f1_small"] > 0.9 and metrics["mae"] < 1.5
    card = load_predictor(tmp_path / "new/m.onnx").card
    assert card.steps == 160 and card.trained_on[0].image_count == 22
    assert card.scores["blobs, validation"]["pictures"] == 2


def test_two_processes_equal_two_micro_batches_in_one_process(tmp_path, blob_dataset, request):
    for count in (1, 2):
        (tmp_path / f"{count}.toml").write_text(
            RECIPE_TEMPLATE.format(steps=8, micro_batch_count=count)
            + "freeze_batch_norm_at = 0.5\nmixed_precision = false"
        )
    thread_count = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(thread_count))
    torch.set_num_threads(1)  # the thread count changes the order of floating-point sums
    single_path = tmp_path / "single.onnx"
    train([blob_dataset], single_path, load_recipe(tmp_path / "2.toml"), device="cpu")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += ["--master-addr", "127.0.0.1", "--master-port", str(find_free_port())]
    arguments = ["train", "blobs", "--device", "cpu", "--out", "ddp.onnx", "--recipe", "1.toml"]
    result = subprocess.run(
        [*launcher, *HEADCOUNT_COMMAND[1:], *arguments],
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr.count("Wrote")) == (0, 1), result.stderr
    assert torch.equal(read_flat_weights(tmp_path / "ddp.onnx"), read_flat_weights(single_path))

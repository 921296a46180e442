"""Train and evaluate the ablation variants of both papers, one per core.

    python experiments/run_ablations.py DATA_DIRECTORY MODEL_DIRECTORY [PATTERN...]

DATA_DIRECTORY contains `part_A` and `mall`. Patterns such as "loss/*" select variants by name.
Each run appends a row to results.csv, and runs that have a row are skipped. Times are
single-thread CPU time, comparable only between rows from one machine.
"""

import csv
import multiprocessing
import sys
import time
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from headcount.core.cpu import count_usable_cores
from headcount.datasets import read_dataset
from headcount.errors import HeadcountError
from headcount.evaluation import evaluate_samples
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.loading import load_predictor
from headcount.learn.engine.train import train
from headcount.learn.recipe import Recipe, load_recipe

RESULTS_PATH = Path(__file__).with_name("results.csv")
METRIC_NAMES = ("mae", "rmse", "game1", "game2", "game3", "nmae", "f1_large")
PRIOR_VARIANT_NAME = "loss/lambda-1"


@dataclass(frozen=True)
class Variant:
    """A recipe file in this directory, and overrides for its tables."""

    recipe_name: str
    network: dict[str, Any] = field(default_factory=dict)
    loss: dict[str, Any] = field(default_factory=dict)
    schedule: dict[str, Any] = field(default_factory=dict)
    crops: dict[str, Any] = field(default_factory=dict)
    seed_count: int = 2


class Run(NamedTuple):
    variant_name: str
    seed: int

    @property
    def prior_run(self) -> "Run | None":
        """The run that trains this run's topology prior."""
        has_prior = "topology_prior" in VARIANTS[self.variant_name].network
        return Run(PRIOR_VARIANT_NAME, self.seed) if has_prior else None

    def get_model_path(self, model_directory: Path) -> Path:
        return model_directory / f"{self.variant_name}.{self.seed}.onnx"


MOTION_SETTINGS = {
    "single-frame": {"motion": "none"},
    "two-frames": {"motion": "previous", "dfa": "sum"},
    "difference-sum": {"dfa": "sum"},
    "difference-gate": {},
}
VGG, RESNET = {"backbone": "vgg16.tv_in1k"}, {"backbone": "resnet18.a1_in1k"}
FCHD = VGG | {"motion": "none", "hidden_layers": 1}
DETR = RESNET | {"architecture": "detr", "sfa": False, "short_side": (240, 240)}
SHORT_SCHEDULE = {"steps": 200, "learning_rate": 1e-4}  # for networks that are slow on a CPU
FULL_FRAME_CROPS = {"size": 0, "batch_size": 1}
BCE_LOSS = {"dice": 0, "bce": 1, "bce_positive_weight": 5, "persistence": 0}
VARIANTS = {
    **{
        f"loss/lambda-{weight}": Variant("topocount", loss={"persistence": weight})
        for weight in (1, 0, 0.5, 1.5, 2)
    },
    "loss/bce": Variant("topocount", loss=BCE_LOSS),
    **{f"tile/{size}": Variant("topocount", loss={"tile": size}) for size in (30, 100, 150)},
    **{f"mpsn/{name}": Variant("mpsn", settings) for name, settings in MOTION_SETTINGS.items()},
    "mpsn/flow": Variant("mpsn", {"motion": "dis"}),
    "mpsn/no-sfa": Variant("mpsn", {"sfa": False}),
    "backbone/resnet18": Variant("mpsn", RESNET),
    "backbone/vgg16": Variant("mpsn", VGG, schedule=SHORT_SCHEDULE, seed_count=1),
    "backbone/fchd": Variant("mpsn", FCHD, schedule=SHORT_SCHEDULE, seed_count=1),
    **{
        f"detr/{name}": Variant(
            "mpsn", DETR | settings, schedule=SHORT_SCHEDULE, crops=FULL_FRAME_CROPS, seed_count=1
        )
        for name, settings in MOTION_SETTINGS.items()
    },
    **{
        f"density/{architecture}{suffix}": Variant(
            "density", {"architecture": architecture} | prior
        )
        for architecture in ("bayesian", "can")
        for suffix, prior in (("", {}), ("-topocount", {"topology_prior": {}}))
    },
}


def build_recipe(run: Run) -> Recipe:
    variant = VARIANTS[run.variant_name]
    settings = load_recipe(Path(__file__).with_name(f"{variant.recipe_name}.toml")).model_dump()
    for table_name in ("network", "loss", "schedule", "crops"):
        settings[table_name] |= getattr(variant, table_name)
    settings["schedule"]["seed"] = run.seed
    return Recipe.model_validate(settings)


def execute_run(data_directory: Path, model_directory: Path, run: Run) -> dict[str, object] | None:
    """Return the run's result row, or None if training fails."""
    torch.set_num_threads(1)
    recipe, model_path = build_recipe(run), run.get_model_path(model_directory)
    is_detector = VARIANTS[run.variant_name].recipe_name == "mpsn"
    dataset_path = data_directory / ("mall" if is_detector else "part_A")
    prior_path = run.prior_run and run.prior_run.get_model_path(model_directory)
    try:
        train([dataset_path], model_path, recipe, init=prior_path)
    except HeadcountError as error:
        print(*run, error, file=sys.stderr)
        return None
    _, samples = read_dataset(dataset_path).get_split("test")
    samples = samples[:: 24 if is_detector else 1]  # Mall's consecutive frames are correlated
    predict = create_model_predictor(load_predictor(model_path, threads=1))
    start_time = time.process_time()
    predictions = {sample: predict(sample) for sample in samples}
    seconds_per_image = (time.process_time() - start_time) / len(samples)
    metrics = evaluate_samples(samples, predictions.__getitem__)
    return {
        "variant": run.variant_name,
        "seed": run.seed,
        "steps": recipe.schedule.steps,
        "megabytes": round(model_path.stat().st_size / 1e6, 1),
        "ms_per_image": round(1000 * seconds_per_image),
        **{name: round(metrics[name], 4) if name in metrics else "" for name in METRIC_NAMES},
    }


def append_result(row: dict[str, object]) -> None:
    with RESULTS_PATH.open("a", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([row.values()] if file.tell() else [row.keys(), row.values()])


def main(data_directory: Path, model_directory: Path, patterns: list[str]) -> None:
    rows = csv.DictReader(RESULTS_PATH.read_text().splitlines()) if RESULTS_PATH.exists() else []
    completed_runs = {Run(row["variant"], int(row["seed"])) for row in rows}
    pending_runs = {
        Run(name, seed)
        for name, variant in VARIANTS.items()
        for seed in range(variant.seed_count)
        if any(fnmatch(name, pattern) for pattern in patterns)
    } - completed_runs
    dependent_runs = {run for run in pending_runs if run.prior_run}
    missing_prior_runs = {
        run.prior_run
        for run in dependent_runs
        if not run.prior_run.get_model_path(model_directory).exists()
    }
    execute = partial(execute_run, data_directory, model_directory)
    with multiprocessing.get_context("spawn").Pool(
        count_usable_cores(), maxtasksperchild=1
    ) as pool:
        for runs in ((pending_runs - dependent_runs) | missing_prior_runs, dependent_runs):
            for row in filter(None, pool.imap_unordered(execute, sorted(runs))):
                print(row, flush=True)
                if Run(row["variant"], row["seed"]) not in completed_runs:
                    append_result(row)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["*"])

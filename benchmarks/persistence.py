"""`persistence_pairs` beside cripser, on 50 px tiles and one thread.

    python -m benchmarks.persistence [PHOTO...]

Both find 0-dimensional pairs with their pixels, 4-connected (cripser's `computePH`) and 8-connected
(`computePH_T`). The likelihood is the bundled model's for the photos. Noise is the worst case.
"""

import sys
import timeit
from functools import partial
from pathlib import Path

import cripser
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from headcount.inference.batching import run_tasks
from headcount.inference.loading import load_predictor
from headcount.inference.tiling import infer_tiled
from headcount.media.image.reader import read_image
from headcount.topology import persistence_pairs
from test_support.paths import SAMPLE_IMAGE_PATH

TILE_SIZE, TILE_COUNT = 50, 400  # one megapixel
CRIPSER_FUNCTIONS = {4: cripser.computePH, 8: cripser.computePH_T}


def split_into_tiles(values: NDArray[np.floating]) -> list[NDArray[np.floating]]:
    tile_indices = np.ndindex(values.shape[0] // TILE_SIZE, values.shape[1] // TILE_SIZE)
    return [
        values[y * TILE_SIZE : (y + 1) * TILE_SIZE, x * TILE_SIZE : (x + 1) * TILE_SIZE]
        for y, x in tile_indices
    ]


def count_cripser_pairs(negated_tiles: NDArray[np.float64], connectivity: int) -> int:
    return sum(len(CRIPSER_FUNCTIONS[connectivity](tile, maxdim=0)) for tile in negated_tiles)


def main(image_paths: list[str | Path]) -> None:
    noise = np.random.default_rng(0).random((1000, 1000), np.float32)
    predictor = load_predictor()
    tasks = [infer_tiled(read_image(path), predictor.card.tiling) for path in image_paths]
    maps = {
        "likelihood": [outputs["likelihood"] for outputs in run_tasks(predictor.session, tasks)],
        "blurred noise": [gaussian_filter(noise, 2)],
        "white noise": [noise],
    }
    print("ms per megapixel  connectivity  cripser  headcount  ratio")
    for name, sources in maps.items():
        tiles = np.resize(
            [tile for values in sources for tile in split_into_tiles(values)],
            (TILE_COUNT, TILE_SIZE, TILE_SIZE),
        )
        for connectivity in CRIPSER_FUNCTIONS:
            run_cripser = partial(count_cripser_pairs, -tiles.astype(np.float64), connectivity)
            run_headcount = partial(persistence_pairs, tiles, connectivity, threads=1)
            assert run_cripser() == len(run_headcount()), "the pair counts differ"
            timings = [
                [timeit.timeit(function, number=1) for function in (run_cripser, run_headcount)]
                for _ in range(15)
            ]
            baseline_ms, headcount_ms = 1000 * np.median(timings, axis=0)
            row = f"{name:17} {connectivity:12} {baseline_ms:8.1f} {headcount_ms:10.1f}"
            print(f"{row} {baseline_ms / headcount_ms:5.1f}x")


if __name__ == "__main__":
    main([*sys.argv[1:]] or [SAMPLE_IMAGE_PATH])

"""Plots of robustness results, like MPSN's Figures 4 and 5."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from headcount.core.filesystem import write_atomically
from headcount.learn.robustness.curves import RobustnessCurve

_MAX_COLUMNS = 6


def save_plots(curves: Mapping[str, RobustnessCurve], output_directory: Path) -> None:
    # Model names are plain text, and may contain characters that the font lacks.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        for name, figure in (("curves", _plot_curves(curves)), ("heat-maps", _plot_cams(curves))):
            with write_atomically(output_directory / f"{name}.png") as temporary_path:
                figure.savefig(temporary_path, format="png", dpi=110)


def _plot_curves(curves: Mapping[str, RobustnessCurve]) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    accuracy_axes, ni_axes = figure.subplots(1, 2)
    for curve in curves.values():
        accuracy_axes.plot(curve.epsilons, curve.accuracies, "o-")
        ni_axes.plot(curve.epsilons, curve.ni_values, "o-")
    metric_label = "AP50" if curve.metric_name == "ap50" else "F1"
    accuracy_axes.set(xlabel="ε", ylabel=metric_label, ylim=(0, 1))
    ni_axes.set(xlabel="ε", ylabel="NI", ylim=(0, None))
    accuracy_axes.legend(accuracy_axes.lines, curves)
    return figure


def _plot_cams(curves: Mapping[str, RobustnessCurve]) -> Figure:
    """Plot three rows per model: the perturbed frame, its motion image and the CAM."""
    epsilon_count = len(next(iter(curves.values())).epsilons)
    indices = np.unique(np.linspace(0, epsilon_count - 1, _MAX_COLUMNS).round().astype(int))
    figure = Figure(figsize=(2.6 * len(indices), 6.2 * len(curves)), layout="constrained")
    subfigures = figure.subfigures(len(curves), squeeze=False)[:, 0]
    for subfigure, (name, curve) in zip(subfigures, curves.items(), strict=True):
        subfigure.suptitle(name)
        clean_cam = curve.example_results[0].cam
        for index, column in zip(indices, subfigure.subplots(3, len(indices)).T, strict=True):
            result = curve.example_results[index]
            column[0].set_title(f"ε = {curve.epsilons[index]:g}")
            column[0].imshow(result.image)
            if result.motion_image is not None:
                column[1].imshow(result.motion_image)
            column[2].imshow(result.cam, "inferno", vmin=clean_cam.min(), vmax=clean_cam.max())
            for axes in column:
                axes.set_axis_off()
    return figure

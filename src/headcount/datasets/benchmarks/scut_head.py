"""SCUT-HEAD: Pascal VOC in which a head has the class name `person` or `head`."""

from dataclasses import replace
from pathlib import Path

from headcount.datasets.formats import voc
from headcount.datasets.sample import Dataset


def detect_part(directory: Path) -> str | None:
    """Return "A" or "B" if the annotation files have that part's published names."""
    return next(
        (part for part in "AB" if any(directory.glob(f"Annotations/Part{part}_?????.xml"))), None
    )


def read_scut_head(directory: Path) -> Dataset:
    return replace(
        voc.read_voc(directory, classes=None),
        name=f"SCUT-HEAD {detect_part(directory)}",
        attribution="Peng, Sun, Chen, Cai, Xie and Jin, ICPR 2018",
        license="academic research only",
        default_model="video",
    )

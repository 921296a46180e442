"""The `.idl` format of Brainwash and Restaurant: `"path": (x1, y1, x2, y2), ...;` per frame."""

import re
from dataclasses import replace
from pathlib import Path

from headcount.datasets.parsing import parse_floats, read_lines
from headcount.datasets.sample import ALL_SPLIT, Dataset, Sample, link_previous_frames
from headcount.errors import DatasetError

_BOX = r"\(([^()]*)\)(?:\s*:\s*-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)?"  # with an optional score
_RECORD = re.compile(rf'"([^"\0]+)"\s*(?::\s*((?:{_BOX}\s*(?:,\s*)?)*))?[;.]?')


def find_idl_files(path: Path) -> list[Path]:
    candidates = [path] if path.is_file() else path.glob("[!.]*")
    return sorted(candidate for candidate in candidates if candidate.suffix.lower() == ".idl")


def read_idl(path: Path) -> Dataset:
    """Read one file, or a directory with `NAME_train.idl`, `NAME_val.idl` and `NAME_test.idl`."""
    splits: dict[str, list[Sample]] = {}
    for idl_path in find_idl_files(path):
        split_match = re.search("(?:^|[^a-z])(train|val|test)$", idl_path.stem.lower())
        split = split_match[1] if split_match and path.is_dir() else ALL_SPLIT
        if split in splits:
            raise DatasetError(f"{path} has several .idl files for the split {split!r}; pass one")
        samples = [_parse_record(idl_path.parent, *line) for line in read_lines(idl_path)]
        splits[split] = link_previous_frames(samples)
    if len(splits) > 1:
        splits.pop(ALL_SPLIT, None)  # a file without a split name may include the test frames
    return Dataset(path.resolve().name, splits, default_model="video")


def _parse_record(directory: Path, location: str, line: str) -> Sample:
    record = _RECORD.fullmatch(line)
    box_texts = re.findall(_BOX, line.rpartition('"')[2])
    boxes = [parse_floats(location, text.split(",")) for text in box_texts]
    if not record or any(len(box) != 4 for box in boxes):
        raise DatasetError(f'{location}: expected "path": (x1, y1, x2, y2), (x1, y1, x2, y2);')
    image_name = record[1].replace("\\", "/")
    sample = Sample.from_boxes(directory / image_name, boxes)
    return replace(sample, name=image_name.rsplit(".", 1)[0])

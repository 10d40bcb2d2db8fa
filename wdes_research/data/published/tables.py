"""From the public files to a count table."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from wdes_research._utils.progress import bar
from wdes_research.data.counts import from_counts
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.published import catalogue
from wdes_research.data.published.catalogue import (
    ALIASES,
    CATALOGUE,
    CLASS_PIXELS,
    STATISTICS,
    Entry,
)
from wdes_research.data.published.downloads import checksum_error, fetch
from wdes_research.errors import unknown

CONNECTIONS = 8


def _from_percentages(path: Path, entry: Entry) -> pd.DataFrame:
    """Dataset Ninja gives each class's objects and its share of the image, to two decimals."""
    content = json.loads(path.read_bytes())
    rows = [row for row in content["data"] if row[1] in entry.parts]
    numbers = np.array([row[2:] for row in rows], float)
    # The columns are the image's two sides, its unlabelled share, and two for each class.
    percentages = numbers[:, 2::2]
    objects = numbers[:, 3::2]
    pixels = np.rint(percentages / 100 * numbers[:, :1] * numbers[:, 1:2]).astype(np.int64)
    # A class whose share was rounded to zero is still present, so it gets one pixel.
    pixels[:, 1:] = np.maximum(pixels[:, 1:], objects > 0)
    names = [entry.unlabelled, *(re.sub(r"\W", "_", name) for name in content["columns"][5::2])]
    names = ["void" if name == "neutral" else name for name in names]
    ids = [re.sub(r"(_leftImg8bit)?\.\w+$", "", row[0]) for row in rows]
    frame = pd.DataFrame(pixels.T, names, ids).groupby(level=0).sum().T
    order = sorted(frame.columns, key=lambda name: ("background" not in name, name == "void"))
    return frame[list(dict.fromkeys([*entry.classes, *order]))]


def _from_cityscapes(path: Path, entry: Entry) -> pd.DataFrame:
    """Each mask's file, and its pixels by training id. The rest of a frame is void."""
    frame = pd.DataFrame(json.loads(path.read_bytes()))
    ids = frame.pop("file").str.extract(r"([^/]+)_gtFine_", expand=False)
    pixels = frame[[str(n) for n in range(len(entry.classes))]].fillna(0).to_numpy(np.int64)
    table = pd.DataFrame(pixels, ids.tolist(), list(entry.classes))
    return table.assign(void=2048 * 1024 - pixels.sum(axis=1))


def _from_camvid(entry: Entry, progress: bool | None) -> pd.DataFrame:
    lines = [
        line for name in entry.files for line in fetch("camvid11", name).read_text().splitlines()
    ]
    names = sorted(
        (line.rpartition("CamVid/")[2] for line in lines), key=lambda name: Path(name).name
    )
    paths = []
    pool = ThreadPoolExecutor(CONNECTIONS)
    try:
        with bar("CamVid's masks", len(names), progress) as progress_bar:
            for path in pool.map(lambda name: fetch("camvid11", name), names):
                paths.append(path)
                progress_bar.update()
    finally:
        pool.shutdown(cancel_futures=True)
    checksum = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    if checksum != catalogue.CAMVID_MASKS:
        for path in paths:
            path.unlink()
        raise checksum_error("CamVid's masks")
    counts = [np.bincount(np.asarray(Image.open(path)).ravel(), minlength=12) for path in paths]
    return pd.DataFrame(counts, [path.stem for path in paths], [*entry.classes, "void"])


def local_table(entry: Entry) -> Path | None:
    """The dataset's count table under `WDES_DATA`, if there is one."""
    folder = os.environ.get("WDES_DATA")
    if not folder:
        return None
    path = Path(folder, "counts", f"{entry.table}.csv")
    return path if path.exists() else None


def is_approximate(entry: Entry) -> bool:
    """Whether the counts that `published` gives come from rounded percentages."""
    return entry.table.endswith("_approx") if local_table(entry) else STATISTICS in entry.files


def _downloaded(name: str, progress: bool | None) -> Dataset:
    entry = CATALOGUE[name]
    if STATISTICS in entry.files:
        frame = _from_percentages(fetch(name, STATISTICS), entry)
    elif CLASS_PIXELS in entry.files:
        frame = _from_cityscapes(fetch(name, CLASS_PIXELS), entry)
    else:
        frame = _from_camvid(entry, progress)
    frame = frame.iloc[id_order(list(frame.index))]
    if entry.groups:
        groups = frame.index.str.extract(f"({entry.groups.pattern})", expand=False)
        frame.insert(0, "group", groups.map(entry.groups.name_format.format))
    return from_counts(frame)


def published(name: str, read: Callable[[Path], Dataset], progress: bool | None = None) -> Dataset:
    """A public dataset: from `WDES_DATA` if it is there, and else downloaded."""
    name = ALIASES.get(name, name)
    if name not in CATALOGUE:
        raise unknown("dataset", name, CATALOGUE)
    entry = CATALOGUE[name]
    path = local_table(entry)
    data = read(path) if path else _downloaded(name, progress)
    kind = "exact counts"
    if is_approximate(entry):
        kind = "approximate counts, from rounded percentages"
    origin = replace(data.origin, sequence=entry.sequence)
    return replace(data, name=name, notes=(kind, f"made by {entry.makers}"), origin=origin)

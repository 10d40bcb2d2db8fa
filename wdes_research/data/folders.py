"""A folder of mask files: finding them, naming them, and counting them in parallel."""

import os
import time
from dataclasses import replace
from pathlib import Path

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels import assemble
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels import SUFFIXES, Tally, count_files
from wdes_research.errors import WdesError, listing, warn
from wdes_research.progress import bar

PART_FOLDERS = ("train", "training", "val", "valid", "validation", "test", "testing")
UNREAD = (".jpg", ".jpeg", ".webp", ".npy", ".npz", ".nii", ".gz", ".nrrd")
PROCESS_START = 0.6  # seconds; below about twice this, threads finish sooner


def list_files(folder: Path) -> list[Path]:
    """Every visible file below `folder`, in a fixed order, following links once."""

    def refuse(error: OSError) -> None:
        raise WdesError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")

    files: list[Path] = []
    seen = set()
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "__MACOSX")
        here = Path(root)
        files += [here / name for name in sorted(names) if not name.startswith(".")]
    return files


def name_files(folder: Path, files: list[Path]) -> tuple[list[str], list[str]]:
    """Each file's id, and the part folder that it lies in, or "" if none."""
    depth = len(folder.parts)
    paths = [(*file.parts[depth:-1], file.stem) for file in files]
    parts = [next((p for p in path[:-1] if p.lower() in PART_FOLDERS), "") for path in paths]
    ids = [
        "/".join((*(p for p in path[:-1] if p != part), path[-1]))
        for path, part in zip(paths, parts, strict=True)
    ]
    if len(set(ids)) < len(ids):
        ids = ["/".join(path) for path in paths]
    owners: dict[str, Path] = {}
    for name, file in zip(ids, files, strict=True):
        if owners.setdefault(name, file) is not file:
            raise WdesError(f"{owners[name]} and {file} share the id {name!r}. Remove one.")
    return ids, parts


def count_all(files: list[Path], options: ReadOptions) -> list[Tally]:
    """Count every file, or name all those that cannot be counted."""
    from joblib import Parallel, cpu_count, delayed

    jobs = options.jobs or cpu_count()
    results = count_files(files[:1])  # loads the decoder, which would spoil the estimate
    started = time.perf_counter()
    results += count_files(files[1:4])
    each = max((time.perf_counter() - started) / 3, 1e-4)
    size = max(1, int(0.05 / each))
    batches = [files[n : n + size] for n in range(4, len(files), size)]
    backend = "loky" if each * len(files) > 3 * PROCESS_START else "threading"
    with bar("Counting", len(files), options.progress) as progress:
        progress.update(len(results))
        run = Parallel(jobs, backend=backend, return_as="generator", batch_size=1)
        for batch in run(delayed(count_files)(batch) for batch in batches):
            results += batch
            progress.update(len(batch))
    faults = [f"\n  {f}: {r}." for f, r in zip(files, results, strict=True) if isinstance(r, str)]
    if faults:
        more = f"\n  and {len(faults) - 50:,} more" if len(faults) > 50 else ""
        raise WdesError(
            f"{len(faults):,} of {len(files):,} masks cannot be read:{''.join(faults[:50])}{more}"
        )
    return [result for result in results if not isinstance(result, str)]


def read_folder(folder: Path, options: ReadOptions) -> Dataset:
    """Count a folder of indexed masks."""
    everything = list_files(folder)
    files = [file for file in everything if file.suffix.lower() in SUFFIXES]
    if not files:
        raise WdesError(f"{folder} holds no mask. Give a folder of {', '.join(SUFFIXES)} files.")
    if others := [file.name for file in everything if file.suffix.lower() in UNREAD]:
        warn(f"{folder}: {len(others):,} files are not read as masks: {listing(others, 3)}.")
    ids, parts = name_files(folder, files)
    data = assemble(count_all(files, options), ids, str(folder), options.ignore, options.classes)
    return replace(
        data,
        notes=("a folder of indexed masks", *data.notes),
        _files=tuple(files),
        _parts=tuple(parts) if any(parts) else None,
    )

"""A piece of counting that any worker can do."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.arrays import read_npy, read_npz
from wdes_research.data.pixels.images import read_image
from wdes_research.data.pixels.matlab import read_mat
from wdes_research.data.pixels.reading import Reading
from wdes_research.data.pixels.regions import with_regions
from wdes_research.data.pixels.volumes import data_files, read_metaimage, read_nifti, read_nrrd
from wdes_research.errors import WdesError

BY_SUFFIX: dict[str, Callable[..., Reading]] = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".nii": read_nifti,
    ".gz": read_nifti,
    ".nrrd": read_nrrd,
    ".mat": read_mat,
    ".mha": read_metaimage,
    ".mhd": read_metaimage,
}


class Job(NamedTuple):
    """The call `function(path, options, *arguments)`. Error messages refer to it by `name`."""

    name: str
    function: Callable[..., Reading]
    path: Path | None
    arguments: tuple[Any, ...] = ()


def decode(path: Path, options: ReadOptions) -> Reading:
    """Count the pixels of a mask file of any kind."""
    suffix = path.suffix.lower()
    if suffix in (".tif", ".tiff"):
        from wdes_research.data.pixels.tiffs import read_tiff

        return read_tiff(path, options)
    return BY_SUFFIX.get(suffix, read_image)(path, options)


def read_mask(path: Path, options: ReadOptions, *beside: Path) -> Reading:
    """Count a mask. The files `beside` it hold its data, and the cache must watch them too."""
    reading = decode(path, options)
    return with_regions(reading) if options.counts_objects and not options.keep_pixels else reading


def files_beside(path: Path) -> tuple[Path, ...]:
    """The files that hold the data of a mask which is only a header."""
    return data_files(path) if path.name[-4:].lower() == ".mhd" else ()


def mask_job(path: Path) -> Job:
    """The job that counts a mask."""
    return Job(str(path), read_mask, path, files_beside(path))


def run_jobs(jobs: list[Job], options: ReadOptions) -> list[Reading | str]:
    """Each job's reading, or else why it has none. One file is in memory at a time."""
    results: list[Reading | str] = []
    for job in jobs:
        try:
            results.append(job.function(job.path, options, *job.arguments))
        except WdesError as error:
            results.append(str(error).rstrip("."))
        except MemoryError:
            results.append(
                "it does not fit in memory. Use fewer --jobs, or save it as a tiled TIFF"
            )
        except KeyError as error:
            results.append(f"it lacks the field {error}. Export it again")
        except Exception as error:  # decoders raise many kinds
            results.append(f"it cannot be decoded ({error}). Replace it with a sound copy")
    return results

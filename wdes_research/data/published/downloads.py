"""Fetching a public file once, with pooch."""

import os
import shutil
from pathlib import Path
from typing import Any

from wdes_research._utils.cache import cache_folder
from wdes_research.data.published.catalogue import CATALOGUE
from wdes_research.errors import WdesError

TIMEOUT = 20  # seconds without an answer


def _download(url: str, output: str, owner: Any) -> None:
    import pooch

    if "://" in url:
        pooch.HTTPDownloader(timeout=TIMEOUT)(url, output, owner)
    else:
        shutil.copyfile(Path(url).expanduser(), output)


def fetch(dataset: str, name: str) -> Path:
    """A file of a dataset, from the cache or else from its address, checked if it has a hash."""
    import pooch

    entry = CATALOGUE[dataset]
    mirror = os.environ.get("WDES_DOWNLOADS")
    url = f"{mirror.rstrip('/')}/{dataset}/{name}" if mirror else f"{entry.address}/{name}"
    path = cache_folder() / "datasets" / dataset / name
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")  # otherwise pooch prints three lines for each file
    try:
        return Path(
            pooch.retrieve(url, entry.files.get(name), path.name, path.parent, None, _download)
        )
    except OSError as error:  # those of requests are OSErrors too
        raise WdesError(
            f"Cannot download {url} ({type(error).__name__}). Check the connection and try again, "
            "or set WDES_DOWNLOADS to a copy of the files, or WDES_DATA to the count tables."
        ) from error
    except ValueError as error:
        raise checksum_error(url) from error
    finally:
        logger.setLevel(level)


def checksum_error(what: str) -> WdesError:
    """The error for a download that is not the published file."""
    return WdesError(
        f"The SHA-256 checksum of {what} is not the published one, so it was not kept. It has "
        "changed, or the download was cut short. Try again, or set WDES_DOWNLOADS to a true copy."
    )

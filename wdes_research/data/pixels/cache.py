"""A reading as the cache keeps it, and the key that it is kept under."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from wdes_research._utils.cache import file_stamp
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.reading import Reading

TALLIES = ("tally", "solid", "palette", "objects", "covered")
# A reading with this remark depends on a file that its job does not name, so it is not cached.
SIZED_BY_PHOTO = "sizes that the annotations lack are those of the photos"


def key_of(job: Job, options: ReadOptions) -> bytes | None:
    """A job's cache key, which changes with its files and options. None if it has no file."""
    paths = [path for path in (job.path, *job.arguments) if isinstance(path, Path)]
    if not paths:
        return None
    stamp = file_stamp(*paths)
    if not stamp:
        return None
    how = options.channel, options.key, options.max_pixels, options.overlap, options.measure
    what = str(paths[0].absolute()), stamp, job.function.__name__, job.arguments, options.snap
    return hashlib.sha256(ascii((what, how)).encode()).digest()


def packed(reading: Reading) -> bytes:
    """A reading as JSON. Tallies become lists of pairs, since JSON turns keys into text."""
    fields = {
        name: list(value.items()) if name in TALLIES else value
        for name, value in vars(reading).items()
        if value or (name == "nodata" and value is not None)
    }
    return json.dumps(fields).encode()


def unpacked(stored: bytes | None) -> Reading | None:
    """The reading, or None where the cache has none or a damaged one."""
    with suppress(ValueError, TypeError, AttributeError):
        pairs = json.loads(stored or b"").items()
        fields: Any = {name: dict(value) if name in TALLIES else value for name, value in pairs}
        return Reading(**fields)
    return None

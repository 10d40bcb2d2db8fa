"""The options that the readers take."""

import re
from dataclasses import dataclass, fields
from typing import Any

from wdes_research._utils.cluster import cores
from wdes_research.errors import WdesError, positive, unknown

INTERNAL = ("keep_pixels", "only_pixels")
CHANNELS = ("r", "g", "b", "a", "colour", "index", "each", "slices")
CHOICES = {"overlap": ("smaller", "later", "union"), "measure": ("pixels", "objects")}


def _parse_channel(given: Any) -> int | str:
    """A channel as its number, or as one of the words in CHANNELS that name no single channel."""
    channel = str(given).lower().replace("color", "colour")
    if channel in ("red", "green", "blue", "alpha"):
        channel = channel[0]
    if channel in ("r", "g", "b", "a"):
        return "rgba".index(channel)
    if channel.isdigit():
        return int(channel)
    if channel not in CHANNELS:
        raise unknown("channel", given, [*CHANNELS, "a number"])
    return channel


@dataclass(frozen=True)
class ReadOptions:
    """The options of `load`. `docs/formats.md` describes each."""

    format: str | None = None
    masks: str | None = None
    ignore: Any = None
    classes: Any = None
    remap: Any = None
    channel: Any = None
    key: str | None = None
    snap: bool | None = None
    physical: bool | None = None
    train_ids: bool = False
    image_size: Any = None
    max_pixels: float = 1e9
    max_labels: int = 4096
    max_annotation_mb: float = 2000
    max_depth: int = 50
    cache: bool = True
    scheduler: Any = None
    jobs: int | None = None
    progress: bool | None = None
    layout: str | None = None
    overlap: str | None = None
    measure: str = "pixels"
    max_archive_mb: float = 20_000
    # The last two are set by our own code, and never by a user.
    keep_pixels: bool = False  # the caller needs the mask's pixels as well as its counts
    only_pixels: bool = False  # the caller needs the pixels, and the counts may be skipped

    def __post_init__(self) -> None:
        cores(self.jobs)
        for name in ("pixels", "labels", "annotation_mb", "archive_mb", "depth"):
            positive(f"max_{name}", getattr(self, f"max_{name}"))
        for name, valid in CHOICES.items():
            if getattr(self, name) not in (None, *valid):
                raise unknown(name, getattr(self, name), valid)
        if self.layout is not None and self.masks is not None:
            raise WdesError("layout and masks both say which files are labels. Give one of them.")
        if self.channel is not None:
            object.__setattr__(self, "channel", _parse_channel(self.channel))
        if self.image_size is not None:
            sides = re.fullmatch(r"\W*([1-9]\d*)[x, ]+([1-9]\d*)\W*", str(self.image_size))
            if not sides:
                raise WdesError(
                    f"image_size is WIDTHxHEIGHT, as in 768x768, not {self.image_size!r}."
                )
            object.__setattr__(self, "image_size", (int(sides[1]), int(sides[2])))

    @property
    def counts_objects(self) -> bool:
        """Whether objects are counted, and not pixels."""
        return self.measure == "objects"

    @property
    def reads_whole(self) -> bool:
        """Whether masks are read in one piece and kept. Objects need that, as they span pieces."""
        return self.keep_pixels or self.counts_objects

    def check_pixels(self, pixels: float, in_pieces: bool = False) -> None:
        """Refuse a mask that is too large. One that is read in pieces may be 1,000 times larger."""
        if pixels > self.max_pixels * (1000 if in_pieces and not self.reads_whole else 1):
            raise WdesError(f"it has {pixels:,.0f} pixels, over the limit. Raise --max-pixels")


LOAD_OPTIONS = tuple(field.name for field in fields(ReadOptions) if field.name not in INTERNAL)
# The options that `split`, `audit`, `export` and `ablate` pass on to `load`.
# Those calls have `jobs` and `progress` as arguments of their own.
READ_OPTIONS = tuple(name for name in LOAD_OPTIONS if name not in ("jobs", "progress"))

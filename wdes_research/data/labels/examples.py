"""Reading a dataset's masks again, for pictures and for scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.pairs import painted

MOST_SHOWN_PIXELS = 1e8


@dataclass(frozen=True, eq=False)
class Masks:
    """By id, each image's job and the label that each of its stored values stands for."""

    images: Mapping[str, tuple[Any, dict[Any, Any]]] = field(default_factory=dict)
    names: Mapping[Any, str] = field(default_factory=dict)  # each label's class
    options: ReadOptions = field(default_factory=ReadOptions)
    colours: Mapping[int, str] = field(default_factory=dict)  # the class that each colour shows

    def __reduce__(self) -> Any:
        # Pickle it empty. A search's workers need no pixels, and annotations can be large.
        return Masks, ()

    def class_of(self, image: str, stored: Any) -> str:
        """The class of a value in an image; "void", or "" where no layer is set."""
        label = self.images[image][1].get(stored, stored)
        return "" if stored is None else self.names.get(label, "void")

    def by_class(self, image: str) -> dict[str, Array]:
        """Where each class is in an image."""
        job, _ = self.images[image]
        options = replace(self.options, max_pixels=MOST_SHOWN_PIXELS)
        reading = job.function(job.path, replace(options, keep_pixels=True), *job.arguments)
        layers = [(name, region) for name, region in reading.kept or () if name is not None]
        if not layers:
            pixels, stored = painted(reading)
            values = np.unique(pixels).tolist()
            layers = [(stored.get(value, value), pixels == value) for value in values]
        masks: dict[str, Array] = {}
        for value, region in layers:
            name = self.class_of(image, value)
            masks[name] = masks.get(name, False) | region
        return masks

"""Which classes reach which folds, and whose lack matters most."""

from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space


def coverage_prices(space: Space) -> tuple[Array, Array, Array]:
    """Whole-number prices for absences by fold and class, and for a class never trained on.

    They rank splits by, in order: classes in no training fold; `missing`; and where the gaps
    lie, test before validation before training. Also returns which folds are for training.
    """
    return space.memo("prices", lambda: _prices(space))


def _prices(space: Space) -> tuple[Array, Array, Array]:
    priority = space.parts.priority
    training = space.parts.trains
    matters = space.class_weights > 0
    absent = np.outer(2 * space.n_folds * len(matters) + 1 + priority, matters).astype(float)
    untrained = matters * (0.0 if training.all() else absent.sum() + 1)
    return absent, untrained, training.astype(np.int64)


def short_classes(profile: Profile) -> list[dict[str, Any]]:
    """A row for each class that some fold lacks: where it is absent, and how rare it is."""
    space = profile.space
    names = np.array(space.parts.names, dtype=object)
    return [
        {
            "class": space.data.classes[c],
            "images": int(profile.present[:, c].sum()),
            "groups": None if space.groups is None else int(space.holders[c]),
            "absent_from": names[profile.totals[:, c] == 0].tolist(),
            "too_rare": bool((profile.totals[:, c] == 0).sum() <= profile.allowance[c]),
        }
        for c in np.flatnonzero((profile.totals == 0).any(axis=0))
    ]

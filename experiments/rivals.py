"""Other tools, each called as its own documentation says. They need the `peers` extra."""

import numpy as np


def splitkit_folds(data, ratios, seed, grouped=False, **options):
    """A part name for each image, from splitkit."""
    import splitkit

    frame = data.to_frame().reset_index()
    total = sum(ratios.values())
    found = splitkit.split(
        frame,
        {name: ratio / total for name, ratio in ratios.items()},
        group_col="group" if grouped else "id",
        count_cols=list(data.classes),
        seed=seed,
        **options,
    )
    folds = np.empty(len(data), object)
    for name, rows in found.indices.items():
        folds[rows] = name
    return folds

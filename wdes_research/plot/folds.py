"""How the classes are spread over the folds of one split."""

from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from wdes_research.errors import WdesError, positive, unknown
from wdes_research.plot import canvas, layout
from wdes_research.results.audit import Audit
from wdes_research.results.result import Result
from wdes_research.results.wording import unit

MOST_CLASSES = 80
LABELLED_FOLDS = 12


def shares_size(split: Result | Audit) -> tuple[float, float]:
    """A figure size, in inches, at which every class can be read."""
    scorecard = split.scorecard
    name = min(canvas.LONGEST, max(map(len, scorecard.classes)))
    width = 2.6 + 0.07 * name + 0.45 * min(max(len(scorecard.sizes), 5), LABELLED_FOLDS)
    return width, max(2.6, 1.2 + 0.22 * min(len(scorecard.classes), MOST_CLASSES))


def _title(split: Result | Audit) -> str:
    return canvas.text(canvas.label_of(split) if isinstance(split, Result) else "Audited split")


def _cell_label(error: float) -> str:
    """A share's relative error as text. An error of -1 means that the share is 0."""
    if error == -1:
        return "absent"
    return f"{error:+.0%}" if abs(error) >= 0.005 else "0%"


def shares(split: Result | Audit, *, limit: float = 0.5, ax: Any = None) -> Any:
    """Draw how far each class's share in each fold is from its share in the dataset.

    Of more than 80 classes, the worst are shown.

    Parameters
    ----------
    split : Result or Audit
        The split.
    limit : float, default 0.5
        The relative error at which the colours saturate.
    ax : Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, folds=4, method="random", seed=0)
    >>> wdes.plot.shares(result).figure.savefig("figure.png")
    """
    canvas.expect(split, "shares", Result, Audit)
    scorecard = split.scorecard
    limit = positive("limit", limit)
    overall = np.array(scorecard.whole) / np.sum(scorecard.whole)
    error = np.nan_to_num(split.shares.to_numpy().T) / overall[:, None] - 1
    shown = np.argsort(-np.abs(error).mean(axis=1), kind="stable")[:MOST_CLASSES]
    shown = shown[np.argsort(-overall[shown], kind="stable")]
    (panel,) = canvas.panels(ax, 1, shares_size(split))
    image = panel.imshow(error[shown], cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    labelled = len(scorecard.sizes) <= LABELLED_FOLDS
    for (row, fold), value in np.ndenumerate(error[shown]):
        if value == -1:
            panel.add_patch(Rectangle((fold - 0.5, row - 0.5), 1, 1, color="#333333", lw=0))
        if labelled:
            label = _cell_label(value)
            colour = "white" if abs(value) > 0.6 * limit or value == -1 else "black"
            panel.text(
                fold,
                row,
                label,
                ha="center",
                va="center",
                fontsize=7,
                color=colour,
                gid=layout.CELL,
            )
    names = [
        f"{canvas.text(scorecard.classes[column])} ({100 * overall[column]:.3g}%)"
        for column in shown
    ]
    panel.set_yticks(range(len(shown)), names, fontsize=canvas.small())
    ticks = range(0, len(scorecard.sizes), 1 + len(scorecard.sizes) // 21)
    panel.set_xticks(ticks, [canvas.text(scorecard.fold_names[tick]) for tick in ticks])
    part = f" (the {len(shown)} worst classes)" if len(shown) < len(overall) else ""
    panel.set_title(_title(split) + part, fontsize="medium")
    panel.set_xlabel("Fold (black: the class is absent)" if (error[shown] == -1).any() else "Fold")
    bar: Any = {"format": PercentFormatter(1), "extend": "both", "shrink": min(1, 18 / len(shown))}
    panel.figure.colorbar(image, ax=panel, label="Share against the dataset's", **bar)
    return canvas.finish([panel])


def distribution(split: Result | Audit, name: str, *, ax: Any = None) -> Any:
    """Draw one class's pixel counts, cumulated by fold. LWD is the area between the curves.

    Parameters
    ----------
    split : Result or Audit
        The split.
    name : str
        The class.
    ax : Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, folds=4, method="random", seed=0)
    >>> wdes.plot.distribution(result, data.classes[1]).figure.savefig("figure.png")
    """
    canvas.expect(split, "distribution", Result, Audit)
    data = split.data
    name = str(name)
    if data is None:
        raise WdesError("A stored result has no counts. Open it with load_result(path, data).")
    if name not in data.classes:
        raise unknown("class", name, data.classes)
    assignment = split.assignment
    pixels = data.to_frame()[name].loc[assignment.index]
    (panel,) = canvas.panels(ax)
    for position, fold in enumerate(split.scorecard.fold_names):
        label = canvas.text(f"fold {fold}" if isinstance(fold, int) else fold)
        panel.ecdf(pixels[assignment == fold], lw=1, label=label, **canvas.line(position))
    panel.ecdf(pixels, color="#BBBBBB", lw=5, zorder=1, label="whole dataset")
    panel.set(
        xlabel=f"{unit(split.scorecard).capitalize()}s of {canvas.text(name)} in an image",
        ylabel="Cumulative share of images",
    )
    # Most images may lack the class. The axis then starts a little below their share.
    share_at_least_count = (pixels == pixels.min()).mean()
    panel.set_ylim(np.clip(share_at_least_count * 1.3 - 0.3, 0, 0.999), 1)
    panel.set_title(_title(split), fontsize="medium")
    return canvas.finish([panel], legend=canvas.legend_of([panel]))

"""`score_folds` and `compare_models`: a model's scores, and how sure they are."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research._utils.declaring import declared, given
from wdes_research._utils.outputs import PAGE, check_outputs
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.naming import VOID, selector
from wdes_research.data.loading import loaded, photo_options
from wdes_research.data.options import READ_OPTIONS, ReadOptions
from wdes_research.data.splits.buffers import Links
from wdes_research.data.splits.placing import partition_of
from wdes_research.data.splits.rounds import Partition, Round
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, refuse_unknown, unknown, warn, whole_number
from wdes_research.leakage.gathering import gather_for_split
from wdes_research.leakage.groups import components, declines_groups
from wdes_research.leakage.leaks import leaks_of
from wdes_research.leakage.metadata import with_metadata
from wdes_research.options import LeakageKeywords
from wdes_research.results.table import Table
from wdes_research.scores.confusion import ABSENT, AVERAGES, Outcomes
from wdes_research.scores.folds import FoldScores, compared
from wdes_research.scores.models import Judge, make_model
from wdes_research.scores.predictions import NONE, Predictions, read_predictions, renumbering

LEAKAGE = tuple(declared(LeakageKeywords))


class Cells(NamedTuple):
    """Confusion matrices without their zeros. A class's number is its place in `classes`."""

    classes: list[Any]
    rows: int
    row: Array
    true: Array
    predicted: Array
    pixels: Array

    def outcomes(self, counted: Any = True) -> Outcomes:
        """The sums of the cells that count."""
        size, pixels = len(self.classes), self.pixels * counted

        def by(labels: Array, weights: Array) -> Array:
            sums = np.bincount(self.row * size + labels, weights, self.rows * size)
            return sums.reshape(self.rows, size)

        right = by(self.true, pixels * (self.true == self.predicted))
        return Outcomes(self.classes, right, by(self.true, pixels), by(self.predicted, pixels))


def check_choices(absent: str, average: str = "pixels") -> None:
    """Refuse an unknown convention before any training."""
    if absent not in ABSENT:
        raise unknown("rule for absent classes", absent, ABSENT)
    if average not in AVERAGES:
        raise unknown("average", average, AVERAGES)


def _of_matrices(data: Dataset, answers: list[Array]) -> Cells:
    if len({answer.shape[-1] for answer in answers}) > 1:
        raise WdesError("The model's matrices differ in size between folds. Count every class.")
    if any(answer.ndim == 2 for answer in answers):
        answers = [
            answer.reshape(-1, *answer.shape[-2:]).sum(0, keepdims=True) for answer in answers
        ]
    matrices = np.concatenate(answers)
    names, occurs = list[Any](data.classes), np.flatnonzero(matrices.any(axis=(0, 2)))
    if matrices.shape[-1] != len(names):  # they list classes that the masks lack
        named = dict(zip(occurs.tolist(), names, strict=False)) if len(occurs) == len(names) else {}
        names = [named.get(number, number) for number in range(matrices.shape[-1])]
    row, true, predicted = places = matrices.nonzero()
    return Cells(names, len(matrices), row, true, predicted, matrices[places])


def _of_folder(data: Dataset, predictions: Predictions, held: Array, folder: Any) -> Cells:
    cells = predictions.cells
    if moved := renumbering(cells):
        text = (
            f"{folder} seems to number the classes otherwise: {listing(moved)}. Name its labels in "
            "a classes.txt in that folder."
        )
        if predictions.is_assumed:
            raise WdesError(text)
        warn(text)
    classes = pd.Index(list(dict.fromkeys([*data.classes, *cells["predicted"], NONE])), object)
    places = (classes.get_indexer(cells[side]) for side in ("true", "predicted"))
    rows = pd.Index(held).get_indexer(cells["row"])
    return Cells(
        list(classes), len(held), rows, next(places), next(places), cells["pixels"].to_numpy(float)
    )


def _ignored(data: Dataset, classes: list[Any], ignore: Any) -> Array:
    """Whether each class is named, by its label or its name; or else by its position."""
    known = data.origin.masks.names if data.origin.masks else {}
    labelled = [*known.items(), *((name, str(name)) for name in classes)]
    names = set()
    for item in as_list(ignore):
        picked = {name for label, name in labelled if selector(item)(label, name)}
        if not picked and str(item).isdecimal() and int(item) < len(classes):
            picked = (
                {str(classes[int(item)])} if not all(map(str.isdecimal, data.classes)) else set()
            )
        if not picked and str(item) not in ("none", "255"):
            raise unknown("class to ignore:", item, data.classes)
        names |= picked
    return np.array([str(name) in names for name in classes])


def _outcomes(data: Dataset, cells: Cells, ignore: Any, notes: list[str]) -> Outcomes:
    names, is_ignored = np.array(cells.classes, object), _ignored(data, cells.classes, ignore)
    # A model is not taught void. But one that never says background is wrong there.
    is_void = is_ignored & ~np.isin(np.arange(len(names)), [0, *np.unique(cells.predicted)])
    if is_void.any():
        notes.append(f"Never predicted, and so taken as void: {listing(names[is_void])}.")
    if left := names[is_ignored & ~is_void & (names != VOID)].tolist():
        notes.append(
            f"Left out of the means: {listing(left)}. What is predicted on its pixels still "
            f"counts; --remap {left[0]}=void would leave those out too."
        )
    outcomes = cells.outcomes(~is_void[cells.true])
    is_class = (names != VOID) & (names != NONE) & (outcomes.true + outcomes.claimed).any(axis=0)
    if not outcomes.true[:, is_class & ~is_ignored].any():
        raise WdesError("No pixel is left to score. Check the masks, and what is ignored.")
    return outcomes.only(is_class & ~is_ignored)


def _checked(scores: FoldScores) -> FoldScores:
    if scores.absent == "error" and (lacks := scores.lacks).any(axis=None):
        fold = lacks.any(axis=1).idxmax()
        raise WdesError(
            f"Fold {fold} has no pixel of {listing(lacks.columns[lacks.loc[fold]])}. Use fewer "
            "folds, or absent='predicted', 'skip' or 'zero'."
        )
    return scores


def _parts(partition: Partition, rounds: list[Round], cells: Cells) -> pd.Index:
    """The fold of each row of the cells."""
    sizes = [len(held) for *_, held in rounds]
    parts = pd.Index([partition.parts.names[k] for k, *_ in rounds])
    parts = parts.repeat(sizes) if cells.rows == sum(sizes) else parts
    if len(empty := parts.unique().difference(parts[np.unique(cells.row)])):
        raise WdesError(f"Fold {empty[0]} has no pixel to score. Check its masks and its matrices.")
    return parts


def judge_split(
    data: Dataset, partition: Partition, judge: Judge, absent: str, seed: int
) -> FoldScores:
    """Score each held-out fold, with no groups but those that the split records."""
    rounds = partition.rounds()
    cells = _of_matrices(data, [judge(seed, train, held) for _, train, held in rounds])
    parts = _parts(partition, rounds, cells)
    held = np.concatenate([rows for *_, rows in rounds])
    names = held if partition.groups is None else partition.groups[held]
    groups = pd.factorize(names)[0] if cells.rows == len(held) else None
    return _checked(FoldScores(_outcomes(data, cells, None, []), parts, absent, groups=groups))


def _ties(
    data: Dataset, partition: Partition, options: dict[str, Any], reading: ReadOptions
) -> tuple[Array, Array]:
    """Each image's group, and whether it has a link into its training set."""
    if declines_groups(options.get("groups")):
        partition = replace(partition, groups=None)
    account = gather_for_split(data, options, partition.parts, reading)
    for text in account.unchecked:
        warn(text)
    is_leaked = np.zeros(len(data), bool)
    for leak in leaks_of(account, replace(partition, inner={})):
        is_leaked[leak.exposed] = True
    if partition.groups is None:
        return account.chains(len(data)), is_leaked
    # The split's own record has the chains of links as it cut them.
    groupings = [groups for groups in (partition.groups, account.groups) if groups is not None]
    edges = [Links("", pd.factorize(groups)[0]).edges() for groups in groupings]
    return components(len(data), edges), is_leaked


def score_models(
    data: Any,
    split: Any,
    models: Mapping[str, Any],
    *,
    score: str = "iou",
    average: str = "pixels",
    ignore: Any = None,
    absent: str = "predicted",
    seed: int | None = None,
    report: Any = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> tuple[dict[str, FoldScores], Table | None]:
    """Each model's scores and, if there are several, their comparison."""
    refuse_unknown("option", options, [*READ_OPTIONS, *LEAKAGE])
    check_choices(absent, average)
    seed = whole_number("seed", getattr(split, "seed", 0) if seed is None else seed, 0, most=None)
    reading, options = given(options, READ_OPTIONS), given(options, LEAKAGE)
    try:
        dataset = loaded(data, reading, jobs, progress)
    except WdesError:
        if ignore is None or not isinstance(data, str | os.PathLike):
            raise
        dataset = loaded(data, {**reading, "ignore": ignore}, jobs, progress)  # as its advice says
    if "none" in as_list(ignore) and isinstance(data, str | os.PathLike):
        dataset = loaded(data, {**reading, "ignore": "none"}, jobs, progress)
    dataset = with_metadata(dataset, options.get("metadata"), options.get("group_pattern"))
    check_outputs([(report, PAGE)], split, *dataset.origin.inputs)
    partition = partition_of(dataset, split, "scored")
    if len(partition.parts.names) < 2:
        raise WdesError("The split has one part, so nothing is held out. Give one with several.")
    how = photo_options(reading, jobs, progress)
    groups, is_leaked = _ties(dataset, partition, options, how)
    scores, folders = {}, {}
    for name, model in models.items():
        if isinstance(model, str | os.PathLike):
            predictions = folders[name] = read_predictions(
                dataset, partition, Path(model).expanduser(), how
            )
            rounds, notes = predictions.rounds, list(predictions.notes)
            held = np.concatenate([rows for *_, rows in rounds])
            cells = _of_folder(dataset, predictions, held, model)
        else:
            rounds, notes, answer = partition.rounds(), [], make_model(dataset, model)
            held = np.concatenate([rows for *_, rows in rounds])
            cells = _of_matrices(dataset, [answer(seed, train, rows) for _, train, rows in rounds])
        parts = _parts(partition, rounds, cells)
        scores[name] = FoldScores(
            _outcomes(dataset, cells, ignore, notes), parts, absent, average, notes=notes
        )
        if cells.rows == len(held):
            images = {"ids": dataset.index[held], "is_leaked": is_leaked[held]}
            scores[name] = replace(scores[name], groups=pd.factorize(groups[held])[0], **images)
        elif average == "image":
            raise WdesError(
                "average='image' needs a confusion matrix for each image. Return those."
            )
        _checked(scores[name])
    comparison = compared(scores, score) if len(scores) > 1 else None
    if report is not None:
        from wdes_research.plot.report.scores import write_scores

        write_scores(dataset, scores, folders, comparison, report)
    return scores, comparison


def score_folds(
    data: Any,
    split: Any,
    model: Any,
    *,
    average: str = "pixels",
    ignore: Any = None,
    absent: str = "predicted",
    seed: int | None = None,
    report: Any = None,
    **options: Any,
) -> FoldScores:
    """Score a model on the held-out images of any split.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    split : path, dict, Series, sequence or Result
        A split: ours, a trainer's files, or a fold for each image.
    model : path, function or array
        A folder of predicted masks. Or `model(train, held)`, which trains on the first positions,
        and returns the confusion matrix of the second or one for each image; if it has a parameter
        `seed`, it gets one. Or a fixed model's matrices, one for each image.
    average : "pixels" or "image", default "pixels"
        Whether a class's pixels are pooled, or its score is averaged over the images.
    ignore : int, str or list, optional
        Classes to leave out of the means, such as the background.
    absent : "predicted", "skip", "zero" or "error", default "predicted"
        What a class counts for where it is absent. By default it scores 0 if it is predicted.
    seed : int, optional
        What the model gets. By default it is the seed of a `Result`, or else 0.
    report : path, optional
        An HTML page to write.
    **options
        `jobs`, `progress`, the options of `load`, and those of `audit` that say which images
        belong together, such as `groups`.

    Returns
    -------
    FoldScores
        Accuracy, F1 and IoU: overall with intervals, by class and by fold.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> wdes.score_folds(data, np.arange(40) % 2, matrices).folds["iou"].tolist()
    [1.0, 1.0]
    """
    refuse_unknown("option", options, [*READ_OPTIONS, *LEAKAGE, "jobs", "progress"])
    choices = {"average": average, "ignore": ignore, "absent": absent, "seed": seed}
    return score_models(data, split, {"": model}, report=report, **choices, **options)[0][""]


def compare_models(
    data: Any, split: Any, models: Mapping[str, Any], score: str = "iou", **options: Any
) -> Table:
    """Compare each model with the first, on the same groups of images.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    split : path, dict, Series, sequence or Result
        A split: ours, a trainer's files, or a fold for each image.
    models : dict
        By name, two or more models, each as `score_folds` takes it.
    score : "accuracy", "f1" or "iou", default "iou"
        The score.
    **options
        Those of `score_folds`.

    Returns
    -------
    DataFrame
        `model`, its `difference` from the first, `low`, `high`, `p` and `verdict`. The intervals
        hold together at 95%, by Bonferroni's correction, which `p` has too.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> true = data.counts[:, :, None]
    >>> models = {"guess": true * np.ones(3), "right": true * np.eye(3)}
    >>> wdes.compare_models(data, np.arange(40) % 2, models)["verdict"].tolist()
    ['better than guess']
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise WdesError("Give two models or more by name, as in {'a': folder_a, 'b': folder_b}.")
    return cast(Table, score_models(data, split, models, score=score, **options)[1])

"""`score_folds` and `compare_models`: a model's scores, and how sure they are."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research._utils.declarations import declared, given
from wdes_research._utils.outputs import PAGE, check_outputs
from wdes_research.data.dataset import Dataset
from wdes_research.data.loader import load_if_path, photo_options
from wdes_research.data.options import READ_OPTIONS, ReadOptions
from wdes_research.data.splits.buffers import Links
from wdes_research.data.splits.placement import partition_of
from wdes_research.data.splits.rounds import Partition, Round
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, refuse_unknown, unknown, warn, whole_number
from wdes_research.leakage.assembly import find_ties_for_split
from wdes_research.leakage.groups import components, declines_groups
from wdes_research.leakage.leaks import leaks_of
from wdes_research.leakage.metadata import with_metadata
from wdes_research.options import LeakageKeywords
from wdes_research.results.table import Table
from wdes_research.scores.cells import Cells, Scope
from wdes_research.scores.confusion import ABSENT, AVERAGES
from wdes_research.scores.conventions import BACKGROUNDS
from wdes_research.scores.folds import FoldScores, compared
from wdes_research.scores.models import Predictor, make_model
from wdes_research.scores.predictions import read_predictions

LEAKAGE = tuple(declared(LeakageKeywords))


def check_choices(absent: str, average: str = "pixels") -> None:
    """Refuse an unknown convention before any training."""
    if absent not in ABSENT:
        raise unknown("rule for absent classes", absent, ABSENT)
    if average not in AVERAGES:
        raise unknown("average", average, AVERAGES)


def _checked(scores: FoldScores) -> FoldScores:
    """The scores, unless a class is absent and the user has asked to stop at that."""
    if scores.absent != "error":
        return scores
    is_by_image = scores.average == "image" and scores.ids is not None
    lacks = scores.lacks
    if is_by_image:
        holds = pd.DataFrame(scores.outcomes.true > 0, scores.ids, scores.outcomes.classes)
        lacks = ~holds & holds.any()
    if lacks.any(axis=None):
        first = lacks.any(axis=1).idxmax()
        noun = "Image" if is_by_image else "Fold"
        lacking = listing(lacks.columns[lacks.loc[first]])
        other_remedy = "" if is_by_image else "fewer folds, or "
        raise WdesError(
            f"{noun} {first} has no pixel of {lacking}. Use {other_remedy}absent='predicted', "
            "'skip' or 'zero'."
        )
    return scores


def _held(rounds: list[Round]) -> Array:
    return np.concatenate([each.held for each in rounds])


def _parts(partition: Partition, rounds: list[Round], cells: Cells) -> pd.Index:
    """The fold of each row of the cells."""
    sizes = [len(each.held) for each in rounds]
    parts = pd.Index([partition.parts.names[each.part] for each in rounds])
    if cells.rows == sum(sizes):
        parts = parts.repeat(sizes)
    empty = parts.unique().difference(parts[np.unique(cells.row)])
    if len(empty):
        raise WdesError(f"Fold {empty[0]} has no pixel to score. Check its masks and its matrices.")
    return parts


def _predicted_cells(data: Dataset, rounds: list[Round], predictor: Predictor, seed: int) -> Cells:
    return Cells.of_matrices(data, [predictor(seed, each.train, each.held) for each in rounds])


def score_split(
    data: Dataset, partition: Partition, predictor: Predictor, absent: str, seed: int
) -> FoldScores:
    """Score each held-out fold, with no groups but those that the split records."""
    rounds = partition.rounds()
    cells = _predicted_cells(data, rounds, predictor, seed)
    parts = _parts(partition, rounds, cells)
    held = _held(rounds)
    names = held if partition.groups is None else partition.groups[held]
    groups = pd.factorize(names)[0] if cells.rows == len(held) else None
    outcomes = Scope.of(data, None).outcomes(cells)
    return _checked(FoldScores(outcomes, parts, absent, groups=groups))


class _Leakage(NamedTuple):
    groups: Array  # a number for each image
    is_leaked: Array  # whether each image has a link into its training set
    unchecked: Sequence[str]  # sentences on what could not be looked at


def _leakage(
    data: Dataset, partition: Partition, options: dict[str, Any], reading: ReadOptions
) -> _Leakage:
    if declines_groups(options.get("groups")):
        partition = replace(partition, groups=None)
    ties = find_ties_for_split(data, options, partition.parts, reading)
    for text in ties.unchecked:
        warn(text)
    is_leaked = np.zeros(len(data), bool)
    for leak in leaks_of(ties, replace(partition, inner={})):
        is_leaked[leak.exposed] = True
    if partition.groups is None:
        return _Leakage(ties.chains(len(data)), is_leaked, ties.unchecked)
    # The split's own record has the chains of links as it cut them.
    groupings = [groups for groups in (partition.groups, ties.groups) if groups is not None]
    edges = [Links("", pd.factorize(groups)[0]).edges() for groups in groupings]
    return _Leakage(components(len(data), edges), is_leaked, ties.unchecked)


def _load(
    data: Any, reading: dict[str, Any], ignore: Any, jobs: int | None, progress: bool | None
) -> Dataset:
    """The dataset. `ignore` is applied later, unless the masks cannot be read without it."""
    if not isinstance(data, str | os.PathLike):
        return cast(Dataset, load_if_path(data, reading, jobs, progress))
    items = as_list(ignore)
    if "none" in items:
        reading = {**reading, "ignore": "none"}
    try:
        return cast(Dataset, load_if_path(data, reading, jobs, progress))
    except WdesError:
        # Counting would make an ignored background void, and so hide every error made on it.
        void = [item for item in items if str(item).lower() not in ("0", *BACKGROUNDS)]
        if not void:
            raise
        return cast(Dataset, load_if_path(data, {**reading, "ignore": void}, jobs, progress))


def _numberings(numbering: Any, models: Mapping[str, Any]) -> dict[str, Any]:
    """The numbering of each folder. A dict whose keys are the models' names gives each its own."""
    folders = [name for name, model in models.items() if isinstance(model, str | os.PathLike)]
    is_by_model = (
        isinstance(numbering, Mapping) and len(models) > 1 and numbering.keys() <= models.keys()
    )
    numberings = dict(numbering) if is_by_model else dict.fromkeys(folders, numbering)
    if numbering is not None and (not folders or numberings.keys() - set(folders)):
        raise WdesError(
            "numbering applies to a folder of predictions, not to matrices. Leave it out."
        )
    return {name: numberings.get(name) for name in folders}


def score_models(
    data: Any,
    split: Any,
    models: Mapping[str, Any],
    *,
    score: str = "iou",
    average: str = "pixels",
    ignore: Any = None,
    absent: str = "predicted",
    numbering: Any = None,
    seed: int | None = None,
    report: Any = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> tuple[dict[str, FoldScores], Table | None]:
    """Each model's scores and, if there are several, their comparison."""
    refuse_unknown("option", options, [*READ_OPTIONS, *LEAKAGE])
    check_choices(absent, average)
    if seed is None:
        seed = getattr(split, "seed", 0)
    seed = whole_number("seed", seed, 0, most=None)
    numberings = _numberings(numbering, models)
    reading = given(options, READ_OPTIONS)
    options = given(options, LEAKAGE)
    dataset = _load(data, reading, ignore, jobs, progress)
    dataset = with_metadata(dataset, options.get("metadata"), options.get("group_pattern"))
    check_outputs([(report, PAGE)], split, *dataset.origin.inputs)
    partition = partition_of(dataset, split, "scored")
    if len(partition.parts.names) < 2:
        raise WdesError("The split has one part, so nothing is held out. Give one with several.")
    read_options = photo_options(reading, jobs, progress)
    leakage = _leakage(dataset, partition, options, read_options)

    scores = {}
    folders = {}
    for name, model in models.items():
        if name in numberings:
            scope = Scope.of(dataset, ignore)
            folder = Path(model).expanduser()
            folders[name] = read_predictions(
                dataset, partition, folder, scope.void, numberings[name], read_options
            )
            rounds = folders[name].rounds
            cells = Cells.of_table(dataset, folders[name].cells, _held(rounds))
            notes = folders[name].notes
        else:
            rounds = partition.rounds()
            cells = _predicted_cells(dataset, rounds, make_model(dataset, model), seed)
            unnamed = [number for number in cells.classes if number not in dataset.classes]
            scope = Scope.of(dataset, ignore, unnamed)
            cells = cells.without(scope.void)
            notes = []
        outcomes = scope.outcomes(cells)
        parts = _parts(partition, rounds, cells)
        notes = [*notes, *scope.notes(), *leakage.unchecked]
        roles = tuple(partition.parts.roles[each.part] for each in rounds)
        model_scores = FoldScores(outcomes, parts, absent, average, notes=notes, roles=roles)
        held = _held(rounds)
        if cells.rows == len(held):
            model_scores.ids = dataset.index[held]
            model_scores.groups = pd.factorize(leakage.groups[held])[0]
            model_scores.is_leaked = leakage.is_leaked[held]
        elif average == "image":
            raise WdesError(
                "average='image' needs a confusion matrix for each image. Return those."
            )
        scores[name] = _checked(model_scores)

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
    numbering: Any = None,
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
        Classes to leave out. The background only leaves the means; any other class is void.
    absent : "predicted", "skip", "zero" or "error", default "predicted"
        What a class counts for where it is absent. By default it scores 0 if it is predicted.
    numbering : str, int, list, dict or path, optional
        What a folder's numbers mean, where they are not the dataset's: "0=road,1=car", a class
        file, or a shift such as +1. "as-is" scores them however badly they fit.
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
    scores, _ = score_models(
        data,
        split,
        {"": model},
        average=average,
        ignore=ignore,
        absent=absent,
        numbering=numbering,
        seed=seed,
        report=report,
        **options,
    )
    return scores[""]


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
        Those of `score_folds`. `numbering` may be a dict by the models' names.

    Returns
    -------
    DataFrame
        `model`, its `difference` from the first, `low`, `high`, `p` and `verdict`. The intervals
        hold together at 95%, by Bonferroni's correction, which `p` has too.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> true = data.counts[:, :, None]
    >>> models = {"guess": true * np.ones(3) / 3, "right": true * np.eye(3)}
    >>> wdes.compare_models(data, np.arange(40) % 2, models)["verdict"].tolist()
    ['better than guess']
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise WdesError("Give two models or more by name, as in {'a': folder_a, 'b': folder_b}.")
    return cast(Table, score_models(data, split, models, score=score, **options)[1])

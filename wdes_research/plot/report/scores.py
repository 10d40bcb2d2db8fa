"""The page of one or several models' scores."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from wdes_research import plot
from wdes_research._utils.files import PathLike
from wdes_research.data.dataset import Dataset
from wdes_research.plot.report.overlays import Painter
from wdes_research.plot.report.page import picture, write_page
from wdes_research.plot.report.photos import Gallery
from wdes_research.plot.scores import class_scores_size
from wdes_research.scores.folds import FoldScores, decimals
from wdes_research.scores.predictions import Predictions

WORST = 10  # the images that are shown for each model


def _worst_images(data: Dataset, scores: FoldScores, predictions: Predictions) -> Gallery:
    painter = Painter(data)
    entries = []
    for name, iou in scores.images["iou"].nsmallest(WORST).items():
        row = data.ids.index(str(name))
        pictures: list[Any] = []
        with suppress(Exception):  # an image that is too large to draw keeps its title
            pictures = painter.beside(row, predictions.by_class(data, row))
        entries.append({"title": f"{name}: mean IoU {iou:.2f}", "photos": pictures})
    note = "A class has one colour throughout, and void is black."
    return Gallery("The worst images", note, entries)


def write_scores(
    data: Dataset,
    scores: Mapping[str, FoldScores],
    predictions: Mapping[str, Predictions],
    comparison: pd.DataFrame | None,
    path: PathLike,
) -> None:
    """Write each model's scores by class and by fold, and its worst images."""
    models = [
        {
            "name": name,
            "lines": model.headline(),
            "tables": model.tables(),
            "remarks": model.remarks(),
            "plot": picture(plot.class_scores, model, class_scores_size(model)),
            "worst": _worst_images(data, model, predictions[name]) if name in predictions else None,
        }
        for name, model in scores.items()
    ]
    first = next(iter(scores.values()))
    verdict = first.headline()
    if comparison is not None:
        verdict = [f"{row.model}: {row.verdict}." for row in comparison.itertuples()]
        comparison = comparison.map(
            lambda cell: decimals(cell) if isinstance(cell, float) else cell
        )
    write_page(
        path,
        title="Scores",
        good=first.without_leaks is None,
        verdict=verdict,
        facts=[],
        models=models,
        comparison=comparison,
    )

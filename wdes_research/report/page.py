"""One self-contained page for a result or an audit."""

import base64
import functools
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wdes_research import plot
from wdes_research.data.dataset import Dataset
from wdes_research.lookalikes.finding import LookAlikes
from wdes_research.plot.folds import shares_size
from wdes_research.report.photos import Evidence, draw_distances, gallery
from wdes_research.results import wording
from wdes_research.results.result import Result
from wdes_research.results.table import figure
from wdes_research.results.verdict import Audit
from wdes_research.support.arrays import Array
from wdes_research.support.files import PathLike, write_text
from wdes_research.version import __version__

WORST, MOST_PARTS = 10, 30


def _picture(draw: Callable[..., Any], subject: Any, size: tuple[float, float]) -> dict[str, Any]:
    canvas, png = Figure(size, layout="constrained"), io.BytesIO()  # no pyplot, so no display
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(subject, ax=canvas.add_subplot())
        canvas.savefig(png, format="png", dpi=160)
    return {"data": base64.b64encode(png.getvalue()).decode(), "width": round(100 * size[0])}


def _worst_classes(split: Result | Audit) -> pd.DataFrame:
    card, error = split.scorecard, split.breakdown("share_error").fillna(1.0)
    totals = pd.Series(card.whole, error.columns)
    relative, lwd = split.breakdown("lwd_relative").mean(), split.breakdown("lwd").mean()
    rows = [
        {
            "Class": name,
            f"share of the {wording.unit(card)}s": f"{100 * totals[name] / totals.sum():.3g}%",
            "mean share error": f"{mean:.1%}",
            wording.metric_label("lwd", card): figure(lwd[name]),
            "LWD (relative)": figure(relative[name]),
            "worst fold": f"{error[name].idxmax()} (off by {error[name].max():.1%})",
        }
        for name, mean in error.mean().nlargest(WORST).items()
    ]
    return pd.DataFrame(rows)


def _of_result(result: Result) -> dict[str, Any]:
    card = result.scorecard
    own, typical = card.metrics["lwd"] or 0.0, card.random["lwd"] or 0.0
    standing = "no better balanced than a typical random split"
    if own < typical:
        standing = (
            f"{1 - own / typical:.0%} closer to the whole dataset than a typical random split"
        )
    name = wording.metric_label("lwd", card)
    verdict = f"By {name}, this split is {standing}. {wording.coverage_lines(card)[0]}"
    by_generation = functools.partial(plot.convergence, x="generation")
    how = {"method": result.method, "fitness": result.fitness, "seed": result.seed}
    return {
        "title": "Split report",
        "good": own < typical and not card.metrics["missing"],
        "verdict": [verdict.replace("fold:", "fold."), *result.warnings],
        "facts": [
            wording.dataset_line(card),
            " ".join(result.remarks),
            wording.sizes_line(card),
        ],
        "metrics": wording.metrics_table(card),
        "footnote": wording.bound_line(card),
        "convergence": len(result.history) > 1 and _picture(by_generation, result, (6.4, 3.6)),
        "front": len(result.objectives) > 1 and _picture(plot.pareto, result, (6.4, 4.0)),
        "settings": {**how, **result.settings, "hash of the counts": card.hash, **result.versions},
    }


def _of_audit(audit: Audit) -> dict[str, Any]:
    card = audit.scorecard
    return {
        "title": "Split audit",
        "good": audit.ok and (audit.percentiles["lwd"] or 0) < 95,
        "verdict": [audit.verdict, *audit.problems, audit.advice, *audit.warnings],
        "facts": [wording.dataset_line(card), wording.sizes_line(card), *audit.remarks],
        "metrics": wording.metrics_table(card, audit.percentiles),
        "footnote": "The percentile is the share of random splits that do better.",
        "settings": {
            **audit.settings,
            "hash of the counts": card.hash,
            "wdes-research": __version__,
        },
    }


def _holders(split: Result | Audit) -> pd.DataFrame | None:
    """The images that hold each class in each part, and its objects where they are known."""
    if split.data is None:
        return None
    data, parts = split.data, split.scorecard.fold_names[:MOST_PARTS]
    folds = split.assignment.reindex(data.index).to_numpy()
    table = pd.DataFrame({"Class": data.classes})
    for part in parts:
        images = np.count_nonzero(data.counts[folds == part], axis=0)
        cells = [f"{n:,}" for n in images]
        if (objects := data.origin.objects) is not None:
            pairs = zip(cells, objects[folds == part].sum(axis=0), objects.sum(axis=0), strict=True)
            cells = [f"{own} ({n:,})" if known else own for own, n, known in pairs]
        table[f"fold {part}" if isinstance(part, int) else f"{part} "] = cells
    return table


def _write(path: PathLike, **content: Any) -> None:
    """The page has no script and loads nothing."""
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    write_text(path, jinja2.Environment(autoescape=True).from_string(source).render(**content))


def write_report(split: Result | Audit, path: PathLike, photos: Evidence | None = None) -> None:
    """Write the page of a result or an audit."""
    content = _of_result(split) if isinstance(split, Result) else _of_audit(split)
    content["settings"] = {k: v for k, v in content["settings"].items() if v is not None}
    if photos is not None and photos.rows:
        content |= {"pairs": photos.rows, "distances": _picture(draw_distances, photos, (6.4, 3))}
    _write(
        path,
        **content,
        shares=_picture(plot.shares, split, shares_size(split)),
        unit=wording.unit(split.scorecard),
        worst=_worst_classes(split),
        holders=_holders(split),
        objects=split.data is not None and split.data.origin.objects is not None,
        coverage=wording.coverage_lines(split.scorecard, most=1000),
    )


def write_duplicates(data: Dataset, found: LookAlikes, labels: Array, path: PathLike) -> None:
    """Write the page that shows each set of look-alikes."""
    members = pd.Series(labels).groupby(labels).indices.values()
    sets = sorted((own for own in members if len(own) > 1), key=len, reverse=True)
    rows = gallery(data, found, sets)
    verdict = (
        f"{sum(map(len, sets)):,} images are in {wording.counted(len(sets), 'set')} of look-alikes."
    )
    facts = [f"{data.name}: compared {found.looked_at}, at a similarity of {found.threshold:g}."]
    facts += [f"The {len(rows)} largest sets are shown."] * (len(rows) < len(sets))
    _write(path, title="Look-alikes", good=not sets, verdict=[verdict], facts=facts, sets=rows)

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
from wdes_research._utils.files import PathLike, write_text
from wdes_research.data.dataset import Dataset
from wdes_research.leakage.leaks import LEAKS
from wdes_research.leakage.lookalikes.finder import LookAlikes
from wdes_research.plot.folds import shares_size
from wdes_research.plot.report.overlays import class_gallery, odd_gallery
from wdes_research.plot.report.photos import Gallery, look_alike_sets
from wdes_research.results import summary, wording
from wdes_research.results.audit import Audit
from wdes_research.results.result import Result
from wdes_research.results.table import format_number
from wdes_research.version import __version__

WORST = 10  # the classes that are listed as the worst balanced
MOST_PARTS = 30


def picture(draw: Callable[..., Any], subject: Any, size: tuple[float, float]) -> dict[str, Any]:
    """Draw a plot for the page. It avoids pyplot, so that no display is needed."""
    canvas = Figure(size, layout="constrained")
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(subject, ax=canvas.add_subplot())
        canvas.savefig(png, format="png", dpi=160)
    return {"data": base64.b64encode(png.getvalue()).decode(), "width": round(100 * size[0])}


def _worst_classes(split: Result | Audit) -> pd.DataFrame:
    card = split.scorecard
    error = split.breakdown("share_error").fillna(1.0)
    totals = pd.Series(card.whole, error.columns)
    relative = split.breakdown("lwd_relative").mean()
    lwd = split.breakdown("lwd").mean()
    rows = [
        {
            "Class": name,
            f"share of the {wording.unit(card)}s": f"{100 * totals[name] / totals.sum():.3g}%",
            "mean share error": f"{mean:.1%}",
            wording.metric_label("lwd", card): format_number(lwd[name]),
            "LWD (relative)": format_number(relative[name]),
            "worst fold": f"{error[name].idxmax()} (off by {error[name].max():.1%})",
        }
        for name, mean in error.mean().nlargest(WORST).items()
    ]
    return pd.DataFrame(rows)


def _of_result(result: Result) -> dict[str, Any]:
    card = result.scorecard
    is_balanced = (card.metrics["lwd"] or 0.0) < (card.random["lwd"] or 0.0)
    verdict = f"{wording.balance_line(card)} {wording.coverage_lines(card)[0].rstrip(':.')}."
    by_generation = functools.partial(plot.convergence, x="generation")
    leakage = summary.leakage_line(result.leakage, result.warnings)
    may_leak = leakage.startswith((LEAKS, summary.SUSPECTED))
    search = {"method": result.method, "fitness": result.fitness, "seed": result.seed}
    return {
        "title": "Split report",
        "good": is_balanced and not card.metrics["missing"] and not may_leak,
        "verdict": [leakage, verdict, *result.warnings],
        "facts": [
            wording.dataset_line(card),
            *wording.pins_lines(card, result.settings),
            " ".join(result.remarks),
            wording.sizes_line(card),
        ],
        "metrics": wording.metrics_table(card),
        "footnote": wording.bound_line(card),
        "convergence": len(result.history) > 1 and picture(by_generation, result, (6.4, 3.6)),
        "front": len(result.objectives) > 1 and picture(plot.pareto, result, (6.4, 4.0)),
        "settings": {
            **search,
            **result.settings,
            "hash of the counts": card.hash,
            **result.versions,
        },
    }


def _of_audit(audit: Audit) -> dict[str, Any]:
    card = audit.scorecard
    leakage = summary.leakage_line(audit.leakage, audit.warnings)
    return {
        "title": "Split audit",
        "good": audit.ok and (audit.percentiles["lwd"] or 0) < 95,
        "verdict": [
            leakage,
            audit.verdict.removeprefix(leakage),
            *audit.problems,
            audit.advice,
            *audit.warnings,
        ],
        "facts": [wording.dataset_line(card), wording.sizes_line(card), *audit.remarks],
        "metrics": wording.metrics_table(card, audit.percentiles),
        "footnote": "The percentile is the share of random splits that do better.",
        "settings": {
            **audit.settings,
            "hash of the counts": card.hash,
            "wdes-research": __version__,
        },
    }


def _images_by_class(split: Result | Audit) -> pd.DataFrame | None:
    """The images that hold each class in each part, and its objects where they are known."""
    if split.data is None:
        return None
    data = split.data
    parts = split.scorecard.fold_names[:MOST_PARTS]
    folds = split.assignment.reindex(data.index).to_numpy()
    table = pd.DataFrame({"Class": data.classes})
    for part in parts:
        images = np.count_nonzero(data.counts[folds == part], axis=0)
        cells = [f"{n:,}" for n in images]
        objects = data.origin.objects
        if objects is not None:
            in_part = objects[folds == part].sum(axis=0)
            for column in np.flatnonzero(objects.sum(axis=0)):
                cells[column] += f" ({in_part[column]:,})"
        # The trailing space keeps a part that is named "Class" from replacing the first column.
        table[f"fold {part}" if isinstance(part, int) else f"{part} "] = cells
    return table


def write_page(path: PathLike, **content: Any) -> None:
    """Fill the template and write it. The page has no script and loads nothing."""
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    write_text(path, jinja2.Environment(autoescape=True).from_string(source).render(**content))


def _galleries(data: Dataset) -> dict[str, Any]:
    return {"classes": class_gallery(data), "odd": odd_gallery(data)}


def write_reading(data: Dataset, path: PathLike) -> None:
    """Write the page that shows how a dataset was read."""
    notes = [f"{note[:1].upper()}{note[1:]}." for note in data.notes]
    verdict = f"{data.name}: {len(data):,} images, {len(data.classes):,} classes."
    write_page(
        path,
        title="Dataset",
        good=not data.origin.odd,
        verdict=[verdict],
        facts=notes,
        **_galleries(data),
    )


def write_report(split: Result | Audit, path: PathLike, gallery: Gallery | None = None) -> None:
    """Write the page of a result or an audit."""
    content = _of_result(split) if isinstance(split, Result) else _of_audit(split)
    settings = content["settings"]
    content["settings"] = {name: value for name, value in settings.items() if value is not None}
    if split.data is not None:
        content |= _galleries(split.data)
    write_page(
        path,
        **content,
        gallery=gallery,
        shares=picture(plot.shares, split, shares_size(split)),
        unit=wording.unit(split.scorecard),
        worst=_worst_classes(split),
        holders=_images_by_class(split),
        objects=split.data is not None and split.data.origin.objects is not None,
        coverage=wording.coverage_lines(split.scorecard, most=1000),
    )


def write_duplicates(
    data: Dataset, look_alikes: LookAlikes, sizes: pd.Series, path: PathLike
) -> None:
    """Write the page that shows the sets of look-alikes, which have these sizes."""
    verdict = f"{sizes.sum():,} images are in {wording.counted(len(sizes), 'set')} of look-alikes."
    write_page(
        path,
        title="Look-alikes",
        good=sizes.empty,
        verdict=[verdict],
        facts=[f"{data.name}: compared {look_alikes.looked_at}."],
        gallery=look_alike_sets(data, look_alikes),
    )

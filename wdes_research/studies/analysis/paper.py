"""A study as the table of a paper: spread, the best in bold, and significance marks."""

import html
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.errors import refuse_unknown
from wdes_research.results import wording
from wdes_research.results.table import written
from wdes_research.studies.analysis import statistics
from wdes_research.studies.analysis.measures import heading, samples, sign
from wdes_research.studies.analysis.tables import StudyTable, labelled

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

STATISTICS = {
    "mean": "Mean ± standard deviation",
    "median": "Median ± half the interquartile range",
}
# For each form: how a value is set in bold, what stands before its spread, and how a mark is set.
MARKUP = {
    "latex": (r"\textbf{{{}}}", r"\,$\pm$\,", r"\rlap{{$^{{{}}}$}}"),
    "markdown": ("**{}**", " ± ", " ({})"),
    "html": ("<b>{}</b>", " ± ", "<sup>{}</sup>"),
    "text": ("*{}*", " ± ", " ({})"),
}
ROW_HEADINGS = {"dataset": "Dataset", "config": "Configuration"}
DIGITS = 3  # the significant digits of the least value in a column


def _digits(text: str) -> int:
    return sum(map(str.isdigit, text))


@dataclass(frozen=True)
class Cell:
    """A figure with its spread. `mark` is + if it beats the baseline, and - if it loses to it."""

    value: float
    spread: float
    best: bool
    mark: str
    decimals: int = 0
    spread_width: int = 0  # the digits of the longest spread in its column

    def _number(self, value: float) -> str:
        return f"{value:,.{self.decimals}f}" if np.isfinite(value) else "undefined"

    @property
    def spread_text(self) -> str:
        """The spread, at the precision of the value."""
        return self._number(self.spread) if np.isfinite(self.spread) else ""

    def render(self, form: str) -> str:
        """The cell in "latex", "markdown", "html" or "text"."""
        bold, between, raised = MARKUP[form]
        text = self._number(self.value)
        spread = self.spread_text
        if form == "latex":
            text = text.replace("-", "$-$")
            # Invisible digits give all spreads one width, so that the values line up.
            padding = self.spread_width - _digits(spread)
            if spread and padding:
                spread = rf"\phantom{{{'0' * padding}}}{spread}"
        if self.best:
            text = bold.format(text)
        if spread:
            text += between + spread
        if self.mark:
            text += raised.format(self.mark)
        return text

    def __str__(self) -> str:
        return self.render("text")


class PaperTable(StudyTable):
    """A table of `Cell`s. `attrs["note"]` explains them, and is printed under the table."""

    def _as_text(
        self, escape: Any, index: bool | None, form: str
    ) -> tuple[pd.DataFrame, list[bool]]:
        shown = self.copy()
        if "dataset" in shown and shown["dataset"].nunique() == 1:
            del shown["dataset"]
        elif "dataset" in shown:
            shown["dataset"] = shown["dataset"].mask(shown["dataset"].duplicated(), "")
        headings = ROW_HEADINGS | self.attrs.get("headings", {})
        is_numeric = [name not in ROW_HEADINGS for name in shown.columns]
        shown.columns = pd.Index([headings.get(name, name) for name in shown.columns])
        frame, _ = StudyTable._as_text(shown, escape, False, form)  # noqa: SLF001
        return frame, is_numeric

    def _repr_html_(self) -> Any:
        cells, _ = self._as_text(html.escape, None, "html")
        table = cells.to_html(index=False, escape=False)
        note = html.escape(self.attrs.get("note", ""))
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{note}</p></div>'

    def to_latex(self, buf: Any = None, *, index: bool | None = None, **options: Any) -> Any:
        """A booktabs table with a rule between datasets, and the note under it."""
        head, rule, body = super().to_latex(**options).partition("\\midrule\n")
        if "dataset" in self and self["dataset"].nunique() > 1:
            # A row whose first cell is not blank starts a new dataset.
            body = re.sub(r"(?<=\\\\\n)(?! &|\\bottomrule)", lambda _: rule, body)
        return written(head + rule + body, buf)


def _value_and_spread(scores: Array, statistic: str) -> tuple[float, float]:
    """The mean or the median of a sample, and its spread. A single score has no spread."""
    with np.errstate(invalid="ignore"):  # an undefined metric is infinity here
        value = scores.mean() if statistic == "mean" else float(np.median(scores))
        if len(scores) < 2:
            return value, np.nan
        if statistic == "mean":
            # Subtracting the first score gives equal scores a spread of exactly 0.
            return value, (scores - scores[0]).std(ddof=1)
        low, high = np.percentile(scores, [25, 75])
        return value, (high - low) / 2


def _marks(by_config: dict[str, Array], base: str, alpha: float) -> dict[str, str]:
    """+ or - for each configuration that is significantly better or worse than the baseline."""
    if base not in by_config:
        return {}
    baseline = by_config[base]
    others = {config: sample for config, sample in by_config.items() if config != base}
    p_values = np.array([statistics.rank_test(sample, baseline) for sample in others.values()])
    marks = {}
    for config, p_value in zip(others, statistics.holm(p_values), strict=True):
        if p_value < alpha:
            is_better = statistics.chance_below(others[config], baseline) > 0.5
            marks[config] = "+" if is_better else "-"
    return marks


def _cells(
    by_config: dict[str, Array],
    metric: str,
    base: str,
    alpha: float,
    statistic: str,
    infeasible: set[str],
) -> dict[str, Cell]:
    """One dataset's cells, by configuration. An infeasible configuration is never the best."""
    figures = {config: _value_and_spread(sample, statistic) for config, sample in by_config.items()}
    feasible = {config: value for config, (value, _) in figures.items() if config not in infeasible}
    best = min(feasible.values(), default=np.inf)
    marks = _marks(by_config, base, alpha)
    cells = {}
    for config, (value, spread) in figures.items():
        is_best = config in feasible and best < np.inf and bool(np.isclose(value, best, atol=0))
        cells[config] = Cell(sign(metric) * value, spread, is_best, marks.get(config, ""))
    return cells


def _infeasible(study: "Study", dataset: str) -> set[str]:
    """The configurations with a run on this dataset that did not meet its constraints."""
    return {
        run.names["config"]
        for run in study.records.good
        if run.names["dataset"] == dataset and run.breaks_constraints
    }


def _at_one_precision(column: list[Cell | None]) -> list[Cell | None]:
    """The cells of a column, all with the decimals that its least value needs."""
    values = np.abs([cell.value for cell in column if cell])
    values = values[np.isfinite(values) & (values > 0)]
    decimals = 0
    if len(values):
        least = max(values.min(), 1e-4 * values.max())  # a rounding error sets no precision
        decimals = max(0, DIGITS - 1 - int(np.floor(np.log10(least))))
    rounded = [cell and replace(cell, decimals=decimals) for cell in column]
    width = max((_digits(cell.spread_text) for cell in rounded if cell), default=0)
    return [cell and replace(cell, spread_width=width) for cell in rounded]


def _seed_counts(study: "Study") -> tuple[int, int]:
    """The fewest and the most seeds that a configuration has on a dataset."""
    counts = study.runs.groupby(["dataset", "config"])["seed"].nunique()
    return int(counts.min()), int(counts.max())


def too_few_seeds(study: "Study", alpha: float) -> str:
    """A sentence, if even samples that lie wholly apart would not differ significantly."""
    _, seeds = _seed_counts(study)
    tests = study.runs["config"].nunique() - 1
    enough = seeds
    while tests * statistics.rank_test(np.arange(enough), np.arange(enough) + enough) >= alpha:
        enough += 1
    if enough == seeds:
        return ""
    return (
        f"With only {wording.counted(seeds, 'seed')}, the test is too weak to show a difference. "
        f"It needs at least {enough}."
    )


def _note(study: "Study", of_metric: str, base: str, alpha: float, statistic: str) -> str:
    fewest, most = _seed_counts(study)
    seeds = wording.counted(most, "seed")
    if fewest < most:
        seeds = f"{fewest} to {seeds}"
    failed = len(study.failures)
    best = "the best"
    if any(run.breaks_constraints for run in study.records.good):
        best = "the best that met its constraints"
    sentences = [
        f"{STATISTICS[statistic]}{of_metric} over {seeds}; {best} is bold. + or -: better or worse "
        f"than {base} (Mann-Whitney with Holm's correction, p < {alpha:g}).",
        too_few_seeds(study, alpha),
        *study.notes,
        f"{failed} failed runs are left out." if failed else "",
    ]
    return " ".join(filter(None, sentences))


def paper_table(
    study: "Study", metrics: list[str], base: str, alpha: float, statistic: str, columns: str
) -> PaperTable:
    """A column for each metric, with the datasets below each other; or one for each dataset."""
    refuse_unknown("statistic", [statistic], STATISTICS)
    refuse_unknown("kind of columns:", [columns], ("metric", "dataset"))
    cells = {}
    for metric in metrics:
        for dataset, by_config in samples(study, metric):
            infeasible = _infeasible(study, dataset)
            own_cells = _cells(by_config, metric, base, alpha, statistic, infeasible)
            for config, cell in own_cells.items():
                cells[metric, dataset, config] = cell
    headings = {metric: heading(study, metric) for metric in metrics}
    of_metric = ""
    by_heading: dict[str, list[Cell | None]] = {}
    if columns == "metric":
        rows = study.runs[["dataset", "config"]].drop_duplicates()
        for metric in metrics:
            by_heading[metric] = [
                cells.get((metric, name, config)) for name, config in rows.to_numpy()
            ]
    else:
        rows = study.runs[["config"]].drop_duplicates()
        for dataset in study.runs["dataset"].unique():
            for metric in metrics:
                is_alone = len(metrics) == 1 and dataset not in ROW_HEADINGS
                name = dataset if is_alone else f"{dataset}: {headings[metric]}"
                by_heading[name] = [
                    cells.get((metric, dataset, config)) for config in rows["config"]
                ]
        of_metric = f" of {headings[metrics[0]]}" if len(metrics) == 1 else ""
        headings = {}
    labels = study.records.labels
    table = PaperTable(rows.to_numpy(), columns=rows.columns, dtype=object)
    table["config"] = table["config"].map(labels.short)
    for name, column in by_heading.items():
        table[name] = pd.Series(_at_one_precision(column), dtype=object)
    table.attrs["headings"] = headings
    return labelled(table, labels, _note(study, of_metric, base, alpha, statistic))

"""A study as the table of a paper: spread, the best in bold, and significance marks."""

import html
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.errors import unknown
from wdes_research.results import wording
from wdes_research.results.table import Table, format_number, written
from wdes_research.studies.analysis import statistics
from wdes_research.studies.analysis.measures import samples, sign

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

STATISTICS = {
    "mean": "Mean ± standard deviation",
    "median": "Median ± half the interquartile range",
}
MARKUP = {
    "latex": (r"\textbf{{{}}}", r" $\pm$ ", "$^{{{}}}$"),
    "markdown": ("**{}**", " ± ", " ({})"),
    "html": ("<b>{}</b>", " ± ", "<sup>{}</sup>"),
    "text": ("*{}*", " ± ", " ({})"),
}


@dataclass(frozen=True)
class Cell:
    """A figure with its spread. `mark` is + if it beats the baseline, and - if it loses to it."""

    value: float
    spread: float
    best: bool
    mark: str

    def render(self, form: str) -> str:
        """The cell in "latex", "markdown", "html" or "text"."""
        bold, between, raised = MARKUP[form]
        value, spread = (_number(value, form) for value in (self.value, self.spread))
        text = bold.format(value) if self.best else value
        text += between + spread if np.isfinite(self.spread) else ""
        return text + (raised.format(self.mark) if self.mark else "")

    def __str__(self) -> str:
        return self.render("text")


def _number(value: float, form: str) -> str:
    text = format_number(value if np.isfinite(value) else None)
    return re.sub(r"e-0?(\d+)", r"$\\cdot 10^{-\1}$", text) if form == "latex" else text


class PaperTable(Table):
    """A table of `Cell`s. `attrs["note"]` explains them, and is printed under the table."""

    @property
    def _constructor(self) -> type["PaperTable"]:
        return PaperTable

    def _as_text(
        self, escape: Any, index: bool | None, form: str
    ) -> tuple[pd.DataFrame, list[bool]]:
        frame, _ = super()._as_text(escape, False, form)
        if "dataset" in frame:
            frame["dataset"] = frame["dataset"].mask(frame["dataset"].duplicated(), "")
        numeric = [name not in ("dataset", "config") for name in self.columns]
        return frame.set_axis([escape(_heading(name)) for name in self.columns], axis=1), numeric

    def _repr_html_(self) -> Any:
        table = self._as_text(html.escape, None, "html")[0].to_html(index=False, escape=False)
        note = html.escape(self.attrs.get("note", ""))
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{note}</p></div>'

    def to_latex(self, buf: Any = None, *, index: bool | None = None, **options: Any) -> Any:
        """A booktabs table with a rule between datasets, and the note under it."""
        head, rule, body = super().to_latex(**options).partition("\\midrule\n")
        if "dataset" in self:
            body = re.sub(r"(?<=\\\\\n)(?! &|\\bottomrule)", lambda _: rule, body)
        return written(head + rule + body, buf)


def _heading(name: str) -> str:
    return {"dataset": "Dataset", "config": "Configuration"}.get(name, wording.metric_label(name))


def _summary(scores: Array, statistic: str) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):  # an undefined metric is infinity here
        if statistic == "mean":
            # Less the first, so that equal values have no spread from rounding.
            return scores.mean(), (scores - scores[0]).std(ddof=1) if len(scores) > 1 else np.nan
        low, high = np.percentile(scores, [25, 75])
        return float(np.median(scores)), (high - low) / 2 if len(scores) > 1 else np.nan


def _cells(
    by_config: dict[str, Array], metric: str, base: str, alpha: float, statistic: str
) -> dict[str, Cell]:
    figures = {config: _summary(sample, statistic) for config, sample in by_config.items()}
    best, marks = min(value for value, _ in figures.values()), {}
    if base in by_config:
        others = {config: sample for config, sample in by_config.items() if config != base}
        p = np.array([statistics.rank_test(sample, by_config[base]) for sample in others.values()])
        for (config, sample), adjusted in zip(others.items(), statistics.holm(p), strict=True):
            if adjusted < alpha:
                marks[config] = (
                    "+" if statistics.chance_below(sample, by_config[base]) > 0.5 else "-"
                )
    return {
        config: Cell(
            sign(metric) * value,
            spread,
            bool(np.isclose(value, best, atol=0)) and best < np.inf,
            marks.get(config, ""),
        )
        for config, (value, spread) in figures.items()
    }


def too_few_seeds(study: "Study", alpha: float) -> str:
    """A sentence, if even samples that lie wholly apart would not differ significantly."""
    seeds, tests = study.runs["seed"].nunique(), study.runs["config"].nunique() - 1
    if tests * statistics.rank_test(np.arange(seeds), np.arange(seeds) + seeds) < alpha:
        return ""
    return f"With only {wording.counted(seeds, 'seed')}, the test is too weak to show a difference."


def paper_table(
    study: "Study", metrics: list[str], base: str, alpha: float, statistic: str
) -> PaperTable:
    """A row for each dataset and configuration, and a column for each metric."""
    if statistic not in STATISTICS:
        raise unknown("statistic", statistic, STATISTICS)
    cells = {
        (metric, dataset): _cells(by_config, metric, base, alpha, statistic)
        for metric in metrics
        for dataset, by_config in samples(study, metric)
    }
    pairs = study.runs[["dataset", "config"]].drop_duplicates().to_numpy()
    rows = [[d, c, *(cells.get((m, d), {}).get(c) for m in metrics)] for d, c in pairs]
    table = PaperTable(rows, columns=["dataset", "config", *metrics], dtype=object)
    failed = len(study.failures)
    sentences = [
        f"{STATISTICS[statistic]} over {wording.counted(study.runs['seed'].nunique(), 'seed')}; "
        f"the best is bold. + or -: better or worse than {base} (Mann-Whitney with Holm's "
        f"correction, p < {alpha:g}).",
        too_few_seeds(study, alpha),
        *study.notes,
        f"{failed} failed runs are left out." if failed else "",
    ]
    table.attrs["note"] = " ".join(filter(None, sentences))
    return table

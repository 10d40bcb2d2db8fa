"""`AblationPath`: the steps from one configuration to another."""

from dataclasses import dataclass
from typing import Any

from wdes_research.results import wording
from wdes_research.results.table import Table, format_number
from wdes_research.studies.analysis.study import Study


@dataclass(repr=False, eq=False)
class AblationPath(wording.Summarised):
    """The way from one configuration to another. `ablation_path` returns one.

    Attributes
    ----------
    steps : DataFrame
        The source, and then a row for each changed `setting`: its new `value`, and the metric's
        `median` with a 95% interval. With several datasets that is a ratio to the source.
    study : Study
        The runs of these steps.
    metric : str
        What they were judged by.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> ends = {"source": {"method": "wdes"}, "target": {"population": 4}}
    >>> len(wdes.ablation_path(data, 2, **ends, evaluations=150, seeds=2, jobs=1).steps)
    2
    """

    steps: Table
    study: Study
    metric: str

    def _blocks(self) -> list[Any]:
        table = self.steps.map(
            lambda cell: format_number(cell) if isinstance(cell, float) else str(cell)
        )
        table.loc[0, "value"] = ""
        head = f"Median {self.metric} as the settings change in turn, the most helpful first:"
        return [[head, *self.study.notes], table]

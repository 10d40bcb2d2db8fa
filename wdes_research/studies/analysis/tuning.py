"""`Tuning`: the trials of a search for settings, and how the best held up on fresh seeds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wdes_research.results import wording
from wdes_research.results.table import Table, format_number
from wdes_research.studies.analysis.study import Study

UNTUNED = "untuned"
TUNED = "tuned"
PATH_ADVICE = "To see which of these changes bring the gain, give ablation_path target=tuning.best."


def setting_text(setting: Any) -> str:
    """A setting as a study's labels show it, such as `swap(k=4)`."""
    if isinstance(setting, tuple) and isinstance(setting[-1], Mapping):
        component, parameters = setting
        arguments = ", ".join(f"{name}={setting_text(value)}" for name, value in parameters.items())
        return f"{getattr(component, '__name__', component)}({arguments})"
    return format_number(setting) if isinstance(setting, float) else str(setting)


@dataclass(repr=False, eq=False)
class Tuning(wording.Summarised):
    """The outcome of a search for settings. `tune` returns one.

    Attributes
    ----------
    best : dict
        Keywords for `split`.
    trials : DataFrame
        `ratio` is the metric divided by the untuned one's, as a geometric mean over the datasets.
        `runs` is how many runs a trial was given. Its `state` is "pruned" if it was dropped early.
    confirmation : Study
        The untuned and the tuned settings, on seeds that no trial used.
    metric : str
        What was minimised.
    optuna : optuna.Study
        The trials, for Optuna's plots. With `out`, its dashboard opens `trials.log`.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> options = {"evaluations": 100, "trials": 8, "seeds": 1, "confirm": 2, "jobs": 1}
    >>> tuning = wdes.tune(data, 2, space={"population": (4, 20)}, **options)
    >>> len(tuning.trials)
    8
    """

    best: dict[str, Any]
    trials: Table
    confirmation: Study
    metric: str
    optuna: Any
    _importance: Callable[[], dict[str, float]]

    def importance(self) -> pd.Series:
        """Say how much each setting matters for being among the best trials.

        This is PED-ANOVA: how narrowly the best trials agree on it, within the ranges that were
        searched. It is not what the tuned value gains over the default; `ablation_path` says that.

        Returns
        -------
        Series
            Shares that add up to 1.
        """
        return pd.Series(self._importance(), name="importance", dtype=float).rename_axis("setting")

    def _blocks(self) -> list[Any]:
        states = self.trials["state"]
        outcomes = {"complete": "ran to the end", "pruned": "dropped early", "fail": "failed"}
        counts = [
            f"{(states == state).sum()} {words}"
            for state, words in outcomes.items()
            if state in set(states)
        ]
        shown = {name: setting_text(value) for name, value in self.best.items()}
        compared = self.confirmation.compare(self.metric, UNTUNED)
        tuned = compared[compared["config"] == TUNED]
        table = tuned[["median", "ratio"]].map(format_number).assign(verdict=tuned["verdict"])
        table.insert(0, "dataset", tuned["dataset"])
        return [
            [
                f"{wording.counted(len(states), 'trial')}: {', '.join(counts)}. The best: "
                + ", ".join(f"{name}={value}" for name, value in shown.items()),
                f"Its {self.metric} on {self.confirmation.runs['seed'].nunique()} fresh seeds, and "
                "the ratio to the untuned settings:",
            ],
            table,
            [PATH_ADVICE],
        ]

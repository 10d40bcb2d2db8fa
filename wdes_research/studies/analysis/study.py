"""`Study`: the tables of an ablation, and their analysis."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.files import PathLike
from wdes_research.data.splits.stored import read_partition
from wdes_research.errors import WdesError, listing, number, refuse_unknown, unknown, warn
from wdes_research.fitness.objective import objective
from wdes_research.fitness.specs import metric_specs
from wdes_research.problem.profile import LABELS, Profile
from wdes_research.request.problem import Problem
from wdes_research.results import wording
from wdes_research.results.result import References, Result, Solution, solution_of
from wdes_research.results.table import Table, format_number
from wdes_research.studies.analysis import measures, statistics
from wdes_research.studies.analysis import runs as tables
from wdes_research.studies.analysis.anova import anova
from wdes_research.studies.analysis.caveats import caveats, identical, unequal_costs
from wdes_research.studies.analysis.effects import effects
from wdes_research.studies.analysis.friedman import Friedman, friedman
from wdes_research.studies.analysis.indicators import add_indicators
from wdes_research.studies.analysis.ioh import write_ioh
from wdes_research.studies.analysis.packing import unpack
from wdes_research.studies.analysis.paper import paper_table, too_few_seeds
from wdes_research.studies.analysis.runs import Record
from wdes_research.studies.analysis.targets import time_to_target

NO_SPLITS = (
    "This study was stored without its splits, so it has no score or result. Run it again to "
    "keep them."
)


class Study(wording.Summarised):
    """Runs of several configurations, each scored on every metric. `ablate` returns one.

    Attributes
    ----------
    runs : DataFrame
        A row for each dataset, configuration and seed.
    fronts : DataFrame
        A row for each point of each run's Pareto front.
    factors : list of str
        The settings that were varied.
    metrics : list of str
        The usual metrics, and those that were added.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> configs = {"chance": {"method": "best_of_random"}, "paper": {"method": "wdes"}}
    >>> study = wdes.ablate(data, 2, configs=configs, evaluations=200, seeds=3, jobs=1)
    >>> study.score("js").compare("js")["config"].tolist()
    ['chance', 'paper']
    """

    runs: Table  # a row for each dataset, configuration and seed
    fronts: Table  # a row for each run and point of its Pareto front
    factors: list[str]
    metrics: list[str]  # the usual ones, and those that were added

    def __init__(
        self, index: Record, records: Mapping[str, Record], problems: Callable[[str], Problem]
    ) -> None:
        self._index, self._records, self._problems = index, records, problems
        self._ended = list(tables.ended(index, records))
        self.runs, self.fronts = (
            tables.run_table(index, records),
            tables.front_table(index, records),
        )
        self.factors, self.metrics = index["factors"], [*LABELS, *index.get("scores", ())]
        self._rate_fronts()

    def _rate_fronts(self) -> None:
        records = [record for _, _, record in self._ended]
        self._references = add_indicators(
            self.runs, records, self._index.get("reference_fronts", {})
        )

    @cached_property
    def histories(self) -> Table:
        """A row for each run and generation."""
        return tables.history_table(self._index, self._records)

    @property
    def references(self) -> dict[tuple[str, str], References]:
        """By dataset and configuration: the objectives of random splits, IPS and the bound."""
        good = ((row, record) for _, row, record in self._ended if record["error"] is None)
        return {(row["dataset"], row["config"]): record["references"] for row, record in good}

    @property
    def notes(self) -> list[str]:
        """What a reader of the comparisons must know."""
        has_splits = all("problem" in entry for entry in self._index["runs"])
        return ([] if has_splits else [NO_SPLITS]) + caveats(self._ended, self.runs)

    def _problem(self, entry: Record) -> Problem:
        if "problem" not in entry:
            raise WdesError(NO_SPLITS)
        return self._problems(entry["problem"])

    def score(self, fitness: Any) -> "Study":
        """Add a metric to every run, from the stored splits.

        Parameters
        ----------
        fitness : str, function or list
            Any fitness, or several.

        Returns
        -------
        Study
            This study.
        """
        for spec in metric_specs(fitness):
            name, goals = str(spec), {}
            if name in LABELS:
                continue
            if (name in self.runs and name not in self.metrics) or name in measures.OTHER_MEASURES:
                raise WdesError(f"A study has a column {name!r}. Give the fitness another name.")
            values = np.full(len(self._ended), np.nan)
            for n, (entry, _, record) in enumerate(self._ended):
                if record["error"] is None:
                    problem = self._problem(entry)
                    if entry["problem"] not in goals:
                        goals[entry["problem"]] = objective(problem, spec)
                    profile = Profile.of(problem.space, unpack(record["split"]))
                    values[n] = goals[entry["problem"]].reported(profile)
            if name not in self.runs:  # where a loaded study has it
                self.runs.insert(self.runs.columns.get_loc(self.metrics[-1]) + 1, name, np.nan)
            self.runs[name] = pd.Series(values)
            self.metrics = list(dict.fromkeys([*self.metrics, name]))
            scores = dict(
                zip((entry["key"] for entry, _, _ in self._ended), values.tolist(), strict=True)
            )
            self._index = {**self._index, "scores": {**self._index.get("scores", {}), name: scores}}
        self._rate_fronts()
        return self

    def result(
        self, config: Any = None, seed: int | None = None, dataset: str | None = None
    ) -> Result:
        """Give one run as a whole result.

        Parameters
        ----------
        config : str or dict, optional
            A label, a method, or a dict of factors. It is needed if there are several.
        seed : int, optional
            The run's seed; the first by default.
        dataset : str, optional
            It is needed if there are several.

        Returns
        -------
        Result
            With its split, history and front.
        """
        if config is None and self.runs["config"].nunique() > 1:
            raise WdesError(f"Name a configuration: {listing(self.runs['config'].unique(), 12)}.")
        label = self._baseline(config)
        runs = [run for run in self._ended if run[1]["config"] == label]
        for key, wanted in (("dataset", dataset), ("seed", seed)):
            known = list(dict.fromkeys(row[key] for _, row, _ in runs))
            if wanted is None and key == "dataset" and len(known) > 1:
                raise WdesError(f"Name a dataset: {listing(known, 12)}.")
            if wanted is not None and wanted not in known:
                raise unknown(key, wanted, known)
            runs = [run for run in runs if run[1][key] == (known[0] if wanted is None else wanted)]
        entry, row, record = runs[0]
        if record["error"] is not None:
            raise WdesError(f"This run failed, so it has no result: {record['error']}")
        problem = self._problem(entry)

        def solution(split: str, values: list[float]) -> Solution:
            return solution_of(problem, unpack(split), values)

        best = solution(record["split"], record["values"])
        best.scorecard.metrics.update(record["metrics"])
        inner = {int(k): read_partition(inner) for k, inner in record.get("inner", {}).items()}
        return Result(
            {
                **record,
                "method": row["method"],
                "seed": row["seed"],
                "trace": tables.trace_of(record),
            },
            tables.history_of(record["columns"], record["history"]),
            problem.data,
            problem.data.index,
            best,
            list(map(solution, record["front_splits"], record["front"])),
            record["references"].copy,
        ).with_inner(inner)

    @property
    def failures(self) -> Table:
        """The runs that failed, with their errors."""
        return Table(
            self.runs.loc[self.runs["error"].notna(), ["dataset", "config", "seed", "error"]]
        )

    def summary(self, metric: str = "lwd") -> Table:
        """Describe a metric by dataset and configuration.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.

        Returns
        -------
        DataFrame
            The median with its 95% interval, which takes six seeds; the mean, the standard
            deviation, and the median cost and time.
        """
        rows = []
        for (dataset, config), runs in measures.scored(self, metric).groupby(
            ["dataset", "config"], sort=False
        ):
            values = runs[metric].astype(float)
            ranked = values.fillna(np.inf).to_numpy()
            low, high = statistics.median_interval(ranked)
            rows.append(
                {
                    "dataset": dataset,
                    "config": config,
                    "runs": len(runs),
                    "median": np.median(ranked),
                }
                | {"low": low, "high": high, "mean": values.mean(), "std": values.std()}
                | {"cost": runs["cost"].median(), "seconds": runs["seconds"].median()}
            )
        return self._noted(Table(rows).replace(np.inf, np.nan))

    def _baseline(self, baseline: Any) -> str:
        configs = self.runs.drop_duplicates("config")
        if isinstance(baseline, dict):
            for name, value in baseline.items():
                if name not in (*self.factors, "method", "fitness"):
                    raise unknown("factor", name, self.factors)
                configs = configs[configs[name] == value]
            if len(configs) != 1:
                raise WdesError(
                    f"{baseline} picks {len(configs)} configurations. It must pick one."
                )
        elif baseline is not None:
            labels = {
                str(config.get("full_label")): config["label"] for config in self._index["configs"]
            }
            named = configs[configs["config"] == baseline]
            if named.empty:
                in_full = configs["config"] == labels.get(baseline)
                named = configs[in_full | (configs["method"] == baseline)]
            if len(named) != 1:
                raise unknown("configuration", baseline, configs["config"])
            configs = named
        return str(configs["config"].iloc[0])

    def compare(self, metric: str = "lwd", baseline: Any = None, alpha: float = 0.05) -> Table:
        """Set each configuration against a baseline.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.
        baseline : str or dict, optional
            A label, or a dict of factors. By default it is the first configuration.
        alpha : float, default 0.05
            The level of significance.

        Returns
        -------
        DataFrame
            `p` is Mann-Whitney's exact one, and `p_holm` is corrected within each dataset. `a12` is
            the chance that a run beats one of the baseline's, with its 95% interval.
        """
        base, alpha = self._baseline(baseline), number("alpha", alpha, 0, 1)
        pieces, twins = [], next((same for same in identical(self._ended) if base in same), [])
        for dataset, samples in measures.samples(self, metric):
            if base not in samples:
                raise WdesError(f"The baseline {base!r} has no run on {dataset}. Choose another.")
            theirs, rows = samples[base], []
            for config, ours in samples.items():
                row = {"dataset": dataset, "config": config, "median": np.median(ours)}
                if config != base:
                    effect = statistics.a12(ours, theirs)
                    row |= dict(zip(("a12", "a12_low", "a12_high"), effect, strict=True))
                    row["p"] = statistics.rank_test(ours, theirs)
                rows.append(row)
            columns = ["dataset", "config", "median", "ratio", "a12", "a12_low", "a12_high", "p"]
            table = pd.DataFrame(rows, columns=columns)
            table["ratio"] = table["median"] / np.median(theirs)
            tested = table["config"] != base
            table["p_holm"] = table["p"].astype(float)
            table.loc[tested, "p_holm"] = statistics.holm(table.loc[tested, "p"].to_numpy(float))
            table["verdict"] = np.select(
                [
                    ~tested,
                    table["config"].isin(twins),
                    table["p_holm"] >= alpha,
                    table["a12"] > 0.5,
                ],
                ["baseline", "identical", "not significant", "better"],
                "worse",
            )
            costs = self.runs[self.runs["dataset"] == dataset].groupby("config")["cost"].median()
            table["cost"] = table["config"].map(costs)
            pieces.append(table)
        result = Table(pd.concat(pieces, ignore_index=True))
        if doubt := too_few_seeds(self, alpha):
            warn(doubt)
        result["median"] *= measures.sign(metric)
        return self._noted(Table(result.replace([np.inf, -np.inf], np.nan)))

    def ranks(self, metric: str = "lwd") -> Table:
        """Rank the configurations by their medians.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.

        Returns
        -------
        DataFrame
            The rank on each dataset, where 1 is best, and the mean rank.
        """
        ranks = measures.medians(self, metric).rank(na_option="bottom")
        ranks.insert(0, "mean_rank", ranks.mean(axis=1))
        return self._noted(
            Table(ranks.sort_values("mean_rank", kind="stable").reset_index(names="config"))
        )

    def table(
        self,
        metrics: Sequence[str] | str = ("sd", "pld", "lwd"),
        baseline: Any = None,
        alpha: float = 0.05,
        statistic: str = "mean",
    ) -> Table:
        """Make the table of a paper, for `to_latex` or `to_markdown`.

        Parameters
        ----------
        metrics : list of str, default ("sd", "pld", "lwd")
            A column each.
        baseline : str or dict, optional
            A label, or a dict of factors. By default it is the first configuration.
        alpha : float, default 0.05
            The level of significance.
        statistic : "mean" or "median", default "mean"
            What a cell shows, with its spread over seeds.

        Returns
        -------
        DataFrame
            The best on each dataset is bold, and + or - marks a significant difference from the
            baseline.
        """
        names = [metrics] if isinstance(metrics, str) else list(metrics)
        base, alpha = self._baseline(baseline), number("alpha", alpha, 0, 1)
        return paper_table(self, names, base, alpha, statistic)

    def friedman(self, metric: str = "lwd", alpha: float = 0.05) -> Friedman:
        """Compare the configurations over several datasets, by their medians.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.
        alpha : float, default 0.05
            The level of significance.

        Returns
        -------
        Friedman
            Friedman's test, the mean ranks, and Nemenyi's test for each pair.
        """
        return friedman(measures.medians(self, metric), number("alpha", alpha, 1e-6, 0.5))

    def time_to_target(self, metric: str, target: Any, x: str = "cost") -> Table:
        """Say how often and how soon runs reach a target.

        Parameters
        ----------
        metric : str
            A column of the runs.
        target : float or dict
            One value, or one for each dataset.
        x : str, default "cost"
            The budget: "cost", "generation", "evaluations", "seconds" or "deltas".

        Returns
        -------
        DataFrame
            `ert`, the expected running time, is all that the runs spent over the number that got
            there. `median` counts a miss as endless. A run gets there once its best split keeps to
            the target for good. An added metric is known only at the end, which `measured` says.
        """
        return time_to_target(self, metric, target, x)

    def effects(self, metric: str = "lwd", by: str | None = None) -> Table:
        """Give each factor's effect: the mean change at each level, from its first.

        Only runs that agree in dataset, seed and every other factor are compared.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.
        by : str, optional
            A factor. Each other factor's effect is then given at each level of this one.

        Returns
        -------
        DataFrame
            Changes as shares of the first level's mean. `low` and `high` are a 95% interval over
            seeds. `overturned_by` names the levels at which a main effect vanishes or turns round.
        """
        return self._noted(effects(self, metric, by))

    def anova(self, metric: str = "lwd") -> Table:
        """Say how much of a metric's variance each factor and each pair of factors explains.

        Baselines that lack the factors are left out.

        Parameters
        ----------
        metric : str, default "lwd"
            A column of the runs.

        Returns
        -------
        DataFrame
            By dataset and term, the `share` with a 95% interval over seeds, and `p`. With "higher"
            (three factors or more) and "seeds", the shares add up to 1.
        """
        return self._noted(anova(self, metric))

    def where(self, levels: Mapping[str, Any] | None = None, /, **more: Any) -> "Study":
        """Take some of the runs.

        Parameters
        ----------
        levels : dict, optional
            For factors whose names are no keywords, such as "selection.size".
        **more
            By factor, `dataset`, `config`, `method`, `fitness` or `seed`: a value, or a list.

        Returns
        -------
        Study
            The runs that have all of these.
        """
        is_kept = np.ones(len(self.runs), bool)
        for name, wanted in {**(levels or {}), **more}.items():
            refuse_unknown(
                "factor", [name], [*self.factors, "dataset", "config", "method", "fitness", "seed"]
            )
            column = self.runs[name].astype(object).where(self.runs[name].notna(), None)
            values = list(wanted) if isinstance(wanted, list | tuple | set | range) else [wanted]
            refuse_unknown(f"level of {name}:", values, column.unique())
            is_kept &= [level in values for level in column]
        if not is_kept.any():
            raise WdesError("No run has all of these levels. Leave one out.")
        entries = [entry for (entry, _, _), kept in zip(self._ended, is_kept, strict=True) if kept]
        return Study({**self._index, "runs": entries}, self._records, self._problems)

    def reference_front(self, dataset: str | None = None) -> Table:
        """Give the front that IGD+ and epsilon are measured against.

        Parameters
        ----------
        dataset : str, optional
            It is needed if there are several.

        Returns
        -------
        DataFrame
            A column for each objective: the front that `ablate` was given, or else the best points
            of all runs.
        """
        if not self._references or (len(self.fronts) and self.fronts["fitness"].nunique() > 1):
            raise WdesError(
                "A reference front needs runs of a method like 'nsga2', on one fitness."
            )
        if dataset is None and len(self._references) > 1:
            raise WdesError(f"Name a dataset: {listing(self._references, 12)}.")
        dataset = next(iter(self._references)) if dataset is None else dataset
        refuse_unknown("dataset", [dataset], self._references)
        return Table(self._references[dataset].reset_index(drop=True))

    def to_ioh(self, folder: PathLike, metric: str = "lwd") -> None:
        """Write the runs in IOHprofiler's format, with their cost as the evaluations.

        Parameters
        ----------
        folder : path
            A new or empty folder.
        metric : str, default "lwd"
            A built-in metric, or "value" for each run's own fitness.
        """
        entries = {entry["dataset"]: entry for entry in self._index["runs"]}
        write_ioh(
            self, folder, metric, {k: self._problem(entry).n_units for k, entry in entries.items()}
        )

    def courses(self) -> dict[tuple[str, str, int], tuple[pd.DataFrame, pd.DataFrame | None]]:
        """By dataset, configuration and seed: a run's history, and its trace if it has one."""
        return {
            (row["dataset"], row["config"], row["seed"]): (
                pd.DataFrame(record["history"], columns=record["columns"]),
                tables.trace_of(record),
            )
            for _, row, record in self._ended
            if record["error"] is None
        }

    def _noted(self, table: Table) -> Table:
        """A table that says, wherever it is shown, if the costs were very different."""
        if note := unequal_costs(self.runs):
            table.attrs["note"] = note
        return table

    def _blocks(self) -> list[Any]:
        sizes = [
            wording.counted(self.runs[column].nunique(), noun)
            for column, noun in (
                ("dataset", "dataset"),
                ("config", "configuration"),
                ("seed", "seed"),
            )
        ]
        failed = len(self.failures)
        head = [f"A study of {', '.join(sizes)}: {len(self.runs):,} runs, {failed:,} failed."]
        if failed == len(self.runs):
            return [head]
        shown = ["lwd", "lwd_relative", "pld", "missing", *self.metrics[len(LABELS) :], "seconds"]
        runs = measures.scored(self, "lwd")
        shown.append("cost")
        medians = runs.groupby(["config", "dataset"], sort=False)[shown].median()
        table = medians.map(format_number).reset_index()
        return [[*head, *self.notes, "Medians over seeds:"], table[["config", *shown, "dataset"]]]

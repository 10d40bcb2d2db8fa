"""What makes a study's comparisons less than they seem."""

from collections import defaultdict

import pandas as pd

from wdes_research.errors import listing
from wdes_research.methods import METHODS
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.runs import NO_SPLITS, Records

UNEQUAL = 2  # costs are noted as different if one is more than this many times another


def unequal_costs(runs: pd.DataFrame) -> str:
    """A sentence, if the searches on some dataset spent very different costs."""
    baselines = [name for name, method in METHODS.all().items() if method.traits.ignores_fitness]
    searches = runs[~runs["method"].isin([*baselines, "milp"])].dropna(subset="cost")
    for _, rows in searches.groupby("dataset", sort=False):
        costs = rows.groupby("config", sort=False)["cost"].median()
        if costs.max() > UNEQUAL * costs.min():
            return (
                f"The costs differ: {costs.idxmax()} spent {format_number(costs.max())} "
                f"evaluations, and {costs.idxmin()} {format_number(costs.min())}. For equal costs, "
                "set evaluations."
            )
    return ""


def _unmet_constraints(records: Records) -> list[str]:
    broken = [run.names["config"] for run in records.good if run.breaks_constraints]
    note = (
        f"The constraints are not met in {len(broken):,} of the runs, of "
        f"{listing(dict.fromkeys(broken), 3)}. Their metrics are not comparable with the others'."
    )
    return [note] if broken else []


def _slow_fitness(records: Records) -> list[str]:
    """A note, if some local searches run a fitness in Python and others a compiled one."""
    searched = [run for run in records.ended if run.record.get("in_python") is not None]
    in_python = [run for run in searched if run.record["in_python"]]
    if len(in_python) in (0, len(searched)):
        return []
    slow = dict.fromkeys(run.names["config"] for run in in_python)
    return [
        f"The budgets differ: the fitness of {listing(slow)} runs as Python, so its local "
        "search tries far fewer moves than a compiled one. Write it with register_features, or "
        'with on="totals", or set evaluations.'
    ]


def _uncounted_solver(records: Records) -> list[str]:
    methods = {run.names["method"] for run in records.ended}
    if "milp" not in methods or len(methods) == 1:
        return []
    return ["The solver's own work is not in its cost. Compare milp by its seconds."]


def _no_generation(records: Records) -> list[str]:
    configs = {
        run.names["config"]: None
        for run in records.ended
        if run.record.get("stopped") == "evaluations"
        and "generations" in run.record["settings"]
        and len(run.record["history"]) == 1
    }
    note = (
        f"No operator ran in {listing(configs, 3)}: the first population used up the budget. "
        "Raise evaluations or effort, which scales them, or lower the population."
    )
    return [note] if configs else []


def identical(records: Records) -> list[list[str]]:
    """Sets of configurations that ended with the same splits, for every dataset and seed."""
    outcomes = defaultdict(list)
    same_splits = defaultdict(list)
    for run in records.good:
        split = run.record.get("split", object())  # an unknown split equals no other
        front_splits = run.record.get("front_splits", ())
        outcome = (run.names["dataset"], run.names["seed"], split, *front_splits)
        outcomes[run.names["config"]].append(outcome)
    for config, splits in outcomes.items():
        same_splits[tuple(splits)].append(config)
    return [configs for configs in same_splits.values() if len(configs) > 1]


def _unfinished(records: Records) -> list[str]:
    planned = len(records.index["runs"])
    waiting = planned - len(records.ended)
    return [f"{waiting:,} of the study's {planned:,} runs have not ended."] if waiting else []


def _duplicate_labels(records: Records) -> list[str]:
    later = {
        run.names["config"]: None
        for run in records.ended
        if "namesake" in records.config(run.entry)
    }
    note = (
        f"{listing(later)} has the name and the levels of another configuration, but other code "
        "or other inputs. Take one of them with study.where."
    )
    return [note] if later else []


def cut_at(records: Records) -> str:
    """A sentence, if the runs are shown as they stood at some cost."""
    cost = records.index.get("cost")
    return "" if cost is None else f"The runs are as they stood at a cost of {cost:,g}."


def caveats(records: Records, runs: pd.DataFrame) -> list[str]:
    """Every note on the runs that have ended."""
    has_splits = all("problem" in entry for entry in records.index["runs"])
    notes = [
        *_unmet_constraints(records),
        "" if has_splits else NO_SPLITS,
        cut_at(records),
        *_unfinished(records),
        *_duplicate_labels(records),
        unequal_costs(runs),
        *_slow_fitness(records),
        *_uncounted_solver(records),
        *_no_generation(records),
    ]
    if same_splits := identical(records):
        sets = listing((f"({' = '.join(configs)})" for configs in same_splits), 3)
        notes.append(f"Some configurations gave identical splits with every seed: {sets}.")
    return [note for note in notes if note]

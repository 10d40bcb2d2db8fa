"""What makes a study's comparisons less than they seem."""

from collections import defaultdict

import pandas as pd

from wdes_research.errors import listing
from wdes_research.methods import METHODS
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.runs import NO_SPLITS, Records

UNEQUAL = 2  # a factor between two searches' costs that is worth a note


def unequal_costs(runs: pd.DataFrame) -> str:
    """A sentence, if the searches on some dataset spent very different costs."""
    blind = [name for name, method in METHODS.all().items() if method.traits.blind]
    searches = runs[~runs["method"].isin([*blind, "milp"])].dropna(subset="cost")
    for _, rows in searches.groupby("dataset", sort=False):
        costs = rows.groupby("config", sort=False)["cost"].median()
        if costs.max() > UNEQUAL * costs.min():
            return (
                f"The costs differ: {costs.idxmax()} spent {format_number(costs.max())} "
                f"evaluations, and {costs.idxmin()} {format_number(costs.min())}. For equal costs, "
                "set evaluations."
            )
    return ""


def _unmet(records: Records) -> list[str]:
    broken = [run.names["config"] for run in records.good if run.breaks_constraints]
    note = (
        f"The constraints are not met in {len(broken):,} of the runs, of "
        f"{listing(dict.fromkeys(broken), 3)}. Their metrics are not comparable with the others'."
    )
    return [note] if broken else []


def _in_python(records: Records) -> list[str]:
    searched = [
        (row, record) for _, row, record in records.ended if record.get("in_python") is not None
    ]
    slow = {row["config"]: None for row, record in searched if record["in_python"]}
    if not slow or all(record["in_python"] for _, record in searched):
        return []
    return [
        f"The budgets differ: the fitness of {listing(slow)} runs as Python, so its local "
        "search tries far fewer moves than a compiled one. Write it with register_features, or "
        'with on="totals", or set evaluations.'
    ]


def _off_the_meter(records: Records) -> list[str]:
    methods = {row["method"] for _, row, _ in records.ended}
    if "milp" not in methods or len(methods) == 1:
        return []
    return ["The solver's own work is not in its cost. Compare milp by its seconds."]


def _unvaried(records: Records) -> list[str]:
    configs = {
        row["config"]: None
        for _, row, record in records.ended
        if record.get("stopped") == "evaluations"
        and "generations" in record["settings"]
        and len(record["history"]) == 1
    }
    note = (
        f"No operator ran in {listing(configs, 3)}: the first population used up the budget. "
        "Raise evaluations or effort, which scales them, or lower the population."
    )
    return [note] if configs else []


def identical(records: Records) -> list[list[str]]:
    """Sets of configurations that ended with the same splits, for every dataset and seed."""
    outcomes = defaultdict(list)
    twins = defaultdict(list)
    for _, row, record in records.ended:
        if record["error"] is None:
            split = record.get("split", object())  # one that is not known is like no other
            outcome = row["dataset"], row["seed"], split, *record.get("front_splits", ())
            outcomes[row["config"]].append(outcome)
    for config, splits in outcomes.items():
        twins[tuple(splits)].append(config)
    return [configs for configs in twins.values() if len(configs) > 1]


def _unfinished(records: Records) -> list[str]:
    planned = len(records.index["runs"])
    waiting = planned - len(records.ended)
    return [f"{waiting:,} of the study's {planned:,} runs have not ended."] if waiting else []


def _namesakes(records: Records) -> list[str]:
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
        *_unmet(records),
        "" if has_splits else NO_SPLITS,
        cut_at(records),
        *_unfinished(records),
        *_namesakes(records),
        unequal_costs(runs),
        *_in_python(records),
        *_off_the_meter(records),
        *_unvaried(records),
    ]
    if twins := identical(records):
        sets = listing((f"({' = '.join(configs)})" for configs in twins), 3)
        notes.append(f"Some configurations gave identical splits with every seed: {sets}.")
    return [note for note in notes if note]

"""What makes a study's comparisons less than they seem."""

from collections import defaultdict

import pandas as pd

from wdes_research.errors import listing
from wdes_research.methods import METHODS
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.runs import Record

UNEQUAL = 2  # a factor between two searches' costs that is worth a note
Ended = list[tuple[Record, Record, Record]]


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


def _in_python(ended: Ended) -> list[str]:
    searched = [(row, record) for _, row, record in ended if record.get("in_python") is not None]
    slow = {row["config"]: None for row, record in searched if record["in_python"]}
    if not slow or all(record["in_python"] for _, record in searched):
        return []
    return [
        f"The budgets differ: the fitness of {listing(slow)} runs as Python, so its local "
        'search tries far fewer moves than a compiled one. With on="totals" and features= it '
        "is compiled too."
    ]


def _off_the_meter(ended: Ended) -> list[str]:
    methods = {row["method"] for _, row, _ in ended}
    if "milp" not in methods or len(methods) == 1:
        return []
    return ["The solver's own work is not in its cost. Compare milp by its seconds."]


def _unvaried(ended: Ended) -> list[str]:
    configs = {
        row["config"]: None
        for _, row, record in ended
        if record.get("stopped") == "evaluations"
        and "diversity" in record["columns"]  # it has a population
        and len(record["history"]) == 1
    }
    note = (
        f"No operator ran in {listing(configs, 3)}: the first population used up the budget. "
        "Raise evaluations or effort, which scales them, or lower the population."
    )
    return [note] if configs else []


def identical(ended: Ended) -> list[list[str]]:
    """Sets of configurations that ended with the same splits, for every dataset and seed."""
    outcomes, twins = defaultdict(list), defaultdict(list)
    for _, row, record in ended:
        if "split" in record:
            outcome = row["dataset"], row["seed"], record["split"], *record["front_splits"]
            outcomes[row["config"]].append(outcome)
    for config, splits in outcomes.items():
        twins[tuple(splits)].append(config)
    return [configs for configs in twins.values() if len(configs) > 1]


def caveats(ended: Ended, runs: pd.DataFrame) -> list[str]:
    """Every note on the runs that have ended."""
    notes = [unequal_costs(runs), *_in_python(ended), *_off_the_meter(ended), *_unvaried(ended)]
    if twins := identical(ended):
        sets = listing((f"({' = '.join(configs)})" for configs in twins), 3)
        notes.append(f"Some configurations gave identical splits with every seed: {sets}.")
    return [note for note in notes if note]

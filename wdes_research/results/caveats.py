"""What makes a study's comparisons less than they seem."""

from wdes_research.errors import listing
from wdes_research.results.runs import Record

UNEQUAL = 10  # a factor between two searches' moves that is worth a note
Ended = list[tuple[Record, Record, Record]]


def _budgets(ended: Ended) -> list[str]:
    searched = [(row, own) for _, row, own in ended if own.get("in_python") is not None]
    slow = {row["config"]: None for row, own in searched if own["in_python"]}
    if slow and not all(own["in_python"] for _, own in searched):
        return [
            f"The budgets differ: the fitness of {listing(slow)} runs as Python, so its local "
            'search tries far fewer moves than a compiled one. With on="totals" and features= it '
            "is compiled too. For equal time, give every run a time_limit."
        ]
    moves: dict[str, dict[str, float]] = {}
    for row, own in searched:
        tried = own["history"][-1][own["columns"].index("deltas")]
        known = moves.setdefault(row["dataset"], {})
        known[row["fitness"]] = max(tried, known.get(row["fitness"], 0))
    for known in moves.values():
        fewest, most = (pick(known, key=known.__getitem__) for pick in (min, max))
        if known[most] > UNEQUAL * known[fewest] > 0:
            return [
                f"The budgets differ: the local search tries {known[most] / known[fewest]:,.0f} "
                f"times as many moves with {most} as with {fewest}. For equal time, give every "
                "run a time_limit."
            ]
    return []


def _unvaried(ended: Ended) -> list[str]:
    configs = {
        row["config"]: None
        for _, row, own in ended
        if own.get("stopped") == "evaluations"
        and "diversity" in own["columns"]  # it has a population
        and len(own["history"]) == 1
    }
    note = (
        f"No operator ran in {listing(configs, 3)}: the first population used up the budget. "
        "Raise evaluations or effort, which scales them, or lower the population."
    )
    return [note] * bool(configs)


def caveats(ended: Ended) -> list[str]:
    """Notes on the runs that have ended."""
    return [*_budgets(ended), *_unvaried(ended)]

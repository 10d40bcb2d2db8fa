"""The operators of an evolutionary search. Importing one registers it."""

from wdes_research.operators import adaptive, deap_names
from wdes_research.operators.crossover import CROSSOVERS
from wdes_research.operators.initial import INITIALS
from wdes_research.operators.local_search import LOCAL_SEARCHES
from wdes_research.operators.mutation import MUTATIONS
from wdes_research.operators.selection import SELECTIONS
from wdes_research.operators.survival import SURVIVALS

# Every kind of operator, by the name of its setting.
OPERATORS = {
    "selection": SELECTIONS,
    "crossover": CROSSOVERS,
    "mutation": MUTATIONS,
    "initial": INITIALS,
    "local_search": LOCAL_SEARCHES,
    "survival": SURVIVALS,
}

__all__ = [
    "CROSSOVERS",
    "INITIALS",
    "LOCAL_SEARCHES",
    "MUTATIONS",
    "OPERATORS",
    "SELECTIONS",
    "SURVIVALS",
    "adaptive",
    "deap_names",
]

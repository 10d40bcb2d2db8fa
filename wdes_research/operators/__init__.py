"""Selection, crossover and mutation: plain functions of genes and a generator."""

from wdes_research.operators import stock
from wdes_research.operators.crossover import CROSSOVERS
from wdes_research.operators.mutation import MUTATIONS
from wdes_research.operators.selection import SELECTIONS

__all__ = ["CROSSOVERS", "MUTATIONS", "SELECTIONS", "stock"]

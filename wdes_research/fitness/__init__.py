"""What a search minimises: terms, and objectives made of them. Importing a term registers it."""

from wdes_research.fitness import counts, distributions, energy, js, shares
from wdes_research.fitness.terms import FITNESS

__all__ = ["FITNESS", "counts", "distributions", "energy", "js", "shares"]

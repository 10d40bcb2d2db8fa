"""The engine: a population of arrays, the run that owns a search, and its DEAP toolbox."""

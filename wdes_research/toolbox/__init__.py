"""The problem as a DEAP toolbox, which every evolutionary method runs on."""

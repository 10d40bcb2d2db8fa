"""How good a split is, and how good any split could be."""

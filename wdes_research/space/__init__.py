"""The search space: a problem as plain arrays in id order, and the splits that it allows."""

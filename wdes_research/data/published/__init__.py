"""Public datasets by name: where their per-image statistics lie, and how they become counts."""

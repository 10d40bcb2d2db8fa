"""Running ablation studies: their design, their workers and their store."""

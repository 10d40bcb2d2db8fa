"""Near-duplicate photos: retrieved by their keypoints, and verified by their geometry."""

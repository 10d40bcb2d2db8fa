"""Near-duplicate photos: thumbnails, candidates by retrieval, verification, and groups."""

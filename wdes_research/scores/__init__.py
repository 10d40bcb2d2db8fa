"""A model's scores on a split: from predicted masks or confusion matrices to intervals."""

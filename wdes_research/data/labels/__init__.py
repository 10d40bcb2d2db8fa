"""From the values in a mask to named classes."""

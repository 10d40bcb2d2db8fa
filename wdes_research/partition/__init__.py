"""The parts of a split, and the training rounds that follow from them."""

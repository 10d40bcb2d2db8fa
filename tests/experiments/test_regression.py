"""The benchmark that guards quality and speed must itself notice a loss."""

import numpy as np
import pandas as pd

from experiments.regression import compare


def test_losses_are_named_and_noise_is_not():
    stored = pd.DataFrame({"quality": [10, 10, 10, np.nan, 10, 10], "time": 4.0}, list("abcdef"))
    now = pd.DataFrame(
        {"quality": [10.2, 11, 5, np.nan, np.nan], "time": [5, 1, 7, 4, 4]}, list("abcde")
    )
    assert compare(now, stored)["lost"].tolist() == ["", "quality", "time", "", "quality"]

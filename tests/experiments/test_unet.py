import numpy as np
import pytest


def test_the_unet_learns_that_bright_is_the_object():
    pytest.importorskip("torch", reason="needs the torch extra")
    from experiments.unet import train_and_predict

    masks = np.random.default_rng(0).integers(2, size=(40, 4, 4)).repeat(4, 1).repeat(4, 2)
    photos = np.uint8(200 * masks[..., None].repeat(3, axis=3))
    guess = train_and_predict(photos[8:], masks[8:], photos[:8], classes=2, steps=60, seed=0)
    assert (guess == masks[:8]).mean() > 0.95

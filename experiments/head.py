"""A small head on the features of a frozen, pretrained backbone."""

import numpy as np
from transformers import AutoModel

from experiments.unet import fit, nn, torch

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
DETAIL = 4  # labels along each side of a patch


def features(photos, backbone):
    """Features by image, channel, row and column, from photos (N x H x W x 3)."""
    torch.set_num_threads(1)
    net, found = AutoModel.from_pretrained(backbone).eval(), []
    if hasattr(net.encoder, "stages"):
        del net.encoder.stages[-1]  # a ResNet's last stage is too coarse
    for batch in np.array_split(photos, len(photos) // 8):
        x = torch.tensor((batch / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)
        with torch.no_grad():
            own = net(x).last_hidden_state
        if own.ndim == 3:  # a class token, and then the patches in rows
            own = own[:, 1:].mT.unflatten(2, (x.shape[2] // net.config.patch_size, -1))
        found.append(own.half().numpy())
    return np.concatenate(found)


def train_and_predict(known, masks, unseen, *, classes, steps, seed, width=128):
    """Train on features and masks, and label `unseen`. Label `classes` is void."""
    torch.manual_seed(seed)
    channels = known.shape[1]
    net = nn.Sequential(
        nn.BatchNorm2d(channels),
        nn.Conv2d(channels, width, 1),
        nn.ReLU(),
        nn.Conv2d(width, DETAIL**2 * classes, 1),
        nn.PixelShuffle(DETAIL),
    )
    return fit(net, known, masks, unseen, classes, steps, seed, mirror=False)

"""A small UNet that trains in seconds on a CPU, and on a GPU where there is one."""

import numpy as np

from wdes_research.errors import require

torch = require("torch", "torch", "The UNet")
nn = torch.nn

BATCH = 8


def _block(inputs, outputs, stride=1):
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """`depth` halvings and doublings. The first and last are the cheapest kind, for speed."""

    def __init__(self, classes, width, depth):
        super().__init__()
        widths = [width * 2**level for level in range(depth)]
        self.down = nn.ModuleList(
            nn.Sequential(_block(inputs, outputs, 2), _block(outputs, outputs))
            for inputs, outputs in zip((4, *widths), widths, strict=False)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(2 * w, w, 1) for w in widths[-2::-1])
        self.up = nn.ModuleList(_block(2 * w, w) for w in widths[-2::-1])
        self.head = nn.Conv2d(width, 4 * classes, 1)

    def forward(self, photos):
        height = torch.linspace(-1, 1, photos.shape[2], device=photos.device)[:, None]
        x = torch.cat([photos / 64 - 2, height.expand_as(photos[:, :1])], 1)
        x, skips = x.contiguous(memory_format=torch.channels_last), []
        for layer in self.down:
            skips.append(x := layer(x))
        for narrow, layer, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = layer(torch.cat([nn.functional.interpolate(narrow(x), scale_factor=2), skip], 1))
        return nn.functional.pixel_shuffle(self.head(x), 2).contiguous()


def fit(net, inputs, masks, unseen, classes, steps, seed, mirror=True, batch=BATCH):
    """Train `net` on inputs (N x C x H x W) and masks, and label `unseen`."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_num_threads(1)  # runs go side by side instead, and a seed then repeats exactly
    rng = np.random.default_rng(seed)
    x, new = (torch.as_tensor(own, device=device) for own in (inputs, unseen))
    y = torch.tensor(masks, device=device).long()
    # Without weights a short training never predicts the small classes.
    weights = (1 + torch.bincount(y.ravel(), minlength=classes)[:classes]) ** -0.5
    net = net.to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.015, total_steps=steps)
    order = np.concatenate([rng.permutation(len(x)) for _ in range(1 + steps * batch // len(x))])
    for rows in torch.as_tensor(order[: steps * batch], device=device).view(steps, batch):
        flip = [-1] if mirror and rng.random() < 0.5 else []
        guess, truth = net(x[rows].float().flip(flip)), y[rows].flip(flip)
        optimiser.zero_grad()
        nn.functional.cross_entropy(guess, truth, weights, ignore_index=classes).backward()
        optimiser.step()
        schedule.step()
    net.eval()
    with torch.no_grad():
        return torch.cat([net(own.float()).argmax(1) for own in new.split(batch)]).cpu().numpy()


def train_and_predict(
    photos, masks, unseen, *, classes, steps, seed, width=16, depth=3, **training
):
    """Train on photos (N x H x W x 3) and masks, and label `unseen`. Label `classes` is void."""
    torch.manual_seed(seed)
    known, new = (own.transpose(0, 3, 1, 2) for own in (photos, unseen))
    return fit(UNet(classes, width, depth), known, masks, new, classes, steps, seed, **training)

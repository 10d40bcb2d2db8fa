"""Near-duplicates beside pHash: known pairs, planted copies, and the cost at scale."""

import tempfile
from pathlib import Path

import imagehash
import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageOps
from scipy.sparse.csgraph import connected_components

import wdes_research as wdes
from experiments.common import asked, peak_gigabytes, publish, real, timed

BITS = 6  # of pHash's 64, a usual limit
# Model-labelled, from a search by thumbnails.
COPIES = {
    "ccp": ["0078 0984", "0183 0730", "0594 0722", "0692 0732", "0907 0990"],
    "msrc": ["1_26_s 9_10_s", "1_27_s 9_15_s"],
}


def cropped(photo, rng):
    left, top = 0.15 * rng.random(2) * photo.size
    return photo.crop((left, top, left + 0.85 * photo.width, top + 0.85 * photo.height))


CHANGES = {
    "recompressed": lambda photo, rng: photo,
    "resized": lambda photo, rng: photo.reduce(2),
    "relit": lambda photo, rng: ImageEnhance.Brightness(photo).enhance(rng.choice([0.6, 1.3])),
    "mirrored": lambda photo, rng: ImageOps.mirror(photo),
    "quarter-turned": lambda photo, rng: photo.rotate(90, expand=True),
    "cropped by 15%": cropped,
    "turned by 10 degrees": lambda photo, rng: photo.rotate(rng.choice([-10, 10]), Image.BILINEAR),
}


def ours(folder):
    ids = sorted(path.stem for path in folder.iterdir())
    data = wdes.from_counts(np.ones((len(ids), 1), int), ids=ids)
    return wdes.find_duplicates(data, folder, cache=False, progress=False).set_index("id")["group"]


def phash(folder):
    paths = sorted(folder.iterdir())
    bits = np.array([imagehash.phash(Image.open(path)).hash.ravel() for path in paths], np.float32)
    near = bits @ (1 - bits).T + (1 - bits) @ bits.T <= BITS
    return pd.Series(connected_components(near)[1], [path.stem for path in paths])


TOOLS = {"ours": ours, "pHash": phash}


def together(groups, pairs):
    return np.mean([groups[a] == groups[b] for a, b in pairs])


def known_pairs():
    pairs = {name: [own.split() for own in listed] for name, listed in COPIES.items()}
    pairs["magnetic_tile"] = pd.read_csv(real() / "magnetic_tile_pairs.csv").to_numpy()
    rows = []
    for name, own in pairs.items():
        for tool, call in TOOLS.items():
            seconds, groups = timed(call, real() / "images" / name)
            rows.append(
                {"photos": name, "tool": tool, "listed pairs found": f"{together(groups, own):.1%}"}
                | {"photos grouped": f"{groups.duplicated(keep=False).mean():.1%}"}
                | {"largest group": groups.value_counts().max(), "seconds": seconds}
            )
    publish("duplicates-known", rows)


def planted(each=60):
    rng, found = np.random.default_rng(0), {tool: {kind: [] for kind in CHANGES} for tool in TOOLS}
    for name in COPIES:
        photos = sorted((real() / "images" / name).iterdir())
        with tempfile.TemporaryDirectory() as place:
            folder, pairs = Path(place), {kind: [] for kind in CHANGES}
            for path in photos:
                (folder / path.name).symlink_to(path.absolute())
            for n, (kind, change) in enumerate(CHANGES.items()):
                for path in rng.choice(photos, each, replace=False):
                    copy = change(Image.open(path).convert("RGB"), rng)
                    copy.save(folder / f"{path.stem}-{n}.jpg", quality=85 if n else 30)
                    pairs[kind].append((path.stem, f"{path.stem}-{n}"))
            for tool, call in TOOLS.items():
                groups = call(folder)
                for kind, own in pairs.items():
                    found[tool][kind].append(together(groups, own))
    shares = pd.DataFrame(found).map(lambda own: f"{np.mean(own):.1%}")
    publish("duplicates-planted", shares.rename_axis("the copy is"))


def scale():
    rng, rows, written = np.random.default_rng(0), [], 0
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        for count in (10_000, 100_000):
            for n in range(written, written := count):
                coarse = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8))
                coarse.resize((160, 120), Image.BILINEAR).save(folder / f"{n}.jpg")
            decoding = timed(lambda: [Image.open(p).load() and 0 for p in folder.iterdir()])[0]
            seconds = timed(ours, folder)[0]
            rows.append({"synthetic photos": f"{count:,}", "seconds": seconds})
            rows[-1] |= {"over the first": seconds / rows[0]["seconds"]}
            rows[-1] |= {"over decoding alone": seconds / decoding}
            rows[-1] |= {"peak GB": peak_gigabytes()}
    publish("duplicates-scale", rows)


def stretches():
    data, rows = wdes.datasets.load("camvid11"), []
    options = {"sequence": r"^([^_]+)_f?(\d+)$", "stretch": 35, "buffer": 3}
    for method in ("random", "memetic"):
        results = [wdes.split(data, 5, method=method, seed=seed, **options) for seed in range(5)]
        kept = [len(train) / (len(data) - len(held)) for r in results for train, held in r.splits()]
        rows.append({"method": method, "lwd": np.median([r.metrics["lwd"] for r in results])})
        rows[-1] |= {"least of a training set kept": f"{min(kept):.1%}"}
    publish("stretches", rows)


if __name__ == "__main__":
    for part in asked(known_pairs, planted, stretches, scale):
        part()

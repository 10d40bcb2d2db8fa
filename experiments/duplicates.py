"""Near-duplicates beside pHash: known pairs, planted copies, and the cost at scale."""

import tempfile
from pathlib import Path

import cv2
import imagehash
import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageOps
from scipy.sparse.csgraph import connected_components

import wdes_research as wdes
from experiments.common import asked, peak_gigabytes, publish, real, timed
from tests.leakage.smooth import augmented, cell, chest, fruit
from wdes_research.data.options import ReadOptions
from wdes_research.leakage.groups import components
from wdes_research.leakage.lookalikes.features import CONTRAST, KEYPOINTS
from wdes_research.leakage.lookalikes.finder import find

BITS = 6  # of pHash's 64, a usual limit
# Model-labelled, from a search by thumbnails.
COPIES = {
    "ccp": ["0078 0984", "0183 0730", "0594 0722", "0692 0732", "0907 0990"],
    "msrc": ["1_26_s 9_10_s", "1_27_s 9_15_s"],
}


def cropped(photo, rng, kept=0.85):
    left, top = (1 - kept) * rng.random(2) * photo.size
    return photo.crop((left, top, left + kept * photo.width, top + kept * photo.height))


def sheared(photo, rng):
    across, down = rng.uniform(-0.18, 0.18, 2)
    matrix = (1, across, -across * photo.height / 2, down, 1, -down * photo.width / 2)
    return photo.transform(photo.size, Image.AFFINE, matrix, Image.BILINEAR)


def letterboxed(photo, rng):
    return ImageOps.pad(photo, (256, 256), color=(int(rng.choice([0, 114, 255])),) * 3)


CHANGES = {
    "cropped by 15%": cropped,
    "cropped to 70%": lambda photo, rng: cropped(photo, rng, 0.7),
    "sheared": sheared,
    "turned by 10 degrees": lambda photo, rng: photo.rotate(rng.choice([-10, 10]), Image.BILINEAR),
    "quarter-turned": lambda photo, rng: photo.rotate(90, expand=True),
    "mirrored": lambda photo, rng: ImageOps.mirror(photo),
    "relit": lambda photo, rng: ImageEnhance.Brightness(photo).enhance(rng.choice([0.6, 1.3])),
    "resized": lambda photo, rng: photo.reduce(2),
    "letterboxed": letterboxed,
}
COMBINED = "two or three of these"


def changed(photo, kind, rng):
    if kind == COMBINED:
        kinds = list(CHANGES)[1:]
        for number in sorted(rng.choice(len(kinds), rng.integers(2, 4), replace=False)):
            photo = CHANGES[kinds[number]](photo, rng)
        return photo
    return photo if kind == "recompressed" else CHANGES[kind](photo, rng)


def ours(folder, jobs=None):
    ids = sorted(path.stem for path in folder.iterdir())
    data = wdes.from_counts(np.ones((len(ids), 1), int), ids=ids)
    return wdes.find_duplicates(data, folder, cache=False, jobs=jobs, progress=False).set_index(
        "id"
    )["group"]


def phash(folder):
    paths = sorted(folder.iterdir())
    bits = np.array([imagehash.phash(Image.open(path)).hash.ravel() for path in paths], np.float32)
    near = bits @ (1 - bits).T + (1 - bits) @ bits.T <= BITS
    return pd.Series(connected_components(near)[1], [path.stem for path in paths])


def sift_alone(paths):
    """Seconds to decode these photos and find SIFT's features in them, on one core."""
    sift = cv2.SIFT.create(KEYPOINTS, contrastThreshold=CONTRAST)
    cv2.setNumThreads(1)
    return timed(lambda: [sift.detectAndCompute(cv2.imread(p, 0), None) and 0 for p in paths])[0]


TOOLS = {"ours": ours, "pHash": phash}


def together(groups, pairs):
    return np.mean([groups[a] == groups[b] for a, b in pairs])


def known_pairs():
    pairs = {name: [own.split() for own in listed] for name, listed in COPIES.items()}
    pairs["magnetic_tile"] = pd.read_csv(real() / "magnetic_tile_pairs.csv").to_numpy()
    rows = []
    for name, own in pairs.items():
        for tool, call in TOOLS.items():
            groups = call(real() / "images" / name)
            rows.append(
                {"photos": name, "tool": tool, "listed pairs found": f"{together(groups, own):.1%}"}
                | {"photos grouped": f"{groups.duplicated(keep=False).mean():.1%}"}
                | {"largest group": groups.value_counts().max()}
            )
    publish("duplicates-known", rows)


def planted():
    kinds = {"recompressed": 60, **dict.fromkeys(CHANGES, 60), COMBINED: 250}
    rng, found = np.random.default_rng(0), {tool: {kind: [] for kind in kinds} for tool in TOOLS}
    for name in COPIES:
        photos = sorted((real() / "images" / name).iterdir())
        with tempfile.TemporaryDirectory() as place:
            folder, pairs = Path(place), {kind: [] for kind in kinds}
            for path in photos:
                (folder / path.name).symlink_to(path.absolute())
            for n, (kind, count) in enumerate(kinds.items()):
                for path in rng.choice(photos, count, replace=False):
                    copy = changed(Image.open(path).convert("RGB"), kind, rng)
                    copy.save(folder / f"{path.stem}-{n}.jpg", quality=85 if n else 30)
                    pairs[kind].append((path.stem, f"{path.stem}-{n}"))
            for tool, call in TOOLS.items():
                groups = call(folder)
                for kind in kinds:
                    found[tool][kind].append(together(groups, pairs[kind]))
    shares = pd.DataFrame(found).map(np.mean)
    print(shares)
    rows = {
        "in one way, at worst": shares.drop(COMBINED).min(),
        "in two or three": shares.loc[COMBINED],
    }
    shown = pd.DataFrame(rows).T.map("{:.1%}".format)
    publish("duplicates-planted", shown.rename_axis("the copy is changed"))


def cost():
    rows = []
    for name in ("ccp", "msrc", "magnetic_tile", "camvid11"):
        folder = real() / "images" / name
        sift = sift_alone(list(folder.iterdir()))
        one, two = (timed(ours, folder, jobs)[0] for jobs in (1, 2))
        rows.append(
            {"photos": name, "over SIFT alone": one / sift, "speed-up on two cores": one / two}
        )
    publish("duplicates-cost", rows)


def scale():
    rng, rows, written = np.random.default_rng(0), [], 0
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        for count in (10_000, 100_000):
            for n in range(written, written := count):
                coarse = Image.fromarray(rng.integers(256, size=(30, 40), dtype=np.uint8))
                coarse.resize((200, 150), Image.BICUBIC).save(folder / f"{n}.jpg")
            seconds = timed(ours, folder)[0]
            rows.append({"synthetic photos": f"{count:,}", "seconds": seconds})
            rows[-1] |= {
                "over the first": seconds / rows[0]["seconds"],
                "peak GB": peak_gigabytes(),
            }
    publish("duplicates-scale", rows)


def smooth():
    """Synthetic smooth photos, a quarter of which have a turned and sheared copy."""
    rows = []
    for name, make in (("fruit", fruit), ("blood cells", cell), ("chest X-rays", chest)):
        with tempfile.TemporaryDirectory() as place:
            folder = Path(place)
            for n in range(400):
                make(n).save(folder / f"a{n}.jpg", quality=90)
            for n in range(100):
                augmented(make(n), n).save(folder / f"b{n}.jpg", quality=95)
            ids = sorted(path.stem for path in folder.iterdir())
            data = wdes.from_counts(np.ones((len(ids), 1), int), ids=ids)
            found = find(data, folder, None, ReadOptions(cache=False, progress=False))
        groups = pd.Series(components(len(ids), [found.linked.pairs]), ids)
        originals = groups[[f"a{n}" for n in range(400)]]
        rows.append(
            {
                "synthetic photos": name,
                "copies found": f"{together(groups, [(f'a{n}', f'b{n}') for n in range(100)]):.0%}",
                "strangers joined, of 400": originals.duplicated(keep=False).sum(),
                "called too smooth, of 500": found.too_smooth,
            }
        )
    publish("duplicates-smooth", rows)


def embeddings():
    """Planted near-copies among random vectors, which have no clusters to help the search."""
    rng, rows = np.random.default_rng(0), []
    for count in (20_000, 100_000):
        vectors = rng.standard_normal((count, 384), np.float32)
        vectors[:1000] = vectors[1000:2000] + 0.28 * rng.standard_normal((1000, 384), np.float32)
        data = wdes.from_counts(np.ones((count, 1), int))
        seconds, found = timed(wdes.find_duplicates, data, embeddings=vectors)
        groups = found["group"].to_numpy()
        share = np.mean(groups[:1000] == groups[1000:2000])
        rows.append({"vectors": f"{count:,}", "pairs found": f"{share:.1%}", "seconds": seconds})
    publish("duplicates-embeddings", rows)


def defaults():
    """What a split with no option but the photos' folder keeps, and what that costs."""
    rows = []
    for name, ignore in (("magnetic_tile", None), ("camvid11", 11)):
        data, photos = wdes.load(real() / "masks" / name, ignore=ignore), real() / "images" / name
        safe, free = (
            wdes.split(data, images=photos, seed=0),
            wdes.split(data, duplicates="off", seed=0),
        )
        for label, result in (("by default", safe), ("--duplicates off", free)):
            share = wdes.audit(data, result, images=photos).look_alike_share
            rows.append(
                {
                    "photos": name,
                    "split": label,
                    "held-out images with a look-alike": f"{share:.1%}",
                }
                | {
                    "lwd": result.metrics["lwd"],
                    "training kept": f"{min(result.partition.kept()):.0%}",
                }
            )
    publish("duplicates-defaults", rows)


if __name__ == "__main__":
    for part in asked(known_pairs, planted, smooth, cost, embeddings, defaults, scale):
        part()

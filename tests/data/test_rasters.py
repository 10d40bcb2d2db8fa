import json
import tracemalloc

import nibabel
import nrrd
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image, ImageDraw

import wdes_research as wdes
from tests.plain import write_mask
from wdes_research.data.pixels import counter

MASK = np.repeat([0, 1, 2], [32, 16, 16]).astype(np.uint8)[:, None].repeat(48, axis=1)
COUNTS = [1536, 768, 768]
COLOURS = np.array([[0, 0, 0], [128, 64, 0], [0, 200, 255]], np.uint8)


def palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


def disc(inside, outside=0, mode="L"):
    image = Image.new(mode, (512, 512), outside)
    ImageDraw.Draw(image).ellipse([90, 100, 390, 400], fill=inside)
    return image


WRITERS = {
    "grey.bmp": lambda p: write_mask(p, MASK),
    "palette.gif": lambda p: palette(MASK, COLOURS).save(p),
    "palette.tif": lambda p: palette(MASK, COLOURS).save(p),
    "lzw.tif": lambda p: Image.fromarray(MASK).save(p, compression="tiff_lzw"),
    "float.tif": lambda p: tifffile.imwrite(p, MASK.astype("f4")),
    "pages.tif": lambda p: tifffile.imwrite(p, MASK.reshape(8, 8, 48), photometric="minisblack"),
    "lossless.webp": lambda p: Image.fromarray(MASK).save(p, lossless=True),
    "alpha.png": lambda p: write_mask(p, np.dstack([MASK, MASK * 0 + 255])),
    "in_alpha.png": lambda p: write_mask(p, np.dstack([MASK * 0] * 3 + [MASK])),
    "in_green.png": lambda p: write_mask(p, np.dstack([MASK * 0, MASK, MASK * 0])),
    "plain.npy": lambda p: np.save(p, np.asfortranarray(MASK[None])),
    "one_hot.npy": lambda p: np.save(p, np.eye(3)[MASK]),
    "one_hot_first.npy": lambda p: np.save(p, np.eye(3, dtype=bool)[MASK].T),
    "named.npz": lambda p: np.savez(p, image=np.ones((4, 4)) / 3, label=MASK),
    "volume.nii.gz": lambda p: nibabel.save(
        nibabel.Nifti1Image(MASK.reshape(8, 8, 48), np.eye(4)), p
    ),
    "one_hot.nii": lambda p: nibabel.save(
        nibabel.Nifti1Image(np.eye(3)[MASK.reshape(8, 8, 48)], np.eye(4)), p
    ),
    "volume.nrrd": lambda p: nrrd.write(str(p), MASK.reshape(8, 8, 48)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_counts(tmp_path, name):
    WRITERS[name](tmp_path / name)
    data = wdes.load(tmp_path)
    assert data.to_frame().to_dict("index") == {
        name.split(".")[0]: dict(zip("012", COUNTS, strict=True))
    }


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_named(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(wdes.WdesError, match=name):
        wdes.load(tmp_path)


@pytest.mark.parametrize(
    "table",
    [
        "0 0 0 soil\n128 64 0\tweed 2\n0 200 255   crop",
        "name, r, g, b\nsoil, 0, 0, 0\nweed 2, 128, 64, 0\ncrop, 0, 200, 255\n",
        "# label:color_rgb:parts:actions\nsoil:0,0,0::\nweed 2:128,64,0::\ncrop:0,200,255::",
        "soil #000000\nweed 2 #804000\ncrop #00C8FF",
        "#000000,soil\n#804000,weed 2\n#00c8ff,crop",
        "0 soil 0 0 0\n1 weed 2 128 64 0\n2 crop 0 200 255",
        'Class;Color\nsoil;"(0, 0, 0)"\nweed 2;"(128, 64, 0)"\ncrop;"(0, 200, 255)"',
        json.dumps({"soil": [0, 0, 0], "weed 2": [128, 64, 0], "crop": "#00c8ff"}),
        json.dumps(
            {
                "classes": [
                    {"title": n, "color": c}
                    for n, c in zip(("soil", "weed 2", "crop"), COLOURS.tolist(), strict=True)
                ]
            }
        ),
    ],
)
def test_colour_tables_in_their_usual_spellings(tmp_path, table):
    write_mask(tmp_path / "rgb.png", COLOURS[MASK])
    palette(2 - MASK, COLOURS[::-1]).save(tmp_path / "palette.png")
    (tmp_path / "table.txt").write_text(table)
    data = wdes.load(tmp_path, classes=tmp_path / "table.txt")
    assert (data.classes, data.counts.tolist()) == (("soil", "weed 2", "crop"), [COUNTS] * 2)


def test_colours_without_a_table_and_one_that_a_table_lacks(tmp_path):
    write_mask(tmp_path / "a.png", COLOURS[MASK])
    assert wdes.load(tmp_path, ignore="#00C8FF").classes == ("#000000", "#804000")
    with pytest.raises(wdes.WdesError, match="#00c8ff is near no class"):
        wdes.load(tmp_path, classes={"soil": (0, 0, 0), "weed": "#804000"})


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("a.jpg", disc(255), {}),
        ("a.webp", disc(255), {}),
        ("a.png", disc(255).resize((200, 200), Image.Resampling.LANCZOS), {}),
        ("a.jpg", disc((200, 30, 30), (0, 0, 90), "RGB"), {}),
        (
            "a.jpg",
            disc((200, 30, 30), (0, 0, 90), "RGB"),
            {"classes": {"sea": "#00005a", "sun": "#c81e1e"}},
        ),
        ("a.png", disc((200, 30, 30), (0, 0, 90), "RGB").resize((200, 200)), {}),
    ],
)
def test_lossy_and_anti_aliased_masks_are_snapped_and_it_is_said(tmp_path, name, image, options):
    image.save(tmp_path / name)
    with pytest.warns(wdes.WdesWarning, match="% of the pixels snapped"):
        counts = wdes.load(tmp_path, **options).counts[0]
    assert sorted(counts / counts.sum()) == pytest.approx([0.2715, 0.7285], abs=0.004)
    assert len(wdes.load(tmp_path, snap=False).classes) > 5


def test_thin_and_evenly_spread_classes_are_not_snapped(tmp_path):
    mask = MASK * 100
    mask[3], mask[6], mask[40] = 1, 2, 255
    write_mask(tmp_path / "a.png", mask)
    assert wdes.load(tmp_path, ignore="none").classes == ("0", "1", "2", "100", "200", "255")


def test_a_few_tiny_classes_are_no_anti_aliasing():
    mask = np.zeros((32, 32), np.uint8)
    mask[9, 9:13] = 64, 128, 192, 255
    assert len(wdes.from_masks([mask]).classes) == 5


def test_greys_of_one_mask_among_binary_ones_are_thresholded(tmp_path):
    for name in "ab":
        write_mask(tmp_path / f"{name}.png", MASK // 2 * 255)
    write_mask(
        tmp_path / "c.png",
        np.repeat([0, 40, 90, 150, 200, 255], 8).astype("u1")[:, None].repeat(8, 1),
    )
    with pytest.warns(wdes.WdesWarning, match="--no-snap"):
        assert wdes.load(tmp_path).counts[2].tolist() == [192, 192]


def photo(path):
    write_mask(path, np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype="u1"))


@pytest.mark.parametrize(
    ("writers", "message", "options", "counts"),
    [
        ({"a.png": photo}, "look like photos", None, None),
        ({"a.jpg": lambda p: disc(1).save(p)}, "beyond repair", None, None),
        (
            {"a.png": lambda p: write_mask(p, np.dstack([MASK] * 3 + [MASK[::-1]]))},
            "--channel",
            {"channel": "r"},
            COUNTS,
        ),
        (
            {"a.npy": lambda p: np.save(p, np.dstack([MASK > 0, MASK > 1]))},
            "--channel each",
            {"channel": "each"},
            [1536, 768],
        ),
        ({"a.npz": lambda p: np.savez(p, x=MASK, y=MASK * 0)}, "--key", {"key": "x"}, COUNTS),
        ({"a.npy": lambda p: np.save(p, np.array([[{}]]))}, "a.npy", None, None),
        (
            {
                "a.png": lambda p: write_mask(p, MASK // 2),
                "b.png": lambda p: write_mask(p, MASK // 2 * 255),
            },
            "--remap 255=1",
            {"remap": "255=1"},
            [2304, 768],
        ),
        (
            {"a.png": palette(MASK, COLOURS).save, "b.png": palette(2 - MASK, COLOURS[::-1]).save},
            "different palettes",
            {"channel": "colour"},
            COUNTS,
        ),
    ],
)
def test_an_ambiguous_mask_stops_with_the_option_that_settles_it(
    tmp_path, writers, message, options, counts
):
    for name, write in writers.items():
        write(tmp_path / name)
    with pytest.raises(wdes.WdesError, match=message):
        wdes.load(tmp_path)
    if options:
        assert wdes.load(tmp_path, **options).counts.tolist() == [counts] * len(writers)


def test_one_bit_and_eight_bit_binary_masks_agree(tmp_path):
    write_mask(tmp_path / "a.png", MASK > 1)
    write_mask(tmp_path / "b.png", MASK // 2 * 255)
    assert wdes.load(tmp_path).counts.tolist() == [[2304, 768]] * 2


def test_instance_ids_are_pointed_out_and_can_be_merged(tmp_path):
    write_mask(tmp_path / "a.tif", np.arange(64, dtype=np.uint16)[:, None].repeat(8, axis=1) * 9)
    with pytest.warns(wdes.WdesWarning, match="--remap 1-=object"):
        wdes.load(tmp_path)
    with pytest.raises(wdes.WdesError, match="--max-labels"):
        wdes.load(tmp_path, max_labels=10)
    frame = wdes.load(tmp_path, remap="9=void,1-=cell,0=slide", max_labels=10).to_frame()
    assert frame.iloc[0].to_dict() == {"slide": 8, "cell": 496, "void": 8}


def test_volumes_of_differing_spacing_count_physical_volume(tmp_path):
    for name, step in (("fine", 1), ("coarse", 2)):
        volume = MASK.reshape(8, 8, 48)[..., ::step]
        nibabel.save(
            nibabel.Nifti1Image(volume, np.diag([1, 1, step, 1])), tmp_path / f"{name}.nii.gz"
        )
    data = wdes.load(tmp_path)
    assert data.counts.tolist() == [COUNTS] * 2 and "mm^3" in data.notes[-1]
    assert wdes.load(tmp_path, physical=False).counts[:, 0].tolist() == [768, 1536]


def test_slicers_segments_go_by_layer_value_and_name(tmp_path):
    layers = np.stack([MASK, MASK > 0]).reshape(2, 8, 8, 48)
    header = {}
    for n, (name, layer, value) in enumerate([("rib", 0, 1), ("lung", 0, 2), ("body", 1, 1)]):
        header |= {
            f"Segment{n}_Name": name,
            f"Segment{n}_Layer": layer,
            f"Segment{n}_LabelValue": value,
        }
    nrrd.write(str(tmp_path / "a.seg.nrrd"), layers, header)
    assert wdes.load(tmp_path).to_frame().to_dict("index") == {
        "a": {"body": 1536, "lung": 768, "rib": 768}
    }


@pytest.mark.parametrize("nodata", ["2", "nan", "-3.4028234663852886e+38"])
def test_a_geotiff_gives_void_and_its_centre_for_blocks(tmp_path, nodata):
    for n in range(4):
        tags = [
            (33550, "d", 3, (10, 10, 0)),
            (33922, "d", 6, (0, 0, 0, 480 * n, 640, 0)),
            (42113, "s", 0, nodata),
        ]
        with tifffile.TiffWriter(tmp_path / f"{n}.tif") as file:
            file.write(np.where(MASK == 2, float(nodata), MASK).astype("f4"), extratags=tags)
            file.write(MASK[::2, ::2], subfiletype=1)  # an overview
    data = wdes.load(tmp_path)
    assert data.to_frame().iloc[0].to_dict() == {"0": 1536, "1": 768, "void": 768}
    assert data.metadata.loc["1", ["x", "y"]].tolist() == [720, 320]
    assert wdes.Problem(data, 2, block=960).units.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {"tile": (512, 512), "compression": "zlib"}),
        ("a.tif", {}),
        ("a.npy", None),
        ("a.nii.gz", None),
    ],
)
def test_a_large_mask_is_counted_in_pieces(tmp_path, name, options):
    mask = np.zeros((10_001, 10_000), np.uint8)
    mask[9000:, 9990:] = 7
    if options is not None:
        tifffile.imwrite(tmp_path / name, mask, **options)
    elif name == "a.npy":
        np.save(tmp_path / name, mask)
    else:
        nibabel.save(
            nibabel.Nifti1Image(mask.reshape(10_001, 100, 100), np.eye(4)), tmp_path / name
        )
    tracemalloc.start()
    counts = wdes.load(tmp_path, max_pixels=5e6).counts
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (tmp_path / name).unlink()
    assert counts.tolist() == [[mask.size - 10_010, 10_010]] and peak < 0.7 * mask.size


def test_our_limit_on_pixels_replaces_pillows(tmp_path, monkeypatch):
    write_mask(tmp_path / "a.png", MASK)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert wdes.load(tmp_path).counts.tolist() == [COUNTS] and Image.MAX_IMAGE_PIXELS == 10
    with pytest.raises(wdes.WdesError, match=r"a\.png.*--max-pixels"):
        wdes.load(tmp_path, max_pixels=1000)


def test_counting_again_reads_only_what_changed_even_after_a_failure(tmp_path, monkeypatch):
    for n in range(9):
        write_mask(tmp_path / f"{n}.png", MASK)
    (tmp_path / "7.png").write_text("corrupt")
    with pytest.raises(wdes.WdesError, match=r"7\.png"):
        wdes.load(tmp_path)
    read, run = [], counter.run_jobs
    monkeypatch.setattr(
        counter,
        "run_jobs",
        lambda jobs, o: (read.extend(j.path.name for j in jobs), run(jobs, o))[1],
    )
    for name in ("7.png", "2.png"):
        write_mask(tmp_path / name, MASK[:40])
    frame = wdes.load(tmp_path).to_frame()
    assert sorted(read) == ["2.png", "7.png"] and len(list(tmp_path.iterdir())) == 9
    pd.testing.assert_frame_equal(frame, wdes.load(tmp_path, cache=False).to_frame())


def test_an_unusable_cache_only_costs_time(tmp_path, monkeypatch):
    write_mask(tmp_path / "a.png", MASK)
    monkeypatch.setenv("WDES_CACHE", str(tmp_path / "a.png/cache"))
    assert wdes.load(tmp_path).counts.tolist() == [COUNTS]


def test_counting_on_dask(tmp_path, cli):
    from distributed import LocalCluster

    for n in range(40):
        write_mask(tmp_path / f"masks/{n}.png", MASK[n:])
    shape = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**shape, scheduler_port=0) as cluster:
        assert (
            cli("count", "masks", "--out", "c.csv", "--scheduler", cluster.scheduler_address)[0]
            == 0
        )
    assert wdes.load("c.csv").hash == wdes.load("masks", cache=False).hash

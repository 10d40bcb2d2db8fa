import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask
from wdes_research.data import template

GREY = np.full((20, 20, 3), 90, np.uint8)


def square(side, at=0, value=255):
    mask = np.zeros((20, 20), np.uint8)
    mask[at : at + side, at : at + side] = value
    return mask


def totals(data):
    return dict(zip(data.classes, data.counts.sum(axis=0).tolist(), strict=True))


def lay(root, files, cases="uvwx"):
    for case in cases:
        for path, pixels in files.items():
            write_mask(root / path.replace("@", case), pixels)
    return root


def test_the_class_in_a_folders_name_with_soft_and_faint_masks(tmp_path):
    soft = square(4)
    soft[4, :8] = [10, 40, 70, 100, 130, 160, 190, 220]
    lay(tmp_path, {"MT_Crack/Imgs/c@.png": soft, "MT_Crack/Imgs/c@.jpg": GREY})
    lay(tmp_path, {"MT_Fray/Imgs/f@.png": square(3), "MT_Fray/Imgs/f@.jpg": GREY})
    lay(tmp_path, {"MT_Free/Imgs/n@.png": square(2, value=30), "MT_Free/Imgs/n@.jpg": GREY})
    data = wdes.load(tmp_path, layout="MT_{class}/Imgs/{id}.png")
    assert totals(data) == {"background": 4800 - 116, "Crack": 80, "Fray": 36}
    assert [item.images[0].stem for item in data.origin.layout.items] == list(data.ids)


def test_other_fields_become_metadata_and_tell_images_apart(tmp_path):
    lay(tmp_path, {"ulm/@.png": square(2, value=1), "bonn/@.png": square(3, value=2)})
    with pytest.warns(wdes.WdesWarning, match="count as different images"):
        data = wdes.load(tmp_path, layout="{site}/{id}.png")
    assert data.ids[0] == "bonn/u" and data.metadata["site"].tolist() == ["bonn"] * 4 + ["ulm"] * 4
    assert wdes.split(data, "groups", groups="site").sizes.to_dict() == {"bonn": 4, "ulm": 4}


def test_one_name_in_two_class_folders_is_two_images_if_it_has_two_photos(tmp_path):
    for kind in ("cut", "dent"):
        lay(tmp_path, {f"gt/{kind}/@_mask.png": square(2), f"test/{kind}/@.png": GREY})
    data = wdes.load(tmp_path, layout="gt/{class}/{id}_mask.png")
    assert len(data) == 8 and data.ids[0] == "cut/u"


@pytest.mark.parametrize(
    ("overlap", "expected"),
    [
        (None, {"background": 300, "big": 96, "a": 4}),
        ("later", {"background": 300, "big": 100}),
        ("union", {"big": 100, "a": 4}),
    ],
)
def test_overlapping_masks_of_one_image(tmp_path, overlap, expected):
    lay(tmp_path, {"@_a.png": square(2), "@_big.png": square(10)})
    data = wdes.load(tmp_path, layout="{id}_{class}.png", overlap=overlap)
    assert totals(data) == {name: 4 * n for name, n in expected.items()}


@pytest.mark.parametrize(("name", "kinds"), [("eye_{}", ["MA", "HE"]), ("im{}", ["a_b", "c_d"])])
def test_a_name_that_can_be_cut_in_two_ways_is_cut_where_it_recurs(tmp_path, name, kinds):
    lay(
        tmp_path,
        {f"{name.format('@')}_{kind}.png": square(2, 4 * n) for n, kind in enumerate(kinds)},
    )
    with pytest.warns(wdes.WdesWarning, match="in two ways"):
        data = wdes.load(tmp_path, layout="{id}_{class}.png")
    assert len(data) == 4 and set(data.classes) == {"background", *kinds}


@pytest.mark.parametrize("further", [False, True])
@pytest.mark.parametrize("modes", [("1", "L", "RGB"), ("1", "RGB"), ("1", "RGBA"), ("P", "L")])
def test_binary_masks_of_any_depth_are_one_class(tmp_path, modes, further):
    for n, mode in enumerate(modes):
        Image.fromarray(square(4)).convert(mode).save(tmp_path / f"{n}_mask.png")
        write_mask(tmp_path / f"{n}.png", GREY)
    if further:  # which overlaps the first by four pixels
        Image.fromarray(square(4, 2)).convert("1").save(tmp_path / "0_mask_1.png")
    data = wdes.load(tmp_path)
    assert data.counts[:, 1:].tolist() == [[16 + 12 * further]] + [[16]] * (len(modes) - 1)


@pytest.mark.parametrize("by", ["1", "a-b@c-d.org"])
def test_label_studio(tmp_path, by):
    name = f"task-@-annotation-9-by-{by.replace('@', '&')}-tag-"
    lay(tmp_path, {f"{name}road-sign-{k}.png": square(2, 4 * k) for k in range(2)}, "123")
    for path in list(tmp_path.glob("*&*")):
        path.rename(path.with_name(path.name.replace("&", "@")))
    assert totals(wdes.load(tmp_path)) == {"background": 1176, "road-sign": 24}


@pytest.mark.parametrize(
    ("files", "images", "pixels"),
    [
        (("@/masks/0.png", "@/masks/1.png", "@/image.png"), 4, 32),
        (("masks/@_a1.png", "masks/@_b2.png", "images/@.png"), 4, 32),
        (("gt/dots/@.png", "gt/spots/@.png", "images/@.png"), 4, 32),
        (("dots/@_MA.png", "spots/@_HE.png"), 4, 32),
        (("a/dots/@_MA.png", "a/spots/@_HE.png", "b/dots/@b_MA.png", "b/spots/@b_HE.png"), 8, 64),
        (("@/masks/left.png", "@/masks/left2.png", "@/images/@.png"), 4, 32),
    ],
)
def test_a_refusal_names_a_layout_that_works(tmp_path, files, images, pixels):
    lay(
        tmp_path,
        {path: GREY if "image" in path else square(2, 4 * k) for k, path in enumerate(files)},
    )
    with pytest.raises(wdes.WdesError) as refusal:
        wdes.load(tmp_path)
    for layout in re.findall(r"--layout '(.+?)'", str(refusal.value)) or [None]:
        data = wdes.load(tmp_path, layout=layout)
        assert len(data) == images and data.counts[:, 1:].sum() == pixels


@pytest.mark.parametrize("to", ["folders", "monai"])
def test_exports_carry_all_of_an_images_masks(tmp_path, to):
    files = {"gt/dots/@.png": square(2), "gt/spots/@.png": square(3, 5), "images/@.png": GREY}
    data = wdes.load(lay(tmp_path / "d", files), layout="gt/{class}/{id}.png")
    split = {"train": ["u", "v"], "val": ["w", "x"]}
    wdes.export(data, split, to=to, out=tmp_path / "out")
    assert wdes.audit(data, tmp_path / "out").assignment.tolist() == [
        "train",
        "train",
        "val",
        "val",
    ]
    if to == "monai":
        assert (tmp_path / "out/datalist.json").read_text().count("gt") == 8
    else:
        again = wdes.load(tmp_path / "out", layout="*/masks/{id}/segmentations/{class}/*.png")
        assert again.hash == data.hash


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("masks/*.png", "no {id}"),
        ("masks/{id.png", "brace"),
        ("{a}{id}.png", "nothing parts"),
        ("{id}" + "*a" * 9, "too many"),
        ("labels/{id}.png", "look like masks/00.png"),
        ("{id}.txt", "no mask file"),
        ("masks/0{n}_{id}.png", "fits the layout"),
        (3, "is a template"),
    ],
)
def test_a_bad_layout_is_explained(tmp_path, layout, message):
    samples.write(samples.lay_out(tmp_path, "masks/{n}.png") / "a.txt", "x")
    with pytest.raises(wdes.WdesError, match=message):
        wdes.load(tmp_path, layout=layout)


def test_masks_of_two_sizes_or_parts_are_no_single_image(tmp_path):
    lay(tmp_path / "a", {"@_1.png": square(2), "@_2.png": square(2)[:9]})
    with pytest.raises(wdes.WdesError, match="differ in size"):
        wdes.load(tmp_path / "a", layout="{id}_?.png")
    lay(tmp_path / "b", {"train/@.png": square(2), "val/@.png": square(2)})
    with pytest.raises(wdes.WdesError, match=re.escape("{part}")):
        wdes.load(tmp_path / "b", layout="*/{id}.png")


NAME = st.text("ab.+( [$é1", min_size=1, max_size=5)


@given(NAME, NAME, NAME)
def test_a_template_gives_back_the_fields_that_it_was_filled_with(name, kind, fixed):
    [found] = template.readings(
        f"x{fixed}/{{class}}/{{id}}_m.png", [f"x{fixed}/{kind}/{name}_m.PNG"]
    )
    assert found == {0: {"class": kind, "id": name}}


@given(st.lists(st.sampled_from(["{id}", "{", "}", "*", "**/", "?", "/", "_", "\\", "{a}", "("])))
def test_any_template_is_read_or_refused(tokens):
    try:
        found = template.readings("".join(tokens), ["a/b_c.png", "_"])
    except wdes.WdesError:
        return
    assert all(fields["id"] for own in found for fields in own.values())


@pytest.mark.parametrize("first", ["a", "z"])
def test_a_warning_on_one_image_hides_no_error_on_another(tmp_path, first):
    lay(tmp_path, {"train/one/@.png": square(2), "train/two/@.png": square(3)}, first)
    lay(tmp_path, {"train/one/@.png": square(2), "val/one/@.png": square(3)}, "m")
    with pytest.raises(wdes.WdesError, match="masks of 'm' in train, val"):
        wdes.load(tmp_path, layout="*/{site}/{id}.png")


@pytest.mark.parametrize("changed", ["liver", "spleen"])
def test_the_cache_watches_the_data_file_of_every_layer(tmp_path, changed):
    import SimpleITK as itk

    for name, at in (("liver", 0), ("spleen", 10)):
        (tmp_path / name).mkdir()
        itk.WriteImage(itk.GetImageFromArray(square(2, at, 1)), str(tmp_path / name / "a.mhd"))
    assert totals(wdes.load(tmp_path, layout="{class}/{id}.mhd"))[changed] == 4
    (tmp_path / changed / "a.raw").write_bytes(square(3, 15, 1).tobytes())
    assert totals(wdes.load(tmp_path, layout="{class}/{id}.mhd"))[changed] == 9

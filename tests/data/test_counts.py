import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes
from tests.plain import tables

TABLE = "id,group,sky,café,void\n007,a,1,2,0\nNA,b,3,5000000000,4\n"


def load(tmp_path, content, **options):
    path = tmp_path / "counts.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return wdes.load(path, **options)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.encode("cp1252"),
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ", "),
        TABLE.replace("\n", ",\n"),
        "Pixel counts,,,,\n# exported today\n\n" + TABLE,
        TABLE.replace("5000000000", '"5,000,000,000"'),
        TABLE + "Total,,4,5000000002,4\n",
        "id,group,width,sky,café,note,void\n007,a,9,1,2,ok,0\nNA,b,9,3,5000000000,,4\n",
        "sep=;\n" + TABLE.replace(",", ";"),
        "\n" + TABLE + ",,,,\n\n",
        TABLE.replace("id,", "ID,").replace(",1,", ",1.0,"),
        ",id,group,sky,café,void,total\n0,007,a,1,2,0,3\n1,NA,b,3,5000000000,4,9\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    data = load(tmp_path, content)
    assert (data.ids, data.classes) == (("007", "NA"), ("sky", "café"))
    assert data.counts.tolist() == [[1, 2], [3, 5_000_000_000]]
    assert data.void.tolist() == [0, 4]
    assert data.metadata["group"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("-1", "negative"),
        ("", "empty"),
        ("many", "not a number"),
        ("0.5", "whole"),
        ("inf", "large"),
    ],
)
def test_a_bad_count_is_located(tmp_path, cell, cause):
    with pytest.raises(wdes.WdesError, match=f"counts.csv, row 2 .*'b'.*column 'y'.*{cause}"):
        load(tmp_path, f"id,x,y\na,1,2\nb,3,{cell}\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("id,x\n", "no image"),
        ("id\na\n", "no class column"),
        ("x,y\n1,2\n", "no 'id' column"),
        ("id,x\na,1\na,2\n", "'a' occurs twice"),
        ("id,x,x\na,1,2\n", "'x' occurs twice"),
        ("id,x\n,1\n", "id is empty"),
        ("id,x\na,1,2\nb,1,2\n", "not a regular table"),
        ("id,x,y\na,1,2\nb,1\n", "row 2"),
        ("id;x\na;12.000\nb;500\n", "thousands or decimals"),
        ("id,x\na,0\nb,0\n", "no labelled pixel"),
        (b"\x89PNG\x00\x00", "not a text file"),
    ],
)
def test_a_bad_table_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(wdes.WdesError, match=f"counts.csv.*{message}"):
        load(tmp_path, content)


def test_a_column_of_sums_is_no_class_whatever_its_name(tmp_path, data):
    frame = data.to_frame()
    frame.assign(Gesamt=frame.sum(axis=1)).to_csv(tmp_path / "t.csv")
    with pytest.warns(wdes.WdesWarning, match="'Gesamt' is the sum"):
        assert wdes.load(tmp_path / "t.csv").hash == data.hash


def test_workbooks_serve_for_every_kind_of_table(tmp_path, data):
    result = wdes.split(data, method="random", seed=0)
    sheets = {"counts": data.to_frame(), "split": result.assignment}
    sheets["facts"] = pd.DataFrame({"Patient": np.arange(60) // 3}, data.index)
    sheets["names"] = pd.DataFrame({"name": ["sky", "car"]}, pd.Index([0, 7], name="label"))
    for name, table in sheets.items():
        table.to_excel(tmp_path / f"{name}.xlsx", startrow=2)
    facts = {"metadata": tmp_path / "facts.xlsx", "groups": "patient"}
    audit = wdes.audit(tmp_path / "counts.xlsx", tmp_path / "split.xlsx", **facts)
    assert audit.metrics["lwd"] == pytest.approx(result.metrics["lwd"]) and audit.cut_groups
    assert wdes.from_masks([[[0, 7]]], classes=tmp_path / "names.xlsx").classes == ("sky", "car")


def test_a_class_of_a_table_can_be_ignored(tmp_path):
    data = load(tmp_path, TABLE, ignore="sky")
    assert (data.classes, data.void.tolist()) == (("café",), [1, 7])
    with pytest.raises(wdes.WdesError, match="Did you mean 'sky'"):
        load(tmp_path, TABLE, ignore="skye")


@given(tables(), st.data(), st.sampled_from([".csv", ".tsv", ".parquet"]))
def test_a_saved_table_reads_back(tmp_path, counts, draw, suffix):
    names = st.text('0aé,;"\t N/', min_size=1).filter(lambda name: name == name.strip())
    ids = draw.draw(st.lists(names, min_size=len(counts), max_size=len(counts), unique=True))
    data = wdes.from_counts(counts, ids=ids)
    data.save(tmp_path / f"t{suffix}")
    again = wdes.load(tmp_path / f"t{suffix}")
    assert (again.ids, again.hash) == (data.ids, data.hash)


def test_the_hash_follows_the_counts_and_not_the_row_order(data):
    frame = data.to_frame()
    assert wdes.from_counts(frame[::-1]).hash == data.hash
    frame.iloc[3, 1] += 1
    assert wdes.from_counts(frame).hash != data.hash


def test_an_assignment_lines_up_with_the_callers_frame(data):
    frame = pd.DataFrame(data.counts, index=np.arange(60)[::-1] * 3)
    assert frame.assign(fold=wdes.split(frame, 3, method="random").assignment)["fold"].notna().all()


def test_the_callers_array_is_neither_shared_nor_frozen():
    counts = np.ones((3, 2), np.int64)
    data = wdes.from_counts(counts)
    counts[0, 0] = 9
    assert data.counts[0, 0] == 1

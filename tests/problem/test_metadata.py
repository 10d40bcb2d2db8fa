"""Sheets of facts, as people keep them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes

IDS = [f"P{n // 2}_{n}" for n in range(12)]
DATA = wdes.from_counts(np.arange(1, 25).reshape(12, 2), ids=IDS)
PATTERN = r"^(P\d+)_"


@given(st.permutations(range(7)))
def test_a_row_per_patient_reaches_each_of_their_images(order):
    sheet = pd.DataFrame({"id": [f"P{n}" for n in order], "age": [30 + n for n in order]})
    problem = wdes.Problem(DATA, 2, metadata=sheet, group_pattern=PATTERN, balance="age")
    assert problem.metadata["age"].tolist() == [30 + n // 2 for n in range(12)]


@pytest.mark.parametrize(
    ("patients", "pattern", "cause"),
    [
        ([0, 1, 2, 3, 4, 5, 5], PATTERN, "several rows for P5"),
        ([0, 1, 2, 3, 4], PATTERN, "no row for the group P5"),
        ([0, 1, 2, 3, 4, 5], None, "--group-pattern"),
    ],
)
def test_a_sheet_of_patients_that_does_not_fit_is_refused(patients, pattern, cause):
    sheet = pd.DataFrame({"id": [f"P{n}" for n in patients], "age": 1})
    with pytest.raises(wdes.WdesError, match=cause):
        wdes.Problem(DATA, 2, metadata=sheet, group_pattern=pattern)


@pytest.mark.parametrize("first", [0, 1])
def test_ids_that_lost_their_zeros_are_named(first):
    data = wdes.from_counts(DATA.counts, ids=[f"{n + first:04}" for n in range(12)])
    with pytest.raises(wdes.WdesError, match="leading zeros"):
        wdes.Problem(data, 2, metadata=pd.DataFrame({"id": np.arange(12) + first, "age": 1}))


@pytest.mark.parametrize("word", ["unknown", "?", ">89"])
def test_a_word_among_a_few_numbers_is_named(word):
    ages = [word, *map(str, 40 + np.arange(11) % 3)]
    with pytest.warns(wdes.WdesWarning, match="'P0_0' has .* counts as a category"):
        wdes.Problem(DATA, 2, metadata={"age": ages}, balance="age")


@pytest.mark.parametrize("other", ["ann", "A nn", "Ann."])
@pytest.mark.parametrize("apart", [False, True])
def test_two_spellings_of_a_group_fail_an_audit_if_they_lie_apart(other, apart):
    groups = np.repeat(["Ann", other, "Bo", "Cy"], 3)
    audit = wdes.audit(DATA, np.repeat([0, int(apart), 0, 1], 3), groups=groups)
    assert audit.ok != apart and ("No leak" in audit.verdict) != apart

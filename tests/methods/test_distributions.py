"""No method's results get worse over seeds than those that were recorded."""

import json

import pytest
from scipy.stats import mannwhitneyu

from tests.methods.distributions import CASES, GROUPS, RECORDED, outcomes


@pytest.mark.parametrize("groups", GROUPS)
@pytest.mark.parametrize("case", CASES)
def test_a_method_is_no_worse_than_recorded(case, groups):
    recorded = json.loads(RECORDED.read_text(encoding="utf-8"))[f"{case}/{groups}"]
    now = list(outcomes(case, groups, range(100, 112)))
    assert mannwhitneyu(now, recorded, alternative="greater").pvalue > 0.002

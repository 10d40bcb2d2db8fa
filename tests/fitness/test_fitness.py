import numpy as np
import pytest
from hypothesis import given

import wdes_research as wdes
from tests import plain
from wdes_research.fitness.objective import objectives
from wdes_research.fitness.specs import fitness_specs
from wdes_research.problem.profile import LABELS, Profile, random_profiles


def objective(problem, spec):
    return objectives(problem, fitness_specs(spec))[0]


@given(plain.problems())
def test_a_metric_as_fitness_is_the_metric_or_else_finite_and_worse(problem):
    for name in LABELS:
        goal = objective(problem, name)
        pairs = [(p.metrics()[name], goal.value(p)) for p in random_profiles(problem.space)]
        defined = [value for metric, value in pairs if metric is not None]
        for metric, value in pairs:
            if metric is None:
                assert max(defined, default=-1) < value < np.inf
            else:
                assert value == pytest.approx(metric, rel=1e-9, abs=1e-12)
    assert np.isfinite(objective(problem, "balanced").value(random_profiles(problem.space)[0]))


def test_weights_mean_what_they_say(data):
    problem = wdes.Problem(data, 3)
    profile = Profile.of(problem.space, np.arange(60) % 3)
    typical = wdes.split(problem, method="random").random_metrics
    expected = sum(w * profile.metric(n) / typical[n] for n, w in (("lwd", 1), ("pld", 3)))
    for spec in ("lwd=1,pld=3", {"lwd": 1, "pld": 3}):
        assert objective(problem, spec).value(profile) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["lwd", "lwd_relative", "lwd_cumulative", "pld", "share_error"])
def test_each_fitness_wins_on_its_own_metric(name):
    data = wdes.synthetic(200, 5, rarity=0.3)
    own, default = (wdes.split(data, 4, fitness=f, seed=0, effort=0.2) for f in (name, None))
    assert own.metrics[name] < min(default.metrics[name], 0.5 * own.random_metrics[name])


def test_undefined_pld_guides_the_search_to_a_defined_one():
    counts = np.column_stack([np.arange(40) + 50, np.arange(40) < 8])
    assert wdes.split(counts, 8, fitness="pld", coverage=False, seed=0).metrics["pld"] is not None


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lwdd", "Did you mean 'lwd'.*share_error"),
        ("lwd=-1,pld=1", "at least 0"),
        ("lwd=0", "above 0"),
        ("lwd=much", "Give a number"),
        (["lwd", "pld"], "nsga2"),
        ("balanced(mean=1)", "Did you mean 'means'"),
        ("covariates", "--balance"),
    ],
)
def test_a_wrong_fitness_is_refused(data, spec, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.split(data, fitness=spec)

import moocore
import numpy as np
import pytest

import wdes_research as wdes
from wdes_research.annealing.ramp import Ramp
from wdes_research.methods.directions import widest_gap


@pytest.fixture(scope="module")
def result():
    return wdes.split(wdes.synthetic(150, 6, rarity=0.2), 5, method="nsga2", seed=0, effort=0.2)


def test_the_front_is_distinct_undominated_and_beats_the_baselines(result):
    front = result.front
    assert len(front) >= 5 and moocore.is_nondominated(front.to_numpy()).all()
    assert result.history["hypervolume"].is_monotonic_increasing
    for method in ("wdes", "ips", "random"):
        metrics = wdes.split(result.data, 5, method=method, seed=0).metrics
        assert (front < [metrics["lwd"], metrics["pld"]]).all(axis=1).any()


def test_each_point_can_be_picked(result):
    front = result.front
    for row in range(len(front)):
        metrics = wdes.audit(result.data, result.pick(row)).metrics
        assert [metrics["lwd"], metrics["pld"]] == pytest.approx(front.iloc[row].tolist())
    assert result.pick(weights={"pld": 1}).metrics["pld"] == pytest.approx(front["pld"].min())
    assert result.pick("knee").assignment.equals(result.assignment)
    assert front["lwd"].min() < result.metrics["lwd"] < front["lwd"].max()
    with pytest.raises(wdes.WdesError, match="Pick a row"):
        result.pick(len(front))


def test_with_sd_as_an_objective_sizes_trade_within_the_stated_tolerance(data):
    result = wdes.split(
        data, 4, method="nsga2", fitness="sd,share_error", seed=0, size_tolerance=0.1
    )
    assert result.front["sd"].min() == 0 < result.front["sd"].max()
    assert all(np.abs(result.pick(n).sizes - 15).max() <= 6 for n in range(len(result.front)))
    assert "off by 2%" in repr(wdes.split(data, method="nsga2", fitness="sd,lwd", effort=0.01))


@pytest.mark.parametrize("local_search", [True, False])
def test_three_objectives_with_a_users_own(data, local_search):
    def first_image_apart(problem, assignment):
        return -np.mean(assignment[1:10] != assignment[0])

    fitness = ["lwd", "pld", first_image_apart]
    options = {"population": 10, "effort": 0.05, "local_search": local_search}
    result = wdes.split(data, 3, method="nsga2", fitness=fitness, seed=0, **options)
    assert list(result.front.columns) == ["lwd", "pld", "first_image_apart"]
    assert result.history["hypervolume"].iloc[-1] > result.history["hypervolume"].iloc[0] > 0


def test_two_objectives_may_share_a_name_but_not_a_body(data):
    fitness = [lambda p, a: a[0], lambda p, a: a[1]]
    result = wdes.split(data, method="nsga2", fitness=fitness, effort=0.01, seed=0, repeats=2)
    assert list(result.front.columns) == ["<lambda>", "<lambda> #2"]
    with pytest.raises(wdes.WdesError, match="other repeats"):
        result.pick(0)
    with pytest.raises(wdes.WdesError, match="each once"):
        wdes.split(data, method="nsga2", fitness="lwd,lwd")


STIFF = wdes.synthetic(300, 8, rarity=0.4, seed=2)


@pytest.mark.parametrize("other", ["pld", "share_error"])
@pytest.mark.parametrize("groups", ["none", np.minimum(np.arange(300), 295)])
def test_a_heavy_stiff_term_does_not_give_lwd_away(other, groups):
    options = {"groups": groups, "size_tolerance": 0, "effort": 0.2, "seed": 0}
    light, heavy = (
        wdes.split(STIFF, 6, fitness={"lwd": 1, other: w}, **options) for w in (0.1, 30)
    )
    assert heavy.metrics[other] < 0.5 * light.metrics[other]
    assert heavy.metrics["lwd"] < 1.4 * light.metrics["lwd"]


@pytest.mark.parametrize("goals", [["lwd", "pld"], ["pld", "lwd"]])
def test_a_front_comes_near_every_sum_whichever_objective_is_named_first(goals):
    options = {"effort": 0.1, "seed": 0}
    front = wdes.split(STIFF, 6, method="nsga2", fitness=goals, **options).front[["lwd", "pld"]]
    for weight in (0.1, 1, 10):
        rival = wdes.split(STIFF, 6, fitness={"lwd": 1, "pld": weight}, **options)
        scales = np.array([rival.random_metrics[name] for name in front])
        assert (front / scales @ [1, weight]).min() < 1.1 * rival.values[0]


def test_a_sources_own_groups_get_the_room_that_declared_ones_do(grouped):
    own, declared = (wdes.split(grouped, 4, effort=0.02, seed=0, groups=g) for g in (None, "group"))
    assert own.settings["size_tolerance"] == declared.settings["size_tolerance"] == 0.02
    assert own.assignment.equals(declared.assignment)


@pytest.mark.parametrize("lead", [0, 1])
def test_the_widest_gap_is_aimed_at_from_its_better_end_on_the_leading_objective(lead):
    front = np.array([[2.0, 4.0], [1.0, 8.0], [16.0, 1.0], [8.0, 2.0]])
    columns = slice(None, None, -1 if lead else 1)
    gap = widest_gap(front[:, columns], lead)
    assert (gap.start, gap.width) == (0, pytest.approx(0.5))
    assert front[0] @ gap.weights[columns] == pytest.approx(front[3] @ gap.weights[columns])
    assert widest_gap(front[:1], lead) is None
    assert widest_gap(front[:, columns] - 5, lead).width == pytest.approx(4 / 7)


def test_raising_the_weight_of_means_by_steps_does_not_freeze_a_large_split(real, monkeypatch):
    data = wdes.load(real / "counts" / "cholecseg8k_approx.csv")
    options = {"fitness": "balanced(means=100)", "groups": "none", "effort": 0.4, "seed": 0}
    by_steps = wdes.split(data, 10, **options).values[0]
    monkeypatch.setattr(Ramp, "__bool__", lambda self: False)
    assert by_steps < 1.25 * wdes.split(data, 10, **options).values[0]

import numpy as np
import pytest

import wdes_research as wdes
from tests import plain
from wdes_research.fitness.objective import objectives
from wdes_research.fitness.specs import fitness_specs
from wdes_research.problem.profile import Profile


@pytest.mark.parametrize(
    "fitness", ["lwd", "balanced", "share_error", "lwd_cumulative=1,sd=1,missing=1"]
)
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_milp_finds_what_exhaustive_search_does(fitness, grouped, seed):
    data = wdes.synthetic(18 if grouped else 7, 3, rarity=0.25, groups=7, seed=seed)
    options = {"groups": "group", "size_tolerance": 0.15} if grouped else {}
    pin = {data.ids[0]: "val"} if seed else None
    problem = wdes.Problem(data, ratios="train=3,val=2,test=2", pin=pin, **options)
    goal = objectives(problem, fitness_specs(fitness))[0]
    profiles = [
        Profile.of(problem.space, problem.encode(genes)) for genes in plain.every_split(problem)
    ]
    _, best = min((plain.shortfall(profile), goal.value(profile)) for profile in profiles)
    result = wdes.split(problem, method="milp", fitness=fitness, seed=0)
    assert result.proof["optimal"] and "proven optimal" in repr(result)
    assert [result.proof["value"], result.proof["bound"]] == pytest.approx([best] * 2, rel=1e-4)


def test_at_its_time_limit_it_gives_a_valid_split_and_a_true_bound():
    data = wdes.synthetic(200, 6, rarity=0.2)
    result = wdes.split(data, 5, method="milp", fitness="lwd", time_limit=0.5, seed=0)
    assert not result.proof["optimal"] and "not proven optimal" in " ".join(repr(result).split())
    assert result.sizes.tolist() == [40] * 5
    assert result.proof["bound"] <= wdes.split(data, 5, fitness="lwd", seed=0).metrics["lwd"]


def test_a_large_problem_is_refused():
    with pytest.raises(wdes.WdesError, match="small problems"):
        wdes.split(np.ones((2000, 2)), 5, method="milp")

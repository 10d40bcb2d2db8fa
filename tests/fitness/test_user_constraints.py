"""A user's constraints outrank coverage and the fitness, wherever a search ranks splits."""

import numpy as np
import pytest
from deap import algorithms, tools

import wdes_research as wdes

DATA = wdes.synthetic(90, 4, rarity=0.5, groups=30)
FRAME = DATA.to_frame()[::-1]
SEARCHES = ["memetic", "anneal", "wdes", "one_plus_one", "partition_ga", "best_of_random"]
FRONTS = ["nsga2", "nsga3", "spea2", "weighted_sweep"]


@wdes.register_constraint("together")
def together(problem, assignment, images=(0, 40, 80)):
    return len(images) - np.bincount(assignment[list(images)]).max()


@wdes.register_constraint("impossible")
def impossible(problem, assignment):
    return 0.5 + together(problem, assignment)


@pytest.mark.parametrize("method", [*SEARCHES, *FRONTS])
@pytest.mark.parametrize("groups", ["none", "group"])
def test_every_search_meets_a_constraint_and_still_balances(method, groups):
    options = {"groups": groups, "evaluations": 600, "seed": 0}
    result = wdes.split(FRAME, 3, method=method, constraints=["together"], **options)
    points = map(result.pick, range(len(result.front))) if method in FRONTS else [result]
    for point in points:
        assert point.assignment.iloc[[0, 40, 80]].nunique() == 1
        assert point.violations == {"together": 0.0} and point.unmet is None
    assert result.metrics["lwd"] < 0.9 * result.random_metrics["lwd"]


@pytest.mark.parametrize("groups", ["none", "group", np.arange(90) % 9, np.minimum(range(90), 85)])
def test_the_default_meets_an_unlikely_constraint_at_little_cost(groups):
    images = (0, 9, 18, 27, 36, 45, 54, 64)
    options = {"groups": groups, "effort": 0.1, "seed": 0}
    bound = wdes.split(FRAME, 3, constraints=("together", {"images": images}), **options)
    assert not any(bound.violations.values())
    if isinstance(groups, str) and groups == "none":
        assert bound.metrics["lwd"] < 1.1 * wdes.split(FRAME, 3, **options).metrics["lwd"]


def test_a_constraint_outranks_coverage():
    counts = np.column_stack([np.arange(1, 31), np.arange(30) < 3])
    constraint = ("together", {"images": (0, 1, 2)})
    result = wdes.split(counts, 3, constraints=[constraint], effort=0.05, seed=0)
    assert result.unmet is None and result.metrics["missing"] == 2


@pytest.mark.parametrize("method", ["memetic", "wdes", "nsga2"])
def test_an_unmet_constraint_is_said_first_and_has_the_least_violation(method, tmp_path):
    with pytest.warns(wdes.WdesWarning, match="violates impossible by 0.5"):
        result = wdes.split(
            FRAME, 3, method=method, constraints="impossible", evaluations=300, seed=0
        )
    result.save(tmp_path / "result.json")
    for shown in (result, wdes.load_result(tmp_path / "result.json")):
        assert str(shown).startswith("No split was found that meets the constraints")
        assert shown.violations == shown.to_dict()["violations"] == {"impossible": 0.5}


@pytest.mark.parametrize(("name", "status"), [("together", 0), ("impossible", 1)])
def test_the_command_fails_if_a_constraint_is_unmet(cli, name, status):
    DATA.save("counts.csv")
    words = ["--constraints", name, "--method", "one_plus_one", "--evaluations", 300, "--seed", 0]
    assert cli("split", "counts.csv", *words, "--out", "split.csv")[0] == status


@pytest.mark.parametrize("method", ["random", "ips", "iterative_presence", "milp"])
def test_a_method_that_cannot_honour_a_constraint_refuses_it(method):
    with pytest.raises(wdes.WdesError, match="no setting 'constraints'"):
        wdes.split(FRAME, 3, method=method, constraints=[together])


def test_a_target_does_not_stop_a_search_that_breaks_a_constraint():
    options = {"target": 1e9, "evaluations": 200, "seed": 0}
    result = wdes.split(FRAME, 3, method="one_plus_one", constraints="impossible", **options)
    assert result.stopped == "evaluations"


@pytest.mark.parametrize("fitness", ["lwd", ["lwd", "pld"]])
def test_a_toolbox_ranks_by_the_size_of_the_violation(fitness):
    problem = wdes.Problem(FRAME, 3, groups="none")
    toolbox = wdes.make_toolbox(problem, fitness, constraints=[together], seed=0)
    population = toolbox.population(n=80)
    algorithms.eaSimple(population, toolbox, 0, 0, 0, verbose=False)
    violations = sorted(together(problem, one.genes) for one in population)
    assert set(violations) == {0, 1, 2}
    for chosen in (tools.selBest(population, 80), toolbox.survive(population, 80)):
        assert [together(problem, one.genes) for one in chosen] == violations


def test_a_users_method_is_led_to_meet_a_constraint_whatever_it_returns():
    def sampler(problem, fitness, budget, rng, careless=False):
        best = min((problem.random_genes(rng) for _ in range(budget)), key=fitness)
        assert together(problem, best) == 0
        return np.arange(90) % 3 if careless else best

    for method in (sampler, (sampler, {"careless": True})):
        options = {"groups": "none", "evaluations": 100, "seed": 0}
        assert wdes.split(FRAME, 3, method=method, constraints=together, **options).unmet is None


@pytest.mark.parametrize("answer", [-1, np.nan, np.inf, None, [0, 0], "no", True, np.False_])
def test_an_answer_that_is_no_violation_is_named(answer):
    with pytest.raises(
        wdes.PluginError, match=r"constraint '<lambda>' returned .*0 where it is met"
    ):
        wdes.split(FRAME, 3, constraints=[lambda problem, assignment: answer])

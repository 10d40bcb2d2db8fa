"""Figures stay readable however many configurations there are."""

import numpy as np
import pytest
from deap import algorithms, tools

import wdes_research as wdes

GRID = {"crossover": ["uniform", "foldwise"], "mutation": ["shuffle", "swap"]}
GRID |= {"population": [4, 10], "selection": ["tournament(size=2)", "rank"]}


@pytest.fixture(scope="module")
def study(data):
    configs = [{"method": "wdes"}, {"method": "one_plus_one"}]
    return wdes.ablate(data, 3, configs=configs, grid=GRID, evaluations=60, seeds=3, jobs=1)


def legend(axes):
    first = np.ravel(axes)[0]
    return [text.get_text() for text in (first.get_legend() or first.figure.legends[0]).texts]


def test_labels_show_what_varies_and_lose_no_factor(study):
    labels = wdes.plot.comparison(study.where(method="wdes", crossover="uniform")).get_yticklabels()
    assert (
        labels[0].get_text().replace("\n", " ")
        == "mutation=shuffle, population=4, selection=tournament(size=2)"
    )
    assert len({label.get_text() for label in wdes.plot.comparison(study).get_yticklabels()}) == 17


@pytest.mark.parametrize("plot", [wdes.plot.convergence, wdes.plot.ecdf, wdes.plot.comparison])
def test_hue_and_col_go_by_factor_and_a_baseline_is_in_every_column(study, plot):
    axes = plot(study, hue="mutation", col="population")
    assert ["population=4" in ax.get_title() for ax in axes] == [True, False]
    assert {"mutation=shuffle", "mutation=swap", "one_plus_one"} <= set(legend(axes))
    assert all("one_plus_one" in ax.get_legend_handles_labels()[1] for ax in axes)
    assert 3 <= len(legend(plot(study))) <= 10


def test_many_configurations_that_are_no_grid_are_all_in_the_legend(data):
    vary = {"population": list(range(4, 14))}
    study = wdes.ablate(data, 3, method="wdes", vary=vary, evaluations=120, seeds=1, jobs=1)
    assert legend(wdes.plot.ecdf(study)) == ["wdes", *(f"population={n}" for n in range(4, 14))]


def test_searches_on_different_fitness_functions_share_a_plot_of_any_metric(data):
    grid = {"fitness": ["lwd", "share_error"]}
    study = wdes.ablate(data, 3, method="one_plus_one", grid=grid, evaluations=200, seeds=1, jobs=1)
    ends = [line.get_ydata()[-1] for line in wdes.plot.convergence(study, y="pld").lines]
    assert ends == pytest.approx(study.runs["pld"].tolist())


def test_the_interaction_and_importance_plots_show_the_tables(study):
    runs, ax = (
        study.runs.dropna(subset="mutation"),
        wdes.plot.interaction(study, "population", "mutation"),
    )
    means = runs[runs["mutation"] == "swap"].groupby("population")["lwd"].mean()
    assert ax.lines[1].get_ydata() == pytest.approx(means.to_numpy())
    assert sum(bar.get_width() for bar in wdes.plot.importance(study).patches) == pytest.approx(1)


def test_a_front_keeps_its_room_and_one_point_is_said_in_words(data):
    result = wdes.split(data, 3, method="nsga2", effort=0.01, seed=0)
    ax = wdes.plot.pareto(result)
    assert ax.get_xlim()[1] < result.references["random"][0] and "random" in ax.texts[0].get_text()
    assert "random (median)" not in legend(ax)
    alone = wdes.split(data, 3, method="nsga2", fitness=["lwd", "missing"], effort=0.01, seed=0)
    assert (
        "do not conflict" in repr(alone)
        and "not conflict" in wdes.plot.pareto(alone).texts[0].get_text()
    )


def test_deaps_pareto_front_is_drawn(data):
    toolbox, front = wdes.make_toolbox(wdes.Problem(data, 3), ["lwd", "pld"]), tools.ParetoFront()
    with wdes.seeded(0):
        algorithms.eaMuPlusLambda(
            toolbox.population(n=20), toolbox, 20, 20, 0.5, 0.5, 9, None, front, False
        )
    ax = wdes.plot.pareto(front, ["lwd", "pld"])
    assert len(ax.collections[0].get_offsets()) == len({tuple(m.fitness.values) for m in front}) > 1


@pytest.mark.parametrize("plot", ["convergence", "comparison"])
def test_a_plot_with_panels_has_a_figure_as_one_without(data, plot):
    options = {"method": "one_plus_one", "evaluations": 20, "seeds": 2, "jobs": 1}
    panels = getattr(wdes.plot, plot)(wdes.ablate({"a": data, "b": data}, 2, **options))
    assert len(panels) == 2
    assert panels.figure is panels[0].figure is panels[1].figure

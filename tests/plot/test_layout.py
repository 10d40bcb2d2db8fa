"""Figures are ready for a paper, and leave nothing out in silence."""

import io
import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.artist import Artist
from matplotlib.text import Text

import wdes_research as wdes
from wdes_research import plot
from wdes_research.plot import canvas

QUICK = {"seeds": 2, "jobs": 1}
GRID = {"crossover": ["uniform", "foldwise"], "mutation": ["shuffle", "swap"]}
GRID |= {"population": [4, 10], "selection": ["tournament(size=2)", "rank"]}
LONG = "a_dataset_with_a_very_long_name_from_the_year_2031"

pytestmark = pytest.mark.filterwarnings("error:constrained_layout")


@pytest.fixture(scope="module")
def grid(data):
    configs = [{"method": "wdes"}, {"method": "one_plus_one"}]
    return wdes.ablate({LONG: data}, 3, configs=configs, grid=GRID, evaluations=70, **QUICK)


@pytest.fixture(scope="module")
def methods():
    data = {f"d{n}": wdes.synthetic(40, 4, seed=n) for n in range(3)}
    configs = {
        "w/ chance alone": {"method": "random"},
        "w/ the paper's algorithm, at its own settings": {"method": "wdes", "population": 6},
        "w/o a population": {"method": "one_plus_one", "evaluations": 400},
    }
    return wdes.ablate(data, 3, configs=configs, evaluations=90, **QUICK)


@pytest.fixture(scope="module")
def fronts(data):
    configs = {
        "front": {"method": "nsga2", "local_search": False},
        "sum": {"method": "one_plus_one", "fitness": "lwd=1,js=1"},
    }
    configs["front"]["fitness"] = ["lwd", "js"]
    return wdes.ablate(data, 3, configs=configs, evaluations=150, **QUICK)


@pytest.fixture(scope="module")
def result(data):
    return wdes.split(data, 12, method="random", seed=0)


def faults(figure):
    """Text that is tiny, is cut off or runs into other text, and legends that lie on a panel."""
    figure.canvas.draw()
    axes = [axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
    unseen = {label for axis in axes for tick in axis.majorTicks for label in tick.findobj(Text)}
    for axis in filter(Artist.get_visible, axes):
        low, high = sorted(axis.get_view_interval())
        pairs = zip(axis.get_majorticklocs(), axis.get_ticklabels(), strict=False)
        unseen -= {label for place, label in pairs if low <= place <= high}
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    boxes = {text: text.get_window_extent().padded(-0.5) for text in texts if text not in unseen}
    found = [("tiny", text) for text in boxes if text.get_fontsize() < 7]
    for text, box in boxes.items():
        if not (figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)):
            found.append(("cut off", text))
    for first, second in itertools.combinations(boxes, 2):
        is_slanted = first.get_rotation() == second.get_rotation() == 35
        if boxes[first].overlaps(boxes[second]) and not is_slanted:
            found.append(("collide", first, second))
    for legend in filter(None, [*figure.legends, *(ax.get_legend() for ax in figure.axes)]):
        found += [
            ("covers", ax) for ax in figure.axes if legend.get_window_extent().overlaps(ax.bbox)
        ]
    return found


DRAWINGS = {
    "grid": [plot.convergence, plot.comparison, plot.importance],
    "methods": [plot.convergence, plot.comparison, plot.ecdf, plot.critical_difference],
    "fronts": [plot.pareto, plot.attainment],
    "result": [plot.shares],
}
CASES = [(name, draw, 3.33) for name, draws in DRAWINGS.items() for draw in draws]
CASES += [
    ("methods", plot.convergence, 7),
    ("grid", lambda s: plot.heatmap(s, "selection", "mutation"), 3.33),
]


@pytest.mark.parametrize(("source", "draw", "width"), CASES)
def test_a_figure_fits_its_width(request, source, draw, width):
    with plot.style(width=width):
        figure = np.ravel(draw(request.getfixturevalue(source)))[0].figure
        assert faults(figure) == []
    assert figure.get_figwidth() == width


def test_by_default_a_figure_fits_a_page_and_has_no_type_3_font(grid):
    before = dict(plt.rcParams)
    with plot.style():
        pass
    assert dict(plt.rcParams) == before
    figure = plot.convergence(grid, hue="mutation", col="population")[0].figure
    assert figure.get_figwidth() <= 7 and faults(figure) == []
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/Type3" not in pdf.getvalue() and b"/FontFile2" in pdf.getvalue()
    assert figure.get_tightbbox().y0 < 0.1, "a notebook would crop the legend"


def test_a_legend_stays_off_the_data_in_a_users_own_figure(methods):
    with plot.style():
        figure, ax = plt.subplots(figsize=(3.33, 4))
        plot.convergence(methods, dataset="d0", ax=ax)
        assert faults(figure) == []


def look(line):
    return line.get_color(), line.get_linestyle(), line.get_marker(), line.get_linewidth()


@pytest.mark.parametrize("factors", [{}, {"hue": "mutation"}, {"col": "mutation"}])
def test_no_two_curves_in_a_panel_look_alike(grid, factors):
    drawn = set()
    for ax in np.ravel((plot.ecdf if factors else plot.convergence)(grid, **factors)):
        assert len(set(map(look, ax.lines))) == len(ax.lines)
        drawn |= {id(line) for line in ax.lines}
    assert len(drawn) >= 17


def test_there_is_a_look_for_any_number_of_series():
    assert len({repr(canvas.line(n)) for n in range(400)}) == 400


def words(axes):
    figure = np.ravel(axes)[0].figure
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


def test_what_a_figure_leaves_out_is_named(grid, methods):
    for axes in (
        plot.importance(grid),
        plot.interaction(grid, "mutation", "population"),
        plot.heatmap(grid, "mutation", "population"),
    ):
        assert "value: one_plus_one." in words(axes)
    note = "curve of diversity: w/ chance alone."
    assert note in words(plot.convergence(methods, y="diversity", dataset="d0"))


def test_a_single_splits_hypervolume_curve_ends_at_what_the_table_says(fronts):
    ends = [line.get_ydata()[-1] for line in plot.hypervolume(fronts).lines]
    assert ends == pytest.approx(fronts.summary("hypervolume")["median"].tolist())


def first_fold(problem, assignment):
    return float(problem.counts[assignment == 0, 0].sum())


def test_a_users_fitness_is_followed_whatever_was_minimised(data):
    options = {"method": "one_plus_one", "evaluations": 80}
    study = wdes.ablate(data, 3, grid={"fitness": ["lwd", first_fold]}, **options, **QUICK)
    ends = [line.get_ydata()[-1] for line in plot.convergence(study, y=first_fold).lines[:2]]
    assert ends == pytest.approx(study.score(first_fold).summary("first_fold")["median"].tolist())
    result = wdes.split(data, 3, fitness=first_fold, seed=0, **options)
    assert plot.convergence(result, y="first_fold").lines[0].get_ydata()[-1] == result.values[0]


def test_several_studies_are_drawn_together(data):
    options = {"method": "wdes", "population": 6, "evaluations": 40, **QUICK}
    studies = [wdes.ablate(data, 3, mutation=name, **options) for name in ("swap", "shuffle")]
    assert "mutation=shuffle" in words(plot.convergence(studies))
    assert "theirs" in words(plot.convergence({"ours": studies[0], "theirs": studies[1]}))
    assert len(plot.convergence([studies[0], wdes.ablate(data, 4, **options)])) == 2


def test_new_words_reach_every_part_of_a_figure(grid):
    renamed = grid.rename({"population": r"$\mu$", "swap": "Swap", LONG: "Streets", "lwd": "$d_W$"})
    few = renamed.where(crossover="uniform", selection="rank")
    for axes in (
        plot.convergence(few, hue="mutation"),
        plot.comparison(few, dataset=LONG),
        plot.importance(renamed),
        plot.interaction(renamed, r"$\mu$", "mutation"),
        plot.heatmap(renamed, "population", "mutation"),
    ):
        text = words(axes)
        assert all(word in text for word in (r"$\mu$", "Streets", "$d_W$")) and r"\$" not in text
        assert "population" not in text and "swap" not in text


def test_many_rows_give_only_their_levels_and_a_figure_too_tall_for_a_page_says_so(grid):
    ax = plot.comparison(grid)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert "wdes, foldwise, swap, 4, rank" in labels and "one_plus_one" in labels
    assert ax.get_ylabel() == "crossover, mutation, population, selection"
    with plot.style(7, font_size=40), pytest.warns(wdes.WdesWarning, match="more than a page"):
        plot.comparison(grid.where(crossover="uniform", selection="rank"))

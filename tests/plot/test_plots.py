import io
from html.parser import HTMLParser

import numpy as np
import pytest

import wdes_research as wdes

NAMES = [r"$\bad{$", "_hidden", "<script>x</script>", "a&b", "道路"]
pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.fixture(scope="module")
def awkward(data):
    return wdes.from_counts(data.counts, classes=NAMES, ids=[f"<i>{n}" for n in range(60)])


@pytest.fixture(scope="module")
def study(data):
    grid = {"mutation_prob": [0.1, 0.9], "population": [6, 10]}
    return wdes.ablate(data, 3, method="wdes", generations=5, seeds=5, grid=grid, jobs=1)


def drawn(ax):
    ax.figure.savefig(io.BytesIO())  # text is parsed only now
    return ax


def words(ax):
    """The legend, and what is named at the edge for lying far off."""
    return " ".join([*legend(ax), *(text.get_text() for text in ax.texts)])


def legend(ax):
    return [text.get_text() for text in drawn(ax).get_legend().get_texts()]


@pytest.mark.parametrize("x", ["generation", "evaluations", "seconds"])
def test_convergence_ends_at_the_median_and_shows_the_references(study, x):
    ax = wdes.plot.convergence(study, x)
    assert legend(ax)[:4] == [c.removeprefix("wdes/lwd, ") for c in study.runs["config"].unique()]
    assert all(name in words(ax) for name in ("random (median)", "IPS", "lower bound"))
    assert [line.get_ydata()[-1] for line in ax.lines[:4]] == pytest.approx(
        study.summary()["median"].tolist()
    )


def test_each_fitness_gets_its_own_panel(data):
    results = [wdes.split(data, fitness=fitness, effort=0.1, seed=0) for fitness in ("lwd", "pld")]
    assert [ax.get_ylabel() for ax in wdes.plot.convergence(results)] == [
        "Best LWD (pixels)",
        "Best PLD (pixel odds)",
    ]


def test_comparison_and_heat_map_show_the_studys_numbers(study):
    ax = drawn(wdes.plot.comparison(study, "pld"))
    assert ax.collections[1].get_offsets()[:, 0].tolist() == study.runs["pld"][:5].tolist()
    cells = drawn(wdes.plot.heatmap(study, "population", "mutation_prob")).images[0].get_array()
    assert cells.ravel().tolist() == pytest.approx(study.summary()["median"].tolist())


@pytest.mark.parametrize("fitness", ["lwd,pld", "lwd,pld,share_error"])
def test_fronts_mark_the_knee_and_the_baselines(data, fitness):
    result = wdes.split(data, method="nsga2", fitness=fitness, effort=0.1, seed=0)
    ax = wdes.plot.pareto(result, baselines={NAMES[0]: wdes.split(data, method="random")})
    assert all(name in words(ax) for name in ("knee", "random (median)", "IPS"))
    curve = drawn(wdes.plot.hypervolume(result)).lines[0].get_ydata()
    assert curve.tolist() == result.history["hypervolume"].tolist()


def test_names_stay_text_in_plots(awkward):
    result = wdes.split(awkward, ratios={"_a": 1, "$b": 1}, method="random", seed=0)
    ax = drawn(wdes.plot.shares(result))
    assert np.abs(ax.images[0].get_array()).mean() == pytest.approx(result.metrics["share_error"])
    assert legend(wdes.plot.distribution(result, NAMES[0])) == [" _a", r"\$b", "whole dataset"]


def test_the_labels_of_55_classes_do_not_overlap():
    ax = drawn(wdes.plot.shares(wdes.split(wdes.synthetic(300, 55), 10, method="random", seed=0)))
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 55 and all(box.count_overlaps(boxes) == 1 for box in boxes)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_reports_are_self_contained_and_keep_names_as_text(awkward, tmp_path):
    result = wdes.split(awkward, 8, seed=7, effort=0.1, report=tmp_path / "split.html")
    audit = wdes.audit(awkward, result.assignment[2:], report=tmp_path / "audit.html")
    for name, outcome in (("split", result), ("audit", audit)):
        page = Page((tmp_path / f"{name}.html").read_text(encoding="utf-8"))
        assert all(name in page.text for name in NAMES) and outcome.scorecard.hash in page.text
        assert (
            page.text.index("Leakage was not")
            < page.text.index("By LWD")
            < page.text.index("Class shares by fold")
        )
        assert page.links and all(link.startswith("data:image/png") for link in page.links)
        assert not {"script", "i", "link"} & (page.tags | Page(outcome._repr_html_()).tags)

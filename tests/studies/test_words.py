"""The words and the figures of a study's tables."""

import math
import re
import shutil
import subprocess

import matplotlib.pyplot as plt
import pytest

import wdes_research as wdes

WORDS = {"one_plus_one": "(1+1)", "mutation_prob": "$p_m$", "a": "50% of A", "swap": "Swap"}


@pytest.fixture(scope="module")
def study(data):
    datasets = {"a": data, "b": wdes.synthetic(40, 3, pixels=64)}
    grid = {"mutation": ["swap", "shuffle"], "mutation_prob": [0.2, 0.9], "population": [6]}
    configs = [{"method": "wdes"}, {"method": "one_plus_one"}]
    return wdes.ablate(datasets, 3, configs=configs, grid=grid, evaluations=30, seeds=3, jobs=1)


def every_table(study):
    yield from (study.summary(), study.compare(), study.ranks(), study.time_to_target("lwd", 1))
    yield from (study.table(), study.table("lwd", columns="dataset"), study.friedman().posthoc)


def test_new_words_reach_every_table_and_only_their_formulas_are_typeset(study):
    renamed = study.rename(WORDS)
    for table in every_table(renamed):
        for text in (table.to_latex(), table.to_markdown()):
            assert "(1+1)" in text and "mutation=Swap, $p_m$=0.2" in text and "_prob" not in text
    assert r"50\% of A" in renamed.table().to_latex()
    for table in (renamed.effects(), renamed.effects(by="$p_m$"), renamed.anova()):
        assert "$p_m$" in table.to_latex() and "prob" not in table.to_latex()
    assert "one_plus_one" in repr(study) and "one_plus_one" not in repr(renamed)


def test_old_and_new_names_both_serve_as_arguments(study):
    renamed = study.rename(WORDS).rename({"(1+1)": "Climber"})
    for config, dataset in (("one_plus_one", "a"), ("Climber/lwd", "50% of A")):
        assert len(renamed.where(config=config, dataset=dataset).runs) == 3
        assert renamed.result(config, dataset=dataset).method == "one_plus_one"
    assert len(renamed.at(9).where({"$p_m$": 0.2}).summary()) == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"one_plus_on": "x"}, "Did you mean 'one_plus_one'"),
        ({"swap": "x", "shuffle": "x"}, "Two configurations"),
        ({"a": "b"}, "Two datasets"),
        ({"a": 1}, "must be text"),
    ],
)
def test_words_that_would_do_nothing_or_merge_things_are_refused(study, words, message):
    with pytest.raises(wdes.WdesError, match=message):
        study.rename(words)


def test_labels_leave_out_what_all_rows_share_and_still_name_a_baseline(study):
    swaps = study.where(method="wdes", mutation="swap")
    for table in (swaps.table(), swaps.compare()):
        for text in (repr(table), table.to_markdown(), table._repr_html_()):
            assert "mutation_prob=0.9" in text and not re.search("wdes|swap|population", text)
    assert swaps.compare(baseline="mutation_prob=0.9")["verdict"][1] == "baseline"


def test_a_table_by_dataset_has_one_precision_in_each_column(study):
    table = study.table("lwd", columns="dataset")
    assert list(table.columns) == ["config", "a", "b"] and len(table) == 5
    means = study.summary().groupby("dataset")["mean"]
    for dataset in "ab":
        least = means.get_group(dataset).min()
        decimals = max(0, 2 - math.floor(math.log10(least)))  # three digits of the least value
        assert [cell.value for cell in table[dataset]] == pytest.approx(
            list(means.get_group(dataset))
        )
        numbers = re.findall(r"[\d,.]+", " ".join(map(str, table[dataset])))
        assert {len(number.partition(".")[2]) for number in numbers} == {decimals}


def test_a_p_value_from_permutations_is_called_so(study):
    assert "permutation p" in " ".join(repr(study.friedman()).split())
    title = wdes.plot.critical_difference(study).get_title()
    plt.close()
    assert "permutation" in title


def test_a_configuration_that_is_named_like_a_metric_does_not_rename_that(data):
    configs = {name: {"fitness": name} for name in ("lwd", "pld")}
    study = wdes.ablate(
        data, 3, method="one_plus_one", configs=configs, evaluations=9, seeds=1, jobs=1
    )
    text = study.rename({"lwd": "Ours"}).table("lwd").to_markdown()
    assert "| Ours" in text and "LWD (pixels)" in text


def test_a_configuration_that_breaks_its_constraints_is_never_bold(data):
    def never_met(problem, assignment):
        return 1.0

    configs = {
        "short": {"evaluations": 2},
        "broken": {"evaluations": 300, "constraints": [never_met]},
    }
    with pytest.warns(wdes.WdesWarning):
        study = wdes.ablate(data, 3, method="one_plus_one", configs=configs, seeds=2, jobs=1)
    table = study.table("lwd")
    short, broken = table["lwd"]
    assert broken.value < short.value
    assert short.best and not broken.best
    assert "the best that met its constraints is bold" in table.to_latex()
    assert r"\textbf" not in study.where(config="broken").table("lwd").to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_the_note_is_never_wider_than_its_table(study, data, tmp_path, size):
    configs = {"a": {"method": "random"}, "b": {"method": "ips"}}
    narrow = wdes.ablate(data, 3, configs=configs, seeds=2, jobs=1)
    tables = [
        narrow.table("missing"),
        narrow.rename({"a": r"$\mu + \lambda_{\mathrm{offspring}}$"}).table("sd"),
        study.rename(WORDS).table(),
        study.at(9).summary(),
    ]
    lines = [rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}"]
    for table in tables:
        with_note = table.to_latex()
        without_note = re.sub(r"\\multicolumn.*\\footnotesize.*\n", "", with_note)
        assert without_note != with_note
        for text in (with_note, without_note):
            lines.append(rf"\sbox0{{{text}}}\typeout{{width \the\wd0}}")
    (tmp_path / "tables.tex").write_text("\n".join([*lines, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "tables.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    widths = re.findall(r"width ([\d.]+)pt", log)
    assert len(widths) == 2 * len(tables)
    assert widths[::2] == widths[1::2]


@pytest.mark.filterwarnings("ignore:.*has runs without")
def test_the_note_on_what_a_plot_leaves_out_has_the_new_words(study):
    some = study.where(dataset="a")
    some.runs["own_score"] = some.runs["lwd"].where(some.runs["method"] == "wdes")
    figure = wdes.plot.comparison(some.rename({"own_score": "Quality"}), "own_score").figure
    texts = [" ".join(text.get_text().split()) for text in figure.findobj(plt.Text)]
    plt.close(figure)
    assert any("Not shown, for lack of Quality" in text for text in texts)
    assert not any("own_score" in text for text in texts)

"""A two-column LaTeX paper with every kind of table and plot, from synthetic data.

It needs pdflatex with booktabs, and pdffonts. It fails if anything is wider than its column or
page, or if a font is of Type 3. Look at runs/camera/paper.pdf for the rest.
"""

import re
import subprocess
import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np

import wdes_research as wdes
from experiments.common import RUNS
from wdes_research._utils.files import make_folder, write_text

FOLDER = RUNS / "camera"
COLUMN = 3.33
PAGE = 7.0
PREAMBLE = r"""\documentclass[twocolumn,10pt]{article}
\usepackage[letterpaper,textwidth=7in,textheight=9.2in,columnsep=0.33in]{geometry}
\usepackage{booktabs,graphicx,mathptmx}
\extrafloats{100}
\begin{document}
"""
WORDS = {"wdes": "WDES", "one_plus_one": "(1+1)", "mutation_prob": "$p_m$", "population": r"$\mu$"}
WORDS |= {"synthetic_0": "Streets", "synthetic_1": "Cells & tissue", "synthetic_2": "Fields"}


def subjects():
    """By name: the studies, results and scores that are shown."""
    data = {f"synthetic_{n}": wdes.synthetic(150 + 50 * n, 6, rarity=0.3, seed=n) for n in range(3)}
    one = data["synthetic_0"]
    equal = {"evaluations": 600, "jobs": 1}
    grid = {"mutation": ["shuffle", "swap"], "population": [10, 50], "mutation_prob": [0.2, 0.9]}
    grid["crossover"] = ["uniform", "foldwise"]
    methods = {"method": ["random", "wdes", "one_plus_one", "partition_ga"]}
    configs = {"NSGA-II": {"method": "nsga2"}, "SPEA2": {"method": "spea2"}}
    configs["weighted sum"] = {"method": "one_plus_one", "fitness": "lwd=1,pld=1"}
    fronts = {"local_search": False, **equal}
    space = {"population": (4, 60), "mutation": ["shuffle", "swap"], "mutation_prob": (0.1, 1.0)}
    tuning = wdes.tune(one, 5, space=space, trials=14, seeds=4, confirm=6, **equal)
    noise = np.random.default_rng(0).uniform(0, 0.1, (len(one.ids), 6, 6))
    matrices = one.counts[:, :, None] * (np.eye(6) + noise) / (1 + noise.sum(2))[..., None]
    result = wdes.split(one, 5, method="wdes", seed=0)
    return {
        "methods": wdes.ablate(data, 5, grid=methods, seeds=8, **equal).rename(WORDS),
        "grid": wdes.ablate({"Streets": one}, 5, method="wdes", grid=grid, seeds=6, **equal),
        "fronts": wdes.ablate({"Streets": one}, 5, configs=configs, seeds=6, **fronts),
        "tuning": tuning,
        "path": wdes.ablation_path(
            one, 5, source={"method": "wdes"}, target=tuning.best, seeds=6, **equal
        ),
        "result": result,
        "front": wdes.split(one, 5, method="nsga2", seed=0, **fronts),
        "front3": wdes.split(one, 5, method="nsga2", fitness="lwd,pld,js", seed=0, **fronts),
        "front4": wdes.split(
            one, 5, method="nsga2", fitness="lwd,pld,js,share_error", seed=0, **fronts
        ),
        "scores": wdes.score_folds(one, result, matrices),
        "stability": wdes.compare_stability(
            one, matrices, 5, methods=["random", "ips"], seeds=8, jobs=1
        ),
    }


def figures(made):
    """By caption: a figure's width, and what draws it."""
    plot = wdes.plot
    methods = made["methods"]
    grid = made["grid"].rename({key: word for key, word in WORDS.items() if "synth" not in key})
    fronts = made["fronts"]
    return {
        "Convergence": (COLUMN, lambda: plot.convergence(methods, dataset="Streets")),
        "Convergence by dataset": (PAGE, lambda: plot.convergence(methods)),
        "Sixteen configurations": (PAGE, lambda: plot.convergence(grid)),
        "The same in a column, not renamed": (COLUMN, lambda: plot.convergence(made["grid"])),
        "Comparison": (PAGE, lambda: plot.comparison(methods.at(200), "auc")),
        "Comparison of many": (COLUMN, lambda: plot.comparison(grid)),
        "ECDF": (COLUMN, lambda: plot.ecdf(methods)),
        "Critical difference": (COLUMN, lambda: plot.critical_difference(methods)),
        "Importance": (COLUMN, lambda: plot.importance(grid)),
        "Interaction": (COLUMN, lambda: plot.interaction(grid, "mutation_prob", "mutation")),
        "Heat map": (COLUMN, lambda: plot.heatmap(grid, "population", "mutation_prob")),
        "Importance in a tuning": (COLUMN, lambda: plot.importance(made["tuning"])),
        "Ablation path": (COLUMN, lambda: plot.ablation_path(made["path"])),
        "Hypervolume": (COLUMN, lambda: plot.hypervolume(fronts)),
        "Fronts": (COLUMN, lambda: plot.pareto(fronts)),
        "Attainment": (COLUMN, lambda: plot.attainment(fronts.at(300))),
        "Difference": (COLUMN, lambda: plot.attainment(fronts, difference=("NSGA-II", "SPEA2"))),
        "A front": (COLUMN, lambda: plot.pareto(made["front"])),
        "Three objectives": (COLUMN, lambda: plot.pareto(made["front3"])),
        "Four objectives": (COLUMN, lambda: plot.pareto(made["front4"])),
        "Shares": (COLUMN, lambda: plot.shares(made["result"])),
        "Distribution": (
            COLUMN,
            lambda: plot.distribution(made["result"], made["result"].data.classes[1]),
        ),
        "Class scores": (COLUMN, lambda: plot.class_scores(made["scores"])),
        "Stability": (PAGE, lambda: plot.stability(made["stability"])),
    }


def tables(made):
    """By caption: a table's width, and the table."""
    methods = made["methods"]
    streets = methods.where(dataset="Streets")
    grid = made["grid"].rename({"mutation_prob": "$p_m$", "population": r"$\mu$"})
    target = streets.runs["lwd"].median()
    return {
        "By dataset": (COLUMN, methods.table("lwd", columns="dataset")),
        "By metric": (PAGE, methods.table(["lwd", "pld", "auc"])),
        "At an earlier cost": (COLUMN, streets.at(200).table("lwd", statistic="median")),
        "A grid": (PAGE, grid.table(["lwd", "auc"])),
        "Summary": (PAGE, streets.summary()),
        "Comparison": (PAGE, streets.compare()),
        "Ranks": (PAGE, methods.ranks()),
        "Post-hoc test": (PAGE, methods.friedman().posthoc),
        "Time to target": (PAGE, streets.time_to_target("lwd", target)),
        "Effects": (PAGE, grid.effects()),
        "Analysis of variance": (PAGE, grid.anova()),
        "Ablation path": (COLUMN, made["path"].steps),
        "Stability": (PAGE, made["stability"].compare()),
    }


def floated(kind, width, caption, content):
    kind += "*" if width == PAGE else ""
    body = f"\\centering\\small\n{content}\n\\caption{{{caption}}}"
    return f"\\begin{{{kind}}}[tp]{body}\\end{{{kind}}}\n"


def run(*words):
    return subprocess.run(words, cwd=FOLDER, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    warnings.filterwarnings("error", "constrained_layout")
    make_folder(FOLDER)
    made = subjects()
    floats = []
    for caption, (width, table) in tables(made).items():
        floats.append((width, floated("table", width, caption, table.to_latex())))
    for number, (caption, (width, draw)) in enumerate(figures(made).items()):
        with wdes.plot.style(width):
            np.ravel(draw())[0].figure.savefig(FOLDER / f"{number}.pdf")
        plt.close()
        floats.append((width, floated("figure", width, caption, f"\\includegraphics{{{number}}}")))
    body = "".join(text for _, text in sorted(floats, key=lambda pair: pair[0]))
    write_text(FOLDER / "paper.tex", f"{PREAMBLE}All data is synthetic.\n{body}\\end{{document}}\n")
    log = run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex")
    faults = re.findall(r"^(?:Overfull|LaTeX Warning: Float too large).*", log, re.M)
    faults += [line for line in run("pdffonts", "paper.pdf").splitlines() if "Type 3" in line]
    print(f"{len(floats)} tables and figures in {FOLDER / 'paper.pdf'}, {len(faults)} faults.")
    sys.exit("\n".join(faults) or None)

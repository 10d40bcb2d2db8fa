"""Live curves and the front's widget, in a real kernel and outside one."""

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import wdes_research as wdes

CELLS = {
    "start": """
import time
import numpy as np
import wdes_research as wdes
from wdes_research.plot import animation

animation.DRAWING_SHARE *= 30  # so that a short search gets several frames
data = wdes.synthetic(40, 4, seed=0)
frames = []
png_of = animation.png_of

def noting(figure):
    frames.append([np.array(line.get_xydata()) for line in figure.axes[0].lines])
    return png_of(figure)

animation.png_of = noting
slowly = lambda row: time.sleep(0.1)
options = {"method": "wdes", "population": 6, "generations": 7}
""",
    "search": "result = wdes.split(data, 3, callbacks=[wdes.plot.live(), slowly], **options)",
    "searched": """
assert len(frames) > 1 and len(frames[0][0]) < len(frames[-1][0])
assert np.allclose(frames[-1][0], result.history[["cost", "best"]])
""",
    "front": """
watch = wdes.plot.live()
for n, front in enumerate([[[5, 1], [1, 5]], [[4, 1], [1, 4], [2, 2]]]):
    points = dict(zip("xy", np.transpose(front)))
    watch({"generation": n, "cost": n + 1, "best": 1, "front": points})
""",
    "fronted": "assert frames[-1][0].tolist() == [[1, 4], [2, 2], [4, 1]]; frames.clear()",
    "pareto": """
plain = {"method": "nsga2", "local_search": False, "evaluations": 300}
result = wdes.split(data, 3, callbacks=[wdes.plot.live()], seed=0, **plain)
""",
    "paretoed": """
assert np.allclose(frames[-1][0], result.front.sort_values("lwd")[["lwd", "pld"]])
frames.clear()
""",
    "study": """
options |= {"generations": 2, "callbacks": [slowly], "grid": {"mutation": ["swap", "shuffle"]}}
study = wdes.ablate(data, 3, seeds=2, jobs=1, progress="live", **options)
assert len(frames) > 1 and len(frames[0][1]) == 0
assert np.allclose([line[-1, 1] for line in frames[-1]], study.summary()["median"])
""",
    "widget": """
result = wdes.split(data, 3, method="nsga2", local_search=False, evaluations=300, seed=0)
widget = result.explore()
slider, image = widget.children
shown = bytes(image.value)
assert slider.max == len(result.front) - 1 > 0 and result.pick(slider.value).values == result.values
slider.value = (slider.value + 1) % len(result.front)
assert bytes(image.value) != shown
widget
""",
    "paper": "with wdes.plot.style():\n    wdes.plot.convergence(study)",
    "after": "wdes.plot.convergence(study);",
}


def test_in_a_kernel_one_picture_grows_in_each_cell(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    kinds = {
        name: [kind for output in cell.outputs for kind in output.get("data", ())]
        for name, cell in zip(CELLS, notebook.cells, strict=True)
    }
    pictures = {name: own.count("image/png") for name, own in kinds.items() if "image/png" in own}
    assert pictures == dict.fromkeys(["search", "front", "pareto", "study", "paper", "after"], 1)
    assert "application/vnd.jupyter.widget-view+json" in kinds["widget"]


def test_elsewhere_nothing_is_drawn_said_or_changed(data, capsys):
    plt.close("all")
    options = {"method": "wdes", "population": 6, "evaluations": 40}
    watched = wdes.split(data, 3, callbacks=[wdes.plot.live()], seed=0, progress=False, **options)
    study = wdes.ablate(data, 3, seeds=1, jobs=1, progress="live", **options)
    assert watched.values == study.runs["value"].tolist()
    assert capsys.readouterr().out == "" and not plt.get_fignums()
    with pytest.raises(wdes.WdesError, match="'live'"):
        wdes.ablate(data, 3, progress="life", **options)


def test_elsewhere_a_front_is_explored_at_its_own_point(data):
    result = wdes.split(data, 3, method="nsga2", local_search=False, evaluations=200, seed=0)
    _, shares = result.pick(0).explore()
    error = np.abs(shares.images[0].get_array()).mean()
    assert error == pytest.approx(result.pick(0).metrics["share_error"])
    plt.close("all")
    with pytest.raises(wdes.WdesError, match="has no front"):
        wdes.split(data, 3, method="random").explore()

"""The examples of the README and the docs, and the notebooks, run as they are written."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

import wdes_research as wdes
from tests import makers
from wdes_research.data.generate import write_masks

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.S | re.M)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(text(p))], ids=lambda p: p.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # workers would take longer to start than to work
    n = np.arange(60)
    ids = tuple(f"video{k // 3}_{k:03}" for k in n)
    write_masks(
        replace(wdes.synthetic(60, 5, rarity=0.3, pixels=256), ids=ids), tmp_path / "masks", 16
    )
    facts = {"id": ids, "patient": n // 3, "site": np.where(n % 2, "a", "b"), "loss": np.sin(n)}
    pd.DataFrame({**facts, "x": n * 170, "y": 0}).to_csv("facts.csv", index=False)
    makers.download_all(tmp_path)
    makers.with_photos(tmp_path / "masks", tmp_path / "dataset")
    for folder in ("predictions", "other_predictions"):
        shutil.copytree(tmp_path / "masks", tmp_path / folder)
    names, ran = {"__name__": "__main__"}, 0
    for language, code in BLOCK.findall(text(page)):
        if language == "python":
            exec(code, names)
            ran += 1
        elif language == "toml":
            Path(code.split()[1]).write_text(code)
        for line in re.findall(r"^wdes (.*)", code, re.M) if language == "sh" else ():
            status, _, errors = cli(*shlex.split(line))
            assert status == 0, errors
            ran += 1
    assert ran


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", text(page)):
            assert (page.parent / target).exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", text(page.parent / target), re.M)
                assert anchor in [
                    re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings
                ]


def test_the_reference_lists_every_public_name():
    assert [n for n in wdes.__all__ if f".{n}\n" not in text(ROOT / "docs/api.md")] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebooks_run_on_synthetic_data(path, tmp_path, monkeypatch):
    monkeypatch.delenv("WDES_DATA", raising=False)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("WDES_BUDGET", "0.05")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "runs failed" not in str(outputs)

"""Every public name has a NumPy-style docstring that names its parameters, and an example."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import wdes_research as wdes
from wdes_research.cli.parser import commands

PUBLIC = {}
for name in wdes.__all__:
    if inspect.ismodule(own := getattr(wdes, name)):
        PUBLIC |= {f"{name}.{inner}": getattr(own, inner) for inner in own.__all__}
    else:
        PUBLIC[name] = own


def undocumented(function):
    listed = re.findall(r"^\**(\w+)(?: :|$)", inspect.getdoc(function), re.M)
    return set(inspect.signature(function).parameters) - {"self", *listed}


@pytest.mark.parametrize("name", PUBLIC)
def test_it_is_documented_and_its_example_runs(name, tmp_path, monkeypatch):
    own = PUBLIC[name]
    if inspect.isclass(own):
        methods = [m for n, m in vars(own).items() if n[0] != "_" and inspect.isfunction(m)]
        assert [method for method in methods if undocumented(method)] == []
    if not inspect.isclass(own) or "Parameters\n" in own.__doc__:
        assert not undocumented(own)
    monkeypatch.chdir(tmp_path)
    names = {"wdes": wdes, "np": np, "Path": Path}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(own), names, name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert outcome.attempted and not outcome.failed


def test_every_flag_has_help():
    actions = [action for command in commands()[1].values() for action in vars(command)["_actions"]]
    assert [action.dest for action in actions if not action.help] == []

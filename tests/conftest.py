import os
import signal
import sys
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import wdes_research as wdes
from wdes_research.cli.main import main

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("WDES_EXAMPLES", 25)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would the searches that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not hasattr(config, "workerinput"):  # compile once, before the workers start
        from wdes_research.solution import warm_up

        warm_up()


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("WDES_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("WDES_DOWNLOADS", str(tmp_path_factory.getbasetemp() / "no downloads"))


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def real():
    if not os.environ.get("WDES_DATA"):
        pytest.skip("needs the real datasets: set WDES_DATA to their folder")
    return Path(os.environ["WDES_DATA"]).resolve()


@pytest.fixture(scope="session")
def data():
    return wdes.synthetic(60, 5, rarity=0.1)


@pytest.fixture(scope="session")
def grouped():
    return wdes.synthetic(120, 5, rarity=0.2, groups=30)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command in a fresh folder; returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run

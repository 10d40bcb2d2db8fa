"""What is declared of an option agrees with what holds its value."""

import sys

import pytest

from wdes_research import WdesError, options
from wdes_research._utils.declarations import declared
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import require
from wdes_research.search.config import NAMES


def test_each_option_has_a_default_and_each_default_an_option():
    assert set(declared(options.ReadKeywords)) == set(READ_OPTIONS)
    settings = set(NAMES) - {"effort", "time_limit"}
    assert set(declared(options.SearchKeywords)) == settings


@pytest.mark.parametrize("code", ["import no_such_thing", "raise OSError('libGL')"])
def test_an_extra_that_is_broken_is_not_called_missing(tmp_path, monkeypatch, code):
    with pytest.raises(WdesError, match="which the 'x' extra brings"):
        require("shaky", "x", "This")
    (tmp_path / "shaky.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(WdesError, match="installed but broken"):
        require("shaky", "x", "This")
    assert "shaky" not in sys.modules


def test_a_local_search_may_share_its_name_with_a_folder(cli, tmp_path, data):
    (tmp_path / "hill_climb").mkdir()
    data.save("c.csv")
    words = [
        "--local-search",
        "hill_climb",
        "--effort",
        "0.01",
        "--out",
        "s.csv",
        "--save",
        "r.json",
    ]
    assert cli("split", "c.csv", *words)[0] == 0
    assert "hill_climb" in (tmp_path / "r.json").read_text()

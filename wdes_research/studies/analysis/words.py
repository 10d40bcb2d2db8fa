"""Checking what `Study.rename` is given."""

from collections.abc import Mapping
from typing import Any

from wdes_research.errors import WdesError, unknown
from wdes_research.methods import METHODS
from wdes_research.options import PROBLEM_OPTIONS, SearchKeywords
from wdes_research.studies.analysis.labels import level_text, parts_of
from wdes_research.studies.analysis.runs import Records


def _names(records: Records) -> list[str]:
    """All that the design has a name for, also in the runs that `where` has left out."""
    names = [*records.index["datasets"], *records.index["factors"]]
    for config in records.index["configs"]:
        parts = parts_of(config)
        names += [config["label"], parts.head, config["method"], config["fitness"], *parts.levels]
        names += map(level_text, config["levels"].values())
    return list(dict.fromkeys(names))


def renamed(records: Records, given: Any, measures: list[str]) -> Records:
    """The same runs with the given new names. A name from an earlier renaming can be a key too."""
    if not isinstance(given, Mapping):
        raise WdesError(f'rename takes a dict, as in {{"one_plus_one": "(1+1)"}}, not {given!r}.')
    labels = records.labels
    names = [*_names(records), *measures]
    # One dict should serve all studies of a paper, so it may name what this one does not use.
    others = {*METHODS.all(), *SearchKeywords.__annotations__, *PROBLEM_OPTIONS}
    original_labels = {}
    for label, full in labels.full.items():
        original_labels[full] = label
        original_labels[labels.short[full]] = label
    words = dict(records.index.get("words", {}))
    for key, word in given.items():
        if not isinstance(word, str) or not word.strip():
            raise WdesError(f"The new name of {key!r} must be text, not {word!r}.")
        name = level_text(key)
        if name not in names:
            name = labels.name(name)
        if name not in names:
            name = original_labels.get(name, name)
        if name not in names and name not in others:
            raise unknown("name in this study:", key, names)
        words[name] = word
    new = records.with_index(words=words)
    kinds = {
        "configurations": list(new.labels.full.values()),
        "datasets": list(map(new.labels.dataset, records.index["datasets"])),
        "factors": list(map(new.labels.word, records.index["factors"])),
    }
    for kind, texts in kinds.items():
        twice = [text for text in texts if texts.count(text) > 1]
        if twice:
            raise WdesError(f"Two {kind} would be called {twice[0]!r}. Give each its own name.")
    return new

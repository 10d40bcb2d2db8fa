"""What a study's configurations, factors and datasets are called in its tables and plots."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from wdes_research.errors import unknown

FEW = 8  # configurations that can be told apart without the help of their factors
FORMULA = re.compile(r"\$[^$]+\$")


class Parts(NamedTuple):
    """A configuration's label, taken apart."""

    head: str  # its name, or else its method
    fitness: str  # blank if it has a name, or if its method has no fitness
    levels: tuple[str, ...] = ()

    def __str__(self) -> str:
        head = "/".join(filter(None, (self.head, self.fitness)))
        return ", ".join(filter(None, (head, *self.levels)))


def level_text(level: Any) -> str:
    """A factor's level as a label shows it."""
    return f"{level:.4g}" if isinstance(level, float) else str(level)


def parts_of(config: Mapping[str, Any]) -> Parts:
    """The parts of a label in a study's index. A name that a user gave stays whole."""
    factors = "|".join(map(re.escape, config["levels"]))
    # A comma within brackets is between a component's parameters.
    head, *levels = re.split(rf", (?=(?:{factors})=)(?![^()]*\))", config["label"])
    method, slash, fitness = head.partition(f"{config['method']}/")
    if slash and not method and fitness.startswith(config["fitness"]):
        return Parts(config["method"], fitness, tuple(levels))
    return Parts(head, "", tuple(levels))


def shortened(labels: Mapping[str, Parts]) -> dict[str, str]:
    """Each label without what all of them share."""
    heads = {parts.head for parts in labels.values()}
    fitnesses = {parts.fitness for parts in labels.values()} - {""}
    short = {}
    for label, parts in labels.items():
        levels = [
            level
            for level in parts.levels
            if any(level not in other.levels for other in labels.values())
        ]
        head = parts.head if len(heads) > 1 else ""
        fitness = parts.fitness if len(fitnesses) > 1 else ""
        short[label] = str(Parts(head, fitness, tuple(levels))) or parts.head
    is_distinct = len(set(short.values())) == len(short) > 1
    return short if is_distinct else {label: label for label in labels}


class Labels:
    """The labels of an index's configurations, or of some, in the words of `Study.rename`.

    `short` maps each label to what is left of it once what all share is taken out.
    """

    def __init__(self, index: Mapping[str, Any], numbers: Iterable[int] | None = None) -> None:
        self._given: Mapping[str, str] = index.get("words", {})
        every = index["configs"]
        # A configuration may be named "best" or "lwd", and its new name is not meant for those.
        heads = {parts_of(own).head for own in every} - {own["method"] for own in every}
        names = {*heads, *index.get("datasets", ())}
        self.words = {name: word for name, word in self._given.items() if name not in names}
        self.formulas = [math for word in self._given.values() for math in FORMULA.findall(word)]
        self._configs = every if numbers is None else [every[number] for number in numbers]
        renamed = {config["label"]: self._renamed(config) for config in self._configs}
        self.full = {label: str(parts) for label, parts in renamed.items()}
        self.parts = {str(parts): parts for parts in renamed.values()}
        self.short = shortened(self.parts)

    def word(self, name: Any) -> Any:
        """A factor, level or metric as it was renamed, or else as it is."""
        return self.words.get(level_text(name), name)

    def dataset(self, name: Any) -> Any:
        """The same for a dataset."""
        return self._given.get(name, name)

    def name(self, word: Any) -> Any:
        """The name that a word stands for, so that either can be given as an argument."""
        return next((name for name, own in self._given.items() if own == word), word)

    def find(self, text: str) -> str:
        """The full label for a short one, for one from before renaming, or for a method."""
        spellings = [
            [(full, full) for full in self.short],
            list(self.full.items()),
            [(short, full) for full, short in self.short.items()],
            [(own.get("full_label"), self.full[own["label"]]) for own in self._configs],
            [(own["method"], self.full[own["label"]]) for own in self._configs],
        ]
        for pairs in spellings:
            found = {full for spelling, full in pairs if spelling == text}
            if len(found) == 1:
                return found.pop()
        raise unknown("configuration", text, self.short)

    def level(self, factor: str, level: Any) -> str:
        """`factor=level`."""
        return self._level(f"{factor}={level_text(level)}")

    def _level(self, text: str) -> str:
        factor, _, level = text.partition("=")
        return self.words.get(text) or f"{self.word(factor)}={self.word(level)}"

    def _renamed(self, config: Mapping[str, Any]) -> Parts:
        if config["label"] in self._given:
            return Parts(self._given[config["label"]], "")
        head, fitness, levels = parts_of(config)
        head = self._given.get(head, head)
        return Parts(head, self.word(fitness), tuple(map(self._level, levels)))

    def compact(self) -> tuple[dict[str, str], str]:
        """Labels for a list, and a caption that says how to read them.

        Many configurations of a grid give only their levels, or each would take several lines.
        """
        levels = {}
        for config, parts in self.parts.items():
            pairs = [level.partition("=") for level in parts.levels if level in self.short[config]]
            levels[config] = {factor: value for factor, _, value in pairs}
        factors, count = Counter(map(tuple, levels.values())).most_common(1)[0]
        labels = dict(self.short)
        has_values = all(all(own.values()) for own in levels.values())
        if count <= FEW or len(factors) < 2 or not has_values:
            return labels, ""
        for config, own in levels.items():
            if tuple(own) == factors:
                spelt = ", ".join(map("=".join, own.items()))
                labels[config] = labels[config].replace(spelt, ", ".join(own.values()))
        return labels, ", ".join(factors)

    def shorten(self, sentence: str) -> str:
        """A sentence with the short label in place of each full one."""
        longest_first = sorted(self.short, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first))
        return re.sub(pattern, lambda found: self.short.get(found[0], found[0]), sentence)

"""What a study's configurations, factors and datasets are called in its tables and plots."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from wdes_research.errors import unknown

FEW = 8  # this many configurations can be told apart without the help of their factors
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
    prefix = f"{config['method']}/"
    if head.startswith(prefix + config["fitness"]):
        return Parts(config["method"], head.removeprefix(prefix), tuple(levels))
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
    are_distinct = len(set(short.values())) == len(short)
    if are_distinct and len(short) > 1:
        return short
    return {label: label for label in labels}


class Labels:
    """The labels of an index's configurations, or of some, in the words of `Study.rename`.

    `short` maps each label to what is left of it once what all share is taken out.
    """

    def __init__(self, index: Mapping[str, Any], numbers: Iterable[int] | None = None) -> None:
        self._new_names: Mapping[str, str] = index.get("words", {})
        all_configs = index["configs"]
        # A configuration or a dataset may bear the name of a metric or a level, such as "lwd" or
        # "best". Renaming it must not rename that metric or level too.
        heads = {parts_of(own).head for own in all_configs} - {own["method"] for own in all_configs}
        names = {*heads, *index.get("datasets", ())}
        self.words = {name: word for name, word in self._new_names.items() if name not in names}
        self.formulas = [
            formula for word in self._new_names.values() for formula in FORMULA.findall(word)
        ]
        self._configs = (
            all_configs if numbers is None else [all_configs[number] for number in numbers]
        )
        renamed = {config["label"]: self._renamed(config) for config in self._configs}
        self.full = {label: str(parts) for label, parts in renamed.items()}
        self.parts = {str(parts): parts for parts in renamed.values()}
        self.short = shortened(self.parts)

    def word(self, name: Any) -> Any:
        """A factor, level or metric as it was renamed, or else as it is."""
        return self.words.get(level_text(name), name)

    def dataset(self, name: Any) -> Any:
        """A dataset's name as it was renamed, or else as it is."""
        return self._new_names.get(name, name)

    def name(self, word: Any) -> Any:
        """The name that a word stands for, so that either can be given as an argument."""
        return next((name for name, own in self._new_names.items() if own == word), word)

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
        if config["label"] in self._new_names:
            return Parts(self._new_names[config["label"]], "")
        head, fitness, levels = parts_of(config)
        head = self._new_names.get(head, head)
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

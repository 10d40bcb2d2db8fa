"""Two studies as one. What they differ in becomes a factor, and a run in both counts once."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from wdes_research.errors import WdesError, listing
from wdes_research.fitness.terms import FITNESS
from wdes_research.methods import METHODS
from wdes_research.operators import OPERATORS
from wdes_research.options import PROBLEM_OPTIONS
from wdes_research.studies.analysis.encoding import write_problem
from wdes_research.studies.analysis.labels import level_text, parts_of
from wdes_research.studies.analysis.metrics import are_close, completed, reproduces
from wdes_research.studies.analysis.runs import Record, Records, Run

# What makes two problems on one dataset differ, by its name in a stored problem.
ASPECTS = {
    "parts": "folds or parts",
    "units": "groups",
    "pinned": "pins",
    "tolerance": "size tolerance",
    "class_weights": "class weights",
    "covariate_values": "balanced columns",
    "ties": "buffers",
}


@dataclass
class _Config:
    """A configuration of one of the two studies, with what its runs tell of it."""

    source: Records
    stored: Record
    entries: list[Record]  # its lines in the design, under the union's names for the datasets
    settings: Record
    problems: dict[str, Record]  # by dataset
    levels: Record

    @cached_property
    def hashes(self) -> dict[str, str]:
        """By dataset, the hash of all that decides its runs but the seed."""
        return {entry["dataset"]: entry["key"].partition("-")[0] for entry in self.entries}


def _refusal(reason: str) -> WdesError:
    return WdesError(f"These studies cannot be joined: {reason}")


def _used_datasets(records: Records) -> dict[str, str]:
    hashes = records.index["datasets"]
    return {entry["dataset"]: hashes[entry["dataset"]] for entry in records.index["runs"]}


def _dataset_names(first: Records, second: Records) -> dict[str, str]:
    """For each of the second's datasets, its name in the union. The counts say which it is."""
    ours = _used_datasets(first)
    theirs = _used_datasets(second)
    names = {}
    for name, counts_hash in theirs.items():
        if ours.get(name, counts_hash) != counts_hash:
            raise _refusal(
                f"each has a dataset named {name!r}, with other counts. Run one under another "
                "name, by giving ablate a dict of datasets."
            )
        same = [own for own in ours if ours[own] == counts_hash and own not in theirs]
        names[name] = same[0] if same and name not in ours else name
    return names


def _aspects(records: Records, entry: Record, known: dict[str, Record]) -> Record:
    if "problem" not in entry:  # the first release stored none
        return {}
    if entry["problem"] not in known:
        stored = write_problem(records.problem(entry))
        known[entry["problem"]] = {name: stored[name] for name in ASPECTS}
    return known[entry["problem"]]


def _configs(records: Records, names: dict[str, str]) -> list[_Config]:
    entries = defaultdict(list)
    for entry in records.index["runs"]:
        dataset = names.get(entry["dataset"], entry["dataset"])
        entries[entry["config"]].append({**entry, "dataset": dataset})
    settings = {run.entry["config"]: run.record["settings"] for run in records.good}
    known: dict[str, Record] = {}
    configs = []
    for number in sorted(entries):
        stored = records.index["configs"][number]
        problems = {entry["dataset"]: _aspects(records, entry, known) for entry in entries[number]}
        own_settings = settings.get(number, {})
        levels = dict(stored["levels"])
        configs.append(_Config(records, stored, entries[number], own_settings, problems, levels))
    return configs


def _level(config: _Config, factor: str, factors: list[str]) -> Any:
    """A configuration's level of a factor that its own study did not vary."""
    values = config.settings | {name: config.stored[name] for name in ("method", "fitness")}
    head, dot, parameter = factor.partition(".")
    value = values.get(head)
    if not isinstance(value, str):
        return None if dot else value
    if dot:
        with suppress(WdesError):  # a plug-in that is not registered here
            registry = {"method": METHODS, "fitness": FITNESS, **OPERATORS}[head]
            return registry.resolve(value).value_of(parameter)
        return None
    has_own_factors = any(other.startswith(f"{head}.") for other in factors)
    return value.partition("(")[0] if has_own_factors else value


def _factors(ours: list[_Config], theirs: list[_Config]) -> list[str]:
    """The union's factors: those of both studies, and the settings in which the two differ.

    A setting counts only if it differs between configurations of the same method and fitness.
    """
    listed = [*ours[0].source.index["factors"], *theirs[0].source.index["factors"]]
    factors = list(dict.fromkeys(listed))
    for name in ("method", "fitness"):
        our_levels = {config.stored[name] for config in ours}
        their_levels = {config.stored[name] for config in theirs}
        if our_levels != their_levels and name not in factors:
            factors.append(name)
    our_settings = _setting_levels(ours, factors)
    their_settings = _setting_levels(theirs, factors)
    differing = []
    for key, levels in our_settings.items():
        if key in their_settings and levels != their_settings[key]:
            setting, _method, _fitness = key
            differing.append(setting)
    return list(dict.fromkeys([*factors, *differing]))


def _setting_levels(
    configs: list[_Config], factors: list[str]
) -> dict[tuple[str, str, str], set[str]]:
    """By setting, method and fitness, the levels of the settings that are no factors yet."""
    levels = defaultdict(set)
    for config in configs:
        for name in config.settings:
            if name not in (*factors, *PROBLEM_OPTIONS):
                key = (name, config.stored["method"], config.stored["fitness"])
                levels[key].add(repr(_level(config, name, factors)))
    return levels


def _problem_levels(config: _Config) -> Record:
    return {name: level for name, level in config.levels.items() if name in PROBLEM_OPTIONS}


def _match_problems(configs: list[_Config], others: list[_Config]) -> None:
    """Fill in the levels of the problem's options that only the other study varies.

    Each configuration takes them from a configuration of that study that has the same problem.
    """
    varied = _problem_levels(others[0]).keys() - _problem_levels(configs[0]).keys()
    for config in configs:
        for dataset, problem in config.problems.items():
            for other in others:
                if problem and other.problems.get(dataset) == problem:
                    config.levels |= {name: other.levels[name] for name in varied}
        lacking = varied - config.levels.keys()
        if lacking:
            raise _refusal(
                f"only one of them varies {listing(sorted(lacking))}, and the other's problem is "
                "none of its levels. Give both that factor in their grid."
            )


def _check_problems(ours: list[_Config], theirs: list[_Config]) -> None:
    """At the same levels, the two must pose the same problem. Other folds give other values."""
    for config in theirs:
        peers = [other for other in ours if _problem_levels(other) == _problem_levels(config)]
        for dataset, problem in config.problems.items():
            peer_problems = [
                other.problems[dataset] for other in peers if other.problems.get(dataset)
            ]
            if problem and peer_problems and problem not in peer_problems:
                aspects = [
                    word
                    for name, word in ASPECTS.items()
                    if problem[name] != peer_problems[0][name]
                ]
                raise _refusal(
                    f"their {aspects[0]} differ on {dataset}, so their metrics are not comparable. "
                    "To study that difference, make it a factor of a grid."
                )


def _is_same(first: _Config, second: _Config) -> bool:
    ours = first.hashes
    theirs = second.hashes
    shared = ours.keys() & theirs.keys()
    if shared:
        return all(ours[dataset] == theirs[dataset] for dataset in shared)
    if "code" in first.stored and "code" in second.stored:
        is_same_search = first.stored["code"] == second.stored["code"]
    else:
        is_same_search = first.settings == second.settings
    return is_same_search and first.levels == second.levels


def _merge_equal(ours: list[_Config], theirs: list[_Config]) -> list[_Config]:
    """The configurations of both studies. One that is in both appears once, with all its runs."""
    new = []
    for config in theirs:
        equals = [other for other in ours if _is_same(other, config)]
        equals.sort(key=lambda other: other.stored["label"] != config.stored["label"])
        if not equals:
            new.append(config)
            continue
        entries = equals[0].entries
        listed = {(entry["dataset"], entry["seed"]) for entry in entries}
        for entry in config.entries:
            if (entry["dataset"], entry["seed"]) not in listed:
                entries.append(entry)
    return ours + new


def _number_edited_plugins(configs: list[_Config]) -> None:
    """Plug-ins of one name and different code, as before and after an edit, get a number."""
    codes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for config in configs:
        for setting, code in config.stored.get("plugins", {}).items():
            is_head = setting in ("method", "fitness")
            old = config.stored[setting] if is_head else config.settings.get(setting, "")
            bare = old.partition(" #")[0]
            known = codes[setting, bare]
            if code not in known:
                known.append(code)
            number = known.index(code) + 1
            if number == 1:
                continue
            new = f"{bare} #{number}"
            if is_head:
                config.stored = {**config.stored, setting: new}
            else:
                config.settings = {**config.settings, setting: new}
            if config.levels.get(setting) is not None:
                config.levels[setting] = new


def _labelled(configs: list[_Config], factors: list[str]) -> list[Record]:
    """The union's configurations. A label gains the levels that now set it apart."""
    taken = Counter(config.stored["label"] for config in configs)
    labels: Counter[str] = Counter()
    stored = []
    for config in configs:
        label = config.stored["label"]
        method = config.stored["method"]
        peers = [other for other in configs if other.stored["method"] == method]
        if parts_of(config.stored).head == method or taken[label] > 1:
            for factor in factors:
                is_new = factor not in (*config.stored["levels"], "fitness")
                if is_new and len({repr(other.levels[factor]) for other in peers}) > 1:
                    label += f", {factor}={level_text(config.levels[factor])}"
        labels[label] += 1
        own = {**config.stored, "label": label}
        own["levels"] = {factor: config.levels[factor] for factor in factors}
        if labels[label] > 1:
            own["namesake"] = True
            own["label"] += f" #{labels[label]}"
        stored.append(own)
    return stored


def _check_outcomes(first: Records, second: Records) -> None:
    """A plug-in that reads a file can give two results under one hash."""
    theirs: dict[str, Run] = {run.key: run for run in second.good}
    for run in first.good:
        if run.key not in theirs or run.record["settings"].get("time_limit"):
            continue
        if not are_close(run.record["values"][0], theirs[run.key].record["values"][0]):
            raise _refusal(
                f"{run.names['config']} gave two results for one seed, so its plug-in or a file "
                "that it reads has changed. Pass such values as parameters, and run it again."
            )


def _scores(first: Records, second: Records) -> dict[str, Record]:
    ours = first.scores
    theirs = second.scores
    for name in ours.keys() & theirs.keys():
        shared = ours[name].keys() & theirs[name].keys()
        agree = all(are_close(ours[name][key], theirs[name][key]) for key in shared)
        for own, other in ((first, second), (second, first)):
            if name in own.fitnesses:
                agree = agree and reproduces(other, name, own.fitnesses[name])
        if not agree:
            raise _refusal(f"their metrics named {name!r} differ. Score both with one function.")
    return {name: theirs.get(name, {}) | ours.get(name, {}) for name in ours | theirs}


def _reference_fronts(first: Records, second: Records, names: dict[str, str]) -> Record:
    ours = first.index.get("reference_fronts", {})
    given = second.index.get("reference_fronts", {})
    theirs = {names[dataset]: front for dataset, front in given.items() if dataset in names}
    if any(ours[dataset] != theirs[dataset] for dataset in ours.keys() & theirs.keys()):
        raise _refusal("their reference fronts differ. Give both the same, or only one of them.")
    return {**theirs, **ours}


def _problem(keys: set[str], ours: Any, theirs: Any, key: str) -> Any:
    return ours(key) if key in keys else theirs(key)


def _words(first: Records, second: Records, configs: list[_Config], stored: list[Record]) -> Record:
    """The new names of both studies. A configuration keeps its name if its label has changed."""
    words = second.index.get("words", {}) | first.index.get("words", {})
    for config, new in zip(configs, stored, strict=True):
        word = config.source.index.get("words", {}).get(config.stored["label"])
        if word and word not in (words.get(other["label"]) for other in stored):
            words[new["label"]] = word
    return words


def union(first: Records, second: Records) -> Records:
    """The runs of both."""
    if first.index.get("cost") != second.index.get("cost"):
        raise _refusal("they were cut at different costs. Join them first, and then call at.")
    names = _dataset_names(first, second)
    _check_outcomes(first, second)
    ours = _configs(first, {})
    theirs = _configs(second, names)
    _match_problems(ours, theirs)
    _match_problems(theirs, ours)
    _check_problems(ours, theirs)
    _number_edited_plugins(ours + theirs)
    factors = _factors(ours, theirs)
    for config in ours + theirs:
        for factor in factors:
            if factor not in config.levels:
                config.levels[factor] = _level(config, factor, factors)
    configs = _merge_equal(ours, theirs)
    hashes = {names[name]: counts_hash for name, counts_hash in _used_datasets(second).items()}
    datasets = _used_datasets(first) | hashes
    runs = []
    for number, config in enumerate(configs):
        runs += [{**entry, "config": number} for entry in config.entries]
    runs.sort(key=lambda entry: list(datasets).index(entry["dataset"]))
    stored = _labelled(configs, factors)
    index = {
        **first.index,
        "configs": stored,
        "runs": runs,
        "factors": factors,
        "datasets": datasets,
        "scores": _scores(first, second),
        "reference_fronts": _reference_fronts(first, second, names),
        "words": _words(first, second, configs, stored),
    }
    succeeded = {run.key: run.record for run in (*second.good, *first.good)}
    own_problems = {entry.get("problem") for entry in first.index["runs"]}
    joined = Records(
        index,
        {**second.by_key, **first.by_key, **succeeded},
        partial(_problem, own_problems, first.problems, second.problems),
        {**second.fitnesses, **first.fitnesses},
        first.keep_scores if first.keep_scores == second.keep_scores else None,
    )
    if len(joined.labels.parts) < len(joined.labels.full):
        raise _refusal("two configurations were renamed alike. Join them first, and then rename.")
    return completed(joined)

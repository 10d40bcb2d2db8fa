"""What each command does. Heavy imports wait for the command that needs them."""

import json as jsonlib
from dataclasses import replace
from typing import Any

import wdes_research as wdes
from wdes_research._utils.inputs import Guard
from wdes_research._utils.outputs import PAGE, TABLE, check_outputs
from wdes_research.cli import FAILED, INTERRUPTED
from wdes_research.errors import listing
from wdes_research.leakage.groups import find_groups

LABEL_OPTIONS = ("ignore", "remap", "classes", "train_ids")  # these change what a label means


def _show(outcome: Any, json: bool, verbose: bool = False) -> None:
    if json:
        print(jsonlib.dumps(outcome.to_dict(), allow_nan=False))
    else:
        print(outcome.details() if verbose else outcome)


def _write_pairs(data: str, write_pairs: str, **reading: Any) -> int:
    from wdes_research.data.loader import guess_pairs

    table = guess_pairs(data, write_pairs, **reading)
    has_photo = table["image"] != ""
    has_mask = table["mask"] != ""
    print(
        f"Wrote {write_pairs}: {(has_photo & has_mask).sum():,} masks with a photo, "
        f"{(~has_photo).sum():,} without one, and {(~has_mask).sum():,} photos without a mask."
    )
    print(f"Correct it, and give it as the source: wdes split {write_pairs} --out split.csv")
    return 0


def _count(
    data: str,
    out: str | None = None,
    report: str | None = None,
    group_pattern: str | None = None,
    **reading: Any,
) -> int:
    pairs = reading.get("write_pairs")
    check_outputs([(out, TABLE), (report, PAGE), (pairs, TABLE)], data, reading.get("classes"))
    if pairs and not (out or report or group_pattern or reading["explain"]):
        del reading["explain"]
        return _write_pairs(data, **reading)
    dataset = wdes.load(data, **reading)
    groups = find_groups(dataset, None, group_pattern, None, None)
    if groups is not None:
        dataset = replace(dataset, metadata=dataset.metadata.assign(group=groups))
    if out is not None:
        dataset.save(out)
    if report is not None:
        from wdes_research.plot.report.page import write_reading

        Guard(dataset.origin.inputs).check(report)
        write_reading(dataset, report)
    print(f"{data}: {len(dataset):,} images, {len(dataset.classes)} classes.")
    for note in dataset.notes:
        print(f"  {note}")
    written = [path for path in (pairs, out, report) if path is not None]
    if written:
        print(f"Wrote {', '.join(written)}")
    return 0


def _split(json: bool, verbose: bool, **options: Any) -> int:
    from wdes_research.results.result import repeat_paths
    from wdes_research.results.summary import interval_advice

    result = wdes.split(**options)
    _show(result, json, verbose or "metrics" in options)
    if not json:
        others = [options[name] for name in ("save", "report") if name in options]
        written = [*repeat_paths(options["out"], len(result.repeats)), *others]
        print(f"\nWrote {', '.join(map(str, written))}")
        flags = [f"--{name.replace('_', '-')}" for name in LABEL_OPTIONS if options.get(name)]
        if flags:
            same = ", ".join(flags)
            print(f"Give export and score the same {same}: the split file does not record it.")
        if advice := interval_advice(result):
            print(advice)
    if result.stopped == "interrupted":
        return INTERRUPTED
    return FAILED if result.unmet else 0


def _audit(json: bool, verbose: bool, strict: bool, **options: Any) -> int:
    from wdes_research.results.audit import FailedAudit

    try:
        audit = wdes.audit(strict=strict, **options)
    except FailedAudit as error:
        audit = error.audit
    _show(audit, json, verbose or "metrics" in options)
    return FAILED if strict and not audit.ok else 0


def _score(json: bool, predictions: list[str], **options: Any) -> int:
    from wdes_research.scores.folds import decimals, records
    from wdes_research.scores.scoring import score_models

    if numberings := options.get("numbering"):
        if len(numberings) not in (1, len(predictions)):
            raise wdes.WdesError("Give --numbering once for all models, or once for each.")
        if len(numberings) == 1:
            options["numbering"] = numberings[0]
        else:
            options["numbering"] = dict(zip(predictions, numberings, strict=True))
    try:
        scores, comparison = score_models(models={name: name for name in predictions}, **options)
    except wdes.WdesError as error:
        if len(predictions) == 1 or "--numbering" not in str(error):
            raise
        raise wdes.WdesError(
            f"{error} With several models, give --numbering once for each and in their order, with "
            "+0 for those that need none."
        ) from error
    if comparison is None:
        _show(scores[predictions[0]], json)
    elif json:
        models = {name: model.to_dict() for name, model in scores.items()}
        print(jsonlib.dumps({"models": models, "comparison": records(comparison)}, allow_nan=False))
    else:
        if len(comparison) == 1:
            print("The difference in mean IoU, with its 95% interval:")
        else:
            print("Differences in mean IoU. With 95% confidence, all lie within their intervals:")
        print(comparison.to_string(index=False, float_format=decimals, na_rep=""))
        for name, model in scores.items():
            print(f"\n{name}\n{model}")
    if "report" in options and not json:
        print(f"\nWrote {options['report']}")
    return 0


def _duplicates(**options: Any) -> int:
    sizes = wdes.find_duplicates(**options)["group"].value_counts()
    sets = sizes[sizes > 1]
    largest = f"; the largest has {sets.max():,}" if len(sets) else ""
    print(
        f"{sets.sum():,} of {sizes.sum():,} images form {len(sets):,} sets of look-alikes{largest}."
    )
    written = [options[name] for name in ("out", "report") if name in options]
    if written:
        print(f"Wrote {', '.join(written)}")
    return 0


def _export(**options: Any) -> int:
    written = wdes.export(**options)
    shown = listing((path.relative_to(options["out"]).as_posix() for path in written), 4)
    print(f"Wrote in {options['out']}: {shown}")
    return 0


def _ablate(study: str, **options: Any) -> int:
    from wdes_research.studies.config import read_study

    outcome = wdes.ablate(**read_study(study), **options)
    print(f"{outcome}\n\nWrote runs.csv and histories.csv in {options['out']}")
    breaks_constraints = "violation" in outcome.runs and outcome.runs["violation"].any()
    return FAILED if len(outcome.failures) or breaks_constraints else 0


def _tune(study: str, **options: Any) -> int:
    from wdes_research.studies.config import READING, read_study
    from wdes_research.studies.tuning import OWN_OPTIONS

    given = read_study(study, ("format_version", "data", "plugins", *OWN_OPTIONS, *READING))
    tuning = wdes.tune(**{"space": None, **given, **options})
    print(f"{tuning}\n\nWrote trials.csv in {options['out']}")
    return 0


def _rerun(**options: Any) -> int:
    runs = wdes.rerun(**options)
    print(f"{runs['same'].sum():,} of {len(runs):,} runs came out the same.")
    if runs["same"].all():
        return 0
    print(runs[~runs["same"]].drop(columns="same").to_string(index=False))
    return FAILED


def _list(progress: bool) -> int:
    from wdes_research.data.exporters import EXPORTERS
    from wdes_research.data.readers import READERS
    from wdes_research.fitness import FITNESS
    from wdes_research.fitness.constraints import CONSTRAINTS
    from wdes_research.methods import METHODS
    from wdes_research.operators import OPERATORS

    for registry in (METHODS, FITNESS, CONSTRAINTS, *OPERATORS.values(), READERS, EXPORTERS):
        print("--to" if registry is EXPORTERS else f"--{registry.kind.replace(' ', '-')}")
        for name, component in registry.all().items():
            print(f"  {name:<24}{component.summary}")
        print()
    return 0


def _demo(out: str, progress: bool) -> int:
    from wdes_research.cli.demo import demo

    demo(out, progress)
    return 0


def run(options: dict[str, Any]) -> int:
    """Load the plug-ins, and run the command."""
    if options["command"] == "rerun":  # it loads the files itself, to find what they define
        options["plugins"] = options.pop("plugin", ())
    for path in options.pop("plugin", ()):
        from wdes_research.plugins import load_plugins

        load_plugins(path)
    commands: dict[str, Any] = {
        "demo": _demo,
        "count": _count,
        "split": _split,
        "audit": _audit,
        "score": _score,
        "duplicates": _duplicates,
        "export": _export,
        "ablate": _ablate,
        "tune": _tune,
        "rerun": _rerun,
        "list": _list,
    }
    return int(commands[options.pop("command")](**options))

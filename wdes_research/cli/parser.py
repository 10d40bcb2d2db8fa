"""The commands and their flags. Each flag is the keyword of the same name in Python."""

import argparse
import difflib
import re
from collections.abc import Sequence
from typing import Any

import wdes_research.options as options
from wdes_research._utils import declarations
from wdes_research.version import __version__

EXAMPLES = """examples:
  wdes split masks/ --folds 5 --out split.csv
  wdes split masks/ --ratios train=70,val=15,test=15 --group-pattern "^(.+)_" --out split.csv
  wdes audit masks/ split.csv --report report.html
  wdes score masks/ split.csv predictions/
"""


# Flags that take a list with commas. Given again, they add to it.
LISTS = ("balance", "class_weights", "groups", "ignore", "metrics", "remap")


def _check_once(action: argparse.Action, namespace: argparse.Namespace, value: Any) -> None:
    earlier = vars(namespace).setdefault("_seen", {}).setdefault(action.dest, value)
    if earlier != value:
        raise argparse.ArgumentError(action, f"it is given as {earlier} and as {value}. Keep one.")


class _Store(argparse.Action):
    """Store a flag's value. argparse's own action silently keeps the last of a repeated flag."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        if self.nargs == 0:
            value = self.const
        if self.dest in LISTS:
            value = ",".join(filter(None, [getattr(namespace, self.dest), value]))
        elif flag is not None:
            _check_once(self, namespace, value)
        setattr(namespace, self.dest, value)


class _Switch(argparse.BooleanOptionalAction):
    def __call__(self, parser: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        super().__call__(parser, namespace, value, flag)
        _check_once(self, namespace, getattr(namespace, self.dest))


def _add_flag(add: Any, name: str, option: declarations.Option) -> None:
    flag = f"--{name.replace('_', '-')}"
    text = option.text.replace("`", "").replace("%", "%%")
    if option.action == declarations.OPTIONAL:
        add(flag, metavar=option.metavar, nargs="?", const=True, help=text)
        add(f"--no-{flag[2:]}", dest=name, nargs=0, const=False, help="None.")
    elif option.action == declarations.SWITCH:
        add(flag, action=_Switch, help=text)
    elif option.action == "store_true":
        add(flag, action="store_true", default=None, help=text)
    elif option.action != declarations.NO_FLAG:
        add(flag, metavar=option.metavar, type=option.parse, action=option.action, help=text)


def _add_flags(command: argparse.ArgumentParser, *sections: type) -> None:
    """Add the flags of some classes of options. A class's docstring is its heading in the help."""
    for section in sections:
        heading = (section.__doc__ or "").lower().rstrip(".")
        add = command.add_argument_group(heading).add_argument
        for name, option in declarations.declared(section).items():
            _add_flag(add, name, option)


def _add_source(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("data", metavar="SOURCE", help="labels, annotations, a zip, or a table of pairs or counts")
    add("--jobs", metavar="N", type=int, help="cores to use (default: all)")
    _add_flags(command, options.ReadKeywords)


def _add_part_flags(command: argparse.ArgumentParser) -> None:
    _add_flags(command, options.PartKeywords, options.LeakageKeywords, options.CovariateKeywords)


def _add_search_flags(command: argparse.ArgumentParser) -> None:
    _add_flags(command, options.PlacingKeywords)
    add = command.add_argument_group("search").add_argument
    add("--repeats", metavar="N", type=int, help="N different splits: split.csv, split_2.csv, ...")
    add("--seed", metavar="N", type=int, help="default: drawn, and reported")
    add("--effort", metavar="X", type=float, help="scales the budget (default: 1)")
    add("--time-limit", metavar="SECONDS", type=float, help="caps the search")
    add("--method", metavar="NAME", help="default: memetic (see wdes list)")
    add("--fitness", metavar="NAME", help="default: balanced; a sum: lwd=1,pld=2; nsga2: lwd,pld")
    add("--pick", metavar="POINT", help="of nsga2's front: knee, a row, or weights as lwd=2,pld=1")
    _add_flags(command, options.SearchKeywords)


def _add_output_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--report", metavar="FILE", help="write a self-contained HTML report")
    command.add_argument("--metrics", metavar="NAME,...", help="more to report, such as js,energy")
    command.add_argument("--verbose", action="store_true", help="print every metric and note")
    command.add_argument("--json", action="store_true", help="print the summary as one JSON object")


def _count_arguments(count: argparse.ArgumentParser) -> None:
    count.add_argument("--out", metavar="FILE", help="a .csv, .tsv, .xlsx or .parquet file")
    count.add_argument("--report", metavar="FILE", help="a page that shows what was read")
    count.add_argument("--explain", action="store_true", help="show what became of every file")
    count.add_argument(
        "--write-pairs", metavar="FILE", help="a table of photos and masks, to correct and to read"
    )
    count.add_argument("--group-pattern", metavar="REGEX", help="fill a group column from the ids")
    _add_source(count)


def _split_arguments(split: argparse.ArgumentParser) -> None:
    split.add_argument("--out", metavar="FILE", required=True, help="the split, as id,fold")
    split.add_argument("--save", metavar="FILE", help="the whole result with its history, as .json")
    _add_output_flags(split)
    _add_part_flags(split)
    _add_search_flags(split)
    _add_source(split)


def _audit_arguments(audit: argparse.ArgumentParser) -> None:
    _add_source(audit)
    audit.add_argument("split", metavar="SPLIT", nargs="?", help="default: SOURCE's own folders")
    audit.add_argument("--strict", action="store_true", help="exit 1 on any problem that it lists")
    _add_output_flags(audit)
    _add_part_flags(audit)


def _score_arguments(score: argparse.ArgumentParser) -> None:
    _add_source(score)
    add = score.add_argument
    add("split", metavar="SPLIT", help="a split file, or a trainer's lists")
    add("predictions", metavar="PREDICTIONS", nargs="+", help="a folder of masks for each model")
    add("--average", metavar="HOW", help="pixels (the default), or image")
    add("--absent", metavar="RULE", help="predicted (the default), skip, zero or error")
    add(
        "--numbering",
        metavar="WHAT",
        action="append",
        help="what predicted numbers mean: 0=road,1=car, a class file, a shift such as +1, or "
        "as-is; once for all models, or once for each",
    )
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    add("--json", action="store_true", help="print the scores as one JSON object")
    _add_flags(score, options.LeakageKeywords)


def _duplicates_arguments(duplicates: argparse.ArgumentParser) -> None:
    add = duplicates.add_argument
    add("--out", metavar="FILE", help="id,group for every image")
    add("--report", metavar="FILE", help="an HTML page that shows the pictures")
    add("--threshold", metavar="X", type=float, help="the similarity, up to 1, that makes a set")
    _add_flags(duplicates, options.PhotoKeywords)
    _add_source(duplicates)


def _export_arguments(export: argparse.ArgumentParser) -> None:
    _add_source(export)
    export.add_argument("split", metavar="SPLIT", help="a split file, or a trainer's lists")
    trainers = "nnunet, mmseg, voc, yolo, monai, coco or folders"
    export.add_argument("--to", metavar="NAME", required=True, help=trainers)
    export.add_argument("--out", metavar="DIR", required=True, help="the folder to write in")
    export.add_argument("--copy", action="store_true", help="for folders: copies instead of links")
    export.add_argument("--force", action="store_true", help="replace an earlier export")


def _add_worker_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--jobs", metavar="N", type=int, help="processes (default: all cores)")
    command.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")


def _study_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("study", metavar="STUDY.toml", help="the datasets and the settings")
    command.add_argument("--out", metavar="DIR", required=True, help="where the work is stored")
    _add_worker_flags(command)


def _tune_arguments(tune: argparse.ArgumentParser) -> None:
    tune.add_argument("--trials", metavar="N", type=int, help="in all (default: the file's, or 50)")
    _study_arguments(tune)


def _rerun_arguments(rerun: argparse.ArgumentParser) -> None:
    rerun.add_argument("folder", metavar="FOLDER", help="the study's folder")
    _add_worker_flags(rerun)


def _demo_arguments(demo: argparse.ArgumentParser) -> None:
    demo.add_argument("--out", metavar="DIR", default="wdes-demo", help="default: wdes-demo")


def commands() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The main parser, and that of each command."""
    parser = argparse.ArgumentParser(
        prog="wdes",
        description="Split an image-segmentation dataset so that every part resembles the whole.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"wdes-research {__version__}")
    choice = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, purpose: str) -> argparse.ArgumentParser:
        subparser = choice.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        for action in (None, "store"):
            subparser.register("action", action, _Store)
        subparser.add_argument(
            "--plugin", metavar="FILE", action="append", help="a .py file of plug-ins"
        )
        subparser.add_argument("--quiet", action="store_true", help="show no progress")
        return subparser

    _demo_arguments(
        add("demo", "split synthetic masks, compare with the baselines, and save plots")
    )
    _count_arguments(add("count", "count each class's pixels in each image"))
    _split_arguments(add("split", "make a stratified split"))
    _audit_arguments(add("audit", "judge any split: balance, missing classes and leakage"))
    _score_arguments(
        add("score", "score predicted masks, with intervals; or compare several models")
    )
    _duplicates_arguments(add("duplicates", "find photos that are copies or near-duplicates"))
    _export_arguments(add("export", "write a split in the files that a trainer reads"))
    _study_arguments(add("ablate", "run a study, or resume it"))
    _tune_arguments(add("tune", "search for a method's best settings, or resume that"))
    _rerun_arguments(add("rerun", "repeat a stored study's runs, and say which come out the same"))
    add("list", "show the methods, fitness functions, operators and formats")
    return parser, choice.choices


def parse(words: Sequence[str] | None) -> dict[str, Any]:
    """The options that were given. A misspelt flag is answered with the nearest."""
    parser, subparsers = commands()
    arguments, unparsed = parser.parse_known_args(words)
    # argparse leaves an optional positional, or the rest of a list, unparsed if a flag precedes it.
    starts_with_positional = unparsed and not unparsed[0].startswith("-")
    if arguments.command == "audit" and arguments.split is None and starts_with_positional:
        arguments.split = unparsed.pop(0)
    while arguments.command == "score" and unparsed and not unparsed[0].startswith("-"):
        arguments.predictions.append(unparsed.pop(0))
    if unparsed:
        flags = re.findall(r"--[\w-]+", subparsers[arguments.command].format_usage())
        near = difflib.get_close_matches(unparsed[0].partition("=")[0], flags, n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        parser.exit(2, f"error: wdes {arguments.command} does not take {unparsed[0]}.{hint}\n")
    if arguments.command == "count":
        outputs = (arguments.out, arguments.report, arguments.explain, arguments.write_pairs)
        if not any(outputs):
            subparsers["count"].error("the following arguments are required: --out")
    given = declarations.given(vars(arguments), vars(arguments))
    given.pop("_seen", None)
    if len(given.get("initial", ())) == 1:
        given["initial"] = given["initial"][0]
    return given

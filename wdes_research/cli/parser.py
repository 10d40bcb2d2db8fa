"""The commands and their flags. Each flag is the keyword of the same name in Python."""

import argparse
import difflib
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import wdes_research.options as options
from wdes_research.version import __version__

SWITCH = argparse.BooleanOptionalAction
EXAMPLES = """examples:
  wdes split masks/ --folds 5 --out split.csv
  wdes split masks/ --ratios train=70,val=15,test=15 --group-pattern "^(.+)_" --out split.csv
  wdes audit masks/ split.csv --report report.html
"""


def _flags(command: argparse.ArgumentParser, *sections: type) -> None:
    for section in sections:
        add = command.add_argument_group((section.__doc__ or "").lower().rstrip(".")).add_argument
        for name, option in options.declared(section).items():
            text = option.text.replace("`", "").replace("%", "%%")
            add(f"--{name.replace('_', '-')}", metavar=option.metavar, type=option.parse, help=text)


def _source(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "data", metavar="SOURCE", help="labels, annotations, a zip or a count table"
    )
    add = command.add_argument_group("reading").add_argument
    add("--ignore", metavar="LABELS", action="append", help="void labels, such as 255, or 'none'")
    add("--classes", metavar="FILE", help="class names, or a colour table")
    add("--format", metavar="NAME", help="the reader, if it is not detected (see wdes list)")
    add("--masks", metavar="GLOB", help="which files are the masks, as in '*_1stHO.png'")
    add("--layout", metavar="TEMPLATE", help="the masks' paths, as in 'truth/{class}/{id}_*.png'")
    add("--overlap", metavar="RULE", help="who has a shared pixel: smaller, later or union")
    add("--measure", metavar="WHAT", help="count pixels (default) or objects")
    add("--remap", metavar="OLD=NEW,...", help="rename or merge labels, as in 1-=object or 7=void")
    add("--channel", metavar="WHICH", help="r, g, b, a, a number, colour, index, each or slices")
    add("--key", metavar="NAME", help="the array (.npz, .mat) or attribute (VIA) of the labels")
    add("--snap", action=SWITCH, help="move lossy and anti-aliased values to their classes")
    add("--physical", action=SWITCH, help="count volume, not voxels (default: if spacings differ)")
    add("--train-ids", action="store_true", default=None, help="Cityscapes' 19 training classes")
    add("--image-size", metavar="WxH", help="for a table of run-length codes")
    add("--max-pixels", metavar="N", type=float, help="in a mask that is read whole (default: 1e9)")
    add("--max-labels", metavar="N", type=int, help="distinct labels (default: 4096)")
    add("--max-annotation-mb", metavar="N", type=float, help="of one file (default: 2000)")
    add("--max-archive-mb", metavar="N", type=float, help="a zip, unpacked (default: 20000)")
    add("--max-depth", metavar="N", type=int, help="nesting of an annotation file (default: 50)")
    add("--no-cache", dest="cache", action="store_false", default=None, help="read every file")
    add("--jobs", metavar="N", type=int, help="cores to use (default: all)")
    add("--scheduler", metavar="ADDRESS", help="count on a Dask cluster")


def _parts(command: argparse.ArgumentParser) -> None:
    _flags(command, options.PartKeywords, options.LeakageKeywords, options.CovariateKeywords)


def _search(command: argparse.ArgumentParser) -> None:
    _flags(command, options.PlacingKeywords)
    add = command.add_argument_group("search").add_argument
    add("--repeats", metavar="N", type=int, help="N different splits: split.csv, split_2.csv, ...")
    add("--seed", metavar="N", type=int, help="default: drawn, and reported")
    add("--effort", metavar="X", type=float, help="scales the budget (default: 1)")
    add("--time-limit", metavar="SECONDS", type=float, help="caps the search")
    add("--method", metavar="NAME", help="default: memetic (see wdes list)")
    add("--fitness", metavar="NAME", help="default: balanced; a sum: lwd=1,pld=2; nsga2: lwd,pld")
    add("--pick", metavar="POINT", help="of nsga2's front: knee, a row, or weights as lwd=2,pld=1")
    add = command.add_argument_group("evolutionary methods (see docs/methods.md)").add_argument
    add("--population", metavar="N", type=int, help="individuals in a generation")
    add("--generations", metavar="N", type=int, help="generations to run")
    add("--evaluations", metavar="N", type=int, help="the most cost to spend, in evaluations")
    add("--elitism", metavar="N", type=int, help="best parents that are kept (default: 0)")
    add("--offspring", metavar="N", type=int, help="of a generation, in the mu and lambda schemes")
    add("--stagnation", metavar="N", type=int, help="stop after N generations without a gain")
    add("--crossover-prob", metavar="X", type=float, help="the chance that a pair is crossed")
    add("--mutation-prob", metavar="X", type=float, help="the chance that an offspring mutates")
    add("--target", metavar="X", type=float, help="stop once the fitness is this low")
    for name in ("selection", "crossover", "mutation", "survival"):
        add(f"--{name}", metavar="NAME", help=f"the {name} operator (see wdes list)")
    add(
        "--initial",
        metavar="NAME",
        action="append",
        help="an operator, or split files to start from",
    )
    add("--scheme", metavar="NAME", help="generational, mu_plus_lambda or mu_comma_lambda")
    add("--local-search", metavar="NAME", nargs="?", const=True, help="default: the annealing")
    add("--no-local-search", dest="local_search", action="store_const", const=False, help="none")
    add("--coverage", action=SWITCH, help="put every class in every fold before the fitness")


def _output(command: argparse.ArgumentParser) -> None:
    command.add_argument("--report", metavar="FILE", help="write a self-contained HTML report")
    command.add_argument("--metrics", metavar="NAME,...", help="more to report, such as js,energy")
    command.add_argument("--json", action="store_true", help="print the summary as one JSON object")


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

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        own = choice.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        own.add_argument("--plugin", metavar="FILE", action="append", help="a .py file of plug-ins")
        own.add_argument("--quiet", action="store_true", help="show no progress")
        return own

    demo = command("demo", "split synthetic masks, compare with the baselines, and save plots")
    demo.add_argument("--out", metavar="DIR", default="wdes-demo", help="default: wdes-demo")

    count = command("count", "count each class's pixels in each image")
    count.add_argument("--out", metavar="FILE", help="a .csv, .tsv, .xlsx or .parquet file")
    count.add_argument("--report", metavar="FILE", help="a page that shows what was read")
    count.add_argument("--explain", action="store_true", help="show what became of every file")
    count.add_argument("--group-pattern", metavar="REGEX", help="fill a group column from the ids")
    _source(count)

    split = command("split", "make a stratified split")
    split.add_argument("--out", metavar="FILE", required=True, help="the split, as id,fold")
    split.add_argument("--save", metavar="FILE", help="the whole result with its history, as .json")
    for flags in (_output, _parts, _search, _source):
        flags(split)

    audit = command("audit", "judge any split: balance, missing classes and leakage")
    _source(audit)
    audit.add_argument("split", metavar="SPLIT", nargs="?", help="default: SOURCE's own folders")
    audit.add_argument("--strict", action="store_true", help="exit 1 on any problem that it lists")
    _output(audit)
    _parts(audit)

    score = command("score", "score predicted masks, with intervals; or compare several models")
    _source(score)
    add = score.add_argument
    add("split", metavar="SPLIT", help="a split file, or a trainer's lists")
    add("predictions", metavar="PREDICTIONS", nargs="+", help="a folder of masks for each model")
    add("--average", metavar="HOW", help="pixels (the default), or image")
    add("--absent", metavar="RULE", help="predicted (the default), skip, zero or error")
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    add("--json", action="store_true", help="print the scores as one JSON object")
    _flags(score, options.LeakageKeywords)

    duplicates = command("duplicates", "find photos that are copies or near-duplicates")
    add = duplicates.add_argument
    add("--out", metavar="FILE", help="id,group for every image")
    add("--report", metavar="FILE", help="an HTML page that shows the pictures")
    add("--threshold", metavar="X", type=float, help="the similarity, up to 1, that makes a set")
    _flags(duplicates, options.PhotoKeywords)
    _source(duplicates)

    export = command("export", "write a split in the files that a trainer reads")
    _source(export)
    export.add_argument("split", metavar="SPLIT", help="a split file, or a trainer's lists")
    trainers = "nnunet, mmseg, voc, yolo, monai, coco or folders"
    export.add_argument("--to", metavar="NAME", required=True, help=trainers)
    export.add_argument("--out", metavar="DIR", required=True, help="the folder to write in")
    export.add_argument("--copy", action="store_true", help="for folders: copies instead of links")
    export.add_argument("--force", action="store_true", help="replace an earlier export")

    ablate = command("ablate", "run a study, or resume it")
    tune = command("tune", "search for a method's best settings, or resume that")
    tune.add_argument("--trials", metavar="N", type=int, help="in all (default: the file's, or 50)")
    for own in (ablate, tune):
        own.add_argument("study", metavar="STUDY.toml", help="the datasets and the settings")
        own.add_argument("--out", metavar="DIR", required=True, help="where the work is stored")
    rerun = command("rerun", "repeat a stored study's runs, and say which come out the same")
    rerun.add_argument("folder", metavar="FOLDER", help="the study's folder")
    for own in (ablate, tune, rerun):
        own.add_argument("--jobs", metavar="N", type=int, help="processes (default: all cores)")
        own.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")

    command("list", "show the methods, fitness functions, operators and formats")
    return parser, choice.choices


def parse(words: Sequence[str] | None) -> dict[str, Any]:
    """The options that were given. A misspelt flag is answered with the nearest."""
    parser, own = commands()
    words = list(sys.argv[1:] if words is None else words)
    for at, word in enumerate(words[:-1]):
        if word == "--local-search" and Path(words[at + 1]).exists():  # the SOURCE, and no name
            words[at] = "--local-search=anneal"
    found, strange = parser.parse_known_args(words)
    if found.command == "audit" and found.split is None and strange and strange[0][:1] != "-":
        found.split = strange.pop(0)  # argparse gives up on it once a flag has come between
    if strange:
        flags = re.findall(r"--[\w-]+", own[found.command].format_usage())
        near = difflib.get_close_matches(strange[0].partition("=")[0], flags, n=1)
        hint = f" Did you mean {near[0]}?" if near else ""
        parser.exit(2, f"error: wdes {found.command} does not take {strange[0]}.{hint}\n")
    if found.command == "count" and not (found.out or found.report or found.explain):
        own["count"].error("the following arguments are required: --out")
    given = options.given(vars(found), vars(found))
    if "ignore" in given:
        given["ignore"] = ",".join(given["ignore"])
    if len(given.get("initial", ())) == 1:
        given["initial"] = given["initial"][0]
    return given

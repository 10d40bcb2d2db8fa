"""The options, each declared once.

The keywords of the public functions, their docstrings, the command's flags and the keys of a study
are all derived from these classes. The docstring of a class is its heading in `wdes --help`.
"""

from typing import Annotated, Any, TypedDict

from wdes_research._utils.declarations import NO_FLAG, OPTIONAL, SWITCH, Option, declared


def _folds(word: str) -> int | str:
    return int(word) if word.lstrip("+-").isdecimal() else word


class SizeKeywords(TypedDict, total=False):
    """The parts beside `folds`, which the calls take by position."""

    ratios: Annotated[
        Any,
        Option(
            "dict or str",
            "NAME=N,...",
            "Named parts in place of folds, such as `train=70,val=15,test=15`.",
        ),
    ]
    test: Annotated[
        float | None,
        Option(
            "float", "SHARE", "A held-out part beside the folds: its share, or its images.", float
        ),
    ]
    size_tolerance: Annotated[
        float | None,
        Option(
            "float",
            "SHARE",
            "How far a part's size may be off, as a share of the dataset: 0.02 with declared "
            "groups or sequences, and else as little as can be.",
            float,
        ),
    ]


class PartKeywords(SizeKeywords, total=False):
    """Parts and sizes."""

    folds: Annotated[
        int | str | None,
        Option(
            'int or "groups"',
            "K",
            'The number of equal folds; 5 if no parts are given. With "groups", each group is a '
            "fold of its own name.",
            _folds,
        ),
    ]


class PhotoKeywords(TypedDict, total=False):
    """What to compare."""

    images: Annotated[
        Any, Option("path", "DIR", "The folder of the photos, if they are not in the source.")
    ]
    embeddings: Annotated[
        Any,
        Option(
            "array, DataFrame or path",
            "FILE",
            "A vector for each image, to compare in place of the photos: a `.npy` file in the "
            "order of the data, or a table with ids. A fitness reads them as `problem.embeddings`.",
        ),
    ]


class LeakageKeywords(PhotoKeywords, total=False):
    """What belongs together."""

    groups: Annotated[
        Any,
        Option(
            "str, array, Series or dict",
            "COLUMN,...",
            "Each image's group, which stays in one part, or the metadata column that holds it. "
            'The groups of several columns are joined. "none" leaves out the groups that the '
            "source itself gives.",
        ),
    ]
    group_pattern: Annotated[
        str | None,
        Option("str", "REGEX", "What this pattern captures in an id is that image's group."),
    ]
    block: Annotated[
        float | None,
        Option("float", "SIZE", "The side of the squares on a map that form the groups.", float),
    ]
    coordinates: Annotated[
        Any,
        Option(
            "list of str", "X,Y", "The columns for `block`; by default x and y, or lon and lat."
        ),
    ]
    sequence: Annotated[
        Any,
        Option(
            "str or list of str",
            "REGEX",
            "A pattern that captures an id's source and position, or two metadata columns.",
        ),
    ]
    stretch: Annotated[
        int | None,
        Option(
            "int",
            "N",
            "The images of a sequence that stay together. By default four stretches fill the "
            "smallest part.",
            int,
        ),
    ]
    buffer: Annotated[
        float | None,
        Option(
            "float",
            "N",
            "The gap between training and held-out images: a number of images in a sequence (1 by "
            "default), or a distance on a map. With 0, neighbouring frames, overlapping tiles and "
            "cut chains of look-alikes may lie on both sides.",
            float,
        ),
    ]
    duplicates: Annotated[
        str | None,
        Option(
            "str",
            "WHAT",
            'What to do about look-alikes and identical files: "group" keeps them together, "warn" '
            'only reports them, and "off" does not look. Splits and audits group them by default.',
        ),
    ]
    metadata: Annotated[
        Any,
        Option(
            "path or DataFrame",
            "FILE",
            "A table of facts with a row for each image, or for each group of `group_pattern`.",
        ),
    ]


class CovariateKeywords(TypedDict, total=False):
    """Covariates."""

    balance: Annotated[
        Any,
        Option("str or list of str", "COLUMN,...", 'Metadata columns to balance too, or "folder".'),
    ]


class PlacingKeywords(TypedDict, total=False):
    """Pins, weights and inner folds."""

    pin: Annotated[
        Any,
        Option(
            "path, dict, Series or Result",
            "SPLIT",
            "An earlier split, whose images stay where they are. What it records of groups, a "
            "buffer and inner folds applies again.",
        ),
    ]
    class_weights: Annotated[
        Any, Option("dict", "NAME=W,...", "How much each class matters; 1 for those not named.")
    ]
    inner: Annotated[
        int | None,
        Option("int", "K", "The number of inner folds within each fold's training set.", int),
    ]


class ProblemKeywords(SizeKeywords, LeakageKeywords, CovariateKeywords, PlacingKeywords):
    """The options of `Problem`, beside `folds`."""


class ReadKeywords(TypedDict, total=False):
    """Reading."""

    format: Annotated[
        str | None,
        Option("str", "NAME", "The reader, if it is not detected. `wdes list` has them."),
    ]
    masks: Annotated[
        str | None, Option("str", "GLOB", "Which files are the masks, or the annotation files.")
    ]
    layout: Annotated[
        str | None, Option("str", "TEMPLATE", "The masks' paths, as in `truth/{class}/{id}_*.png`.")
    ]
    overlap: Annotated[
        str | None, Option("str", "RULE", "Who has a shared pixel: smaller, later or union.")
    ]
    measure: Annotated[
        str | None, Option("str", "WHAT", "Whether pixels (the default) or objects are counted.")
    ]
    ignore: Annotated[
        Any,
        Option(
            "int, str or list",
            "LABELS",
            "Void labels beside the guessed 255; `none` stops that guess.",
        ),
    ]
    classes: Annotated[
        Any, Option("list, dict or path", "FILE", "The names of the labels or colours.")
    ]
    remap: Annotated[
        Any, Option("dict or str", "OLD=NEW,...", "Renames or merges labels, as in `1-=object`.")
    ]
    channel: Annotated[
        Any, Option("int or str", "WHICH", "r, g, b, a, a number, colour, index, each or slices.")
    ]
    key: Annotated[
        str | None, Option("str", "NAME", "The array, attribute or column that holds the labels.")
    ]
    snap: Annotated[
        bool | None,
        Option("bool", "", "Moves lossy and stray values to their classes.", action=SWITCH),
    ]
    physical: Annotated[
        bool | None,
        Option(
            "bool", "", "Counts volume, not voxels; by default if spacings differ.", action=SWITCH
        ),
    ]
    train_ids: Annotated[
        bool | None,
        Option("bool", "", "Gives Cityscapes' 19 training classes.", action="store_true"),
    ]
    image_size: Annotated[
        Any, Option("str", "WxH", "For annotations that give no size and have no photos.")
    ]
    max_pixels: Annotated[
        float | None, Option("float", "N", "The most in a mask that is read whole; 1e9.", float)
    ]
    max_labels: Annotated[int | None, Option("int", "N", "The most distinct labels; 4,096.", int)]
    max_annotation_mb: Annotated[
        float | None, Option("float", "N", "The largest annotation file; 2,000.", float)
    ]
    max_archive_mb: Annotated[
        float | None, Option("float", "N", "The most that is unpacked; 20,000.", float)
    ]
    max_depth: Annotated[
        int | None, Option("int", "N", "The deepest nesting of an annotation file; 50.", int)
    ]
    cache: Annotated[
        bool | None,
        Option(
            "bool", "", "Whether counts and photos' features are kept for next time.", action=SWITCH
        ),
    ]
    scheduler: Annotated[
        Any, Option("str or Client", "ADDRESS", "A Dask cluster to read the files on.")
    ]


class SearchKeywords(TypedDict, total=False):
    """Evolutionary methods."""

    population: Annotated[int | None, Option("int", "N", "The individuals in a generation.", int)]
    generations: Annotated[int | None, Option("int", "N", "The generations to run.", int)]
    evaluations: Annotated[
        int | None, Option("int", "N", "The most cost to spend, in evaluations.", int)
    ]
    stagnation: Annotated[
        int | None, Option("int", "N", "Stops after so many generations without a gain.", int)
    ]
    target: Annotated[
        float | None, Option("float", "X", "Stops once the fitness is this low.", float)
    ]
    crossover_prob: Annotated[
        Any, Option("float or function", "X", "The chance that a pair is crossed.", float)
    ]
    mutation_prob: Annotated[
        Any, Option("float or function", "X", "The chance that an offspring mutates.", float)
    ]
    selection: Annotated[Any, Option("str or function", "NAME", "The operator that picks parents.")]
    crossover: Annotated[
        Any, Option("str or function", "NAME", "The operator that crosses two of them.")
    ]
    mutation: Annotated[Any, Option("str or function", "NAME", "The operator that changes one.")]
    survival: Annotated[
        Any, Option("str or function", "NAME", "The operator that picks the next generation.")
    ]
    initial: Annotated[
        Any,
        Option(
            "str, function or splits",
            "NAME",
            "An operator, or splits to start from.",
            action="append",
        ),
    ]
    scheme: Annotated[
        str | None, Option("str", "NAME", "generational, mu_plus_lambda or mu_comma_lambda.")
    ]
    elitism: Annotated[int | None, Option("int", "N", "The best parents that are kept.", int)]
    offspring: Annotated[
        int | None, Option("int", "N", "Of a generation, in the mu and lambda schemes.", int)
    ]
    local_search: Annotated[
        Any,
        Option(
            "bool, str or function",
            "NAME",
            "The annealing, another local search, or none.",
            action=OPTIONAL,
        ),
    ]
    coverage: Annotated[
        bool | None,
        Option("bool", "", "Puts every class in every fold before the fitness.", action=SWITCH),
    ]
    constraints: Annotated[
        Any,
        Option(
            "list",
            "NAME",
            "Registered constraints, or functions. They outrank coverage and the fitness.",
            action="append",
        ),
    ]
    callbacks: Annotated[
        Any, Option("list", "", "Functions that are called after each generation.", action=NO_FLAG)
    ]


PROBLEM_OPTIONS = tuple(declared(PartKeywords, ProblemKeywords))

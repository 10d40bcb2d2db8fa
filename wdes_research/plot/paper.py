"""The width of figures, and the fonts that they are saved with."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from wdes_research.errors import number

PAGE = 7.0  # inches across both columns of a paper; no figure is wider unless that is asked for
PAGE_HEIGHT = 9.2
# Matplotlib's default is Type 3 fonts, which publishers refuse.
TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
WIDTH: ContextVar[float | None] = ContextVar("width", default=None)


class PaperFigure(Figure):
    """A figure that a plot has made for itself."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.is_finished = False
        self.in_margins: list[Artist] = []  # the legend and the notes, which have their own room

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Bbox:
        """A tight crop, as a notebook makes, keeps the margins."""
        inches = self.dpi_scale_trans.inverted()
        margins = [artist.get_window_extent().transformed(inches) for artist in self.in_margins]
        return Bbox.union([super().get_tightbbox(*arguments, **options), *margins])

    def savefig(self, fname: Any, **options: Any) -> None:
        """As Matplotlib's, with TrueType fonts."""
        # PdfPages embeds its fonts when it is closed, by the settings that hold then.
        with mpl.rc_context({} if hasattr(fname, "get_pagecount") else TRUETYPE):
            super().savefig(fname, **options)


@contextmanager
def style(width: float = 3.33, font_size: float = 8) -> Iterator[None]:
    """Make figures for a paper: as wide as they will be printed, legend included.

    Include such a figure without scaling it, and its text has the size that was asked for. The
    settings hold for your own Matplotlib figures in the block too.

    Parameters
    ----------
    width : float, default 3.33
        In inches. 3.33 is one of two columns, and 7 is both.
    font_size : float, default 8
        In points. Legends and notes are a little smaller, but not under 7.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, 2, method="wdes", evaluations=300, seed=0)
    >>> with wdes.plot.style(width=3.33):
    ...     figure = wdes.plot.convergence(result).figure
    ...     figure.savefig("figure.pdf")
    >>> float(figure.get_figwidth())
    3.33
    """
    width = number("width, in inches,", width, 2, 50)
    settings: Any = {
        **TRUETYPE,
        "font.size": number("font_size", font_size, 4, 40),
        "figure.figsize": (width, 0.66 * width),
        "figure.constrained_layout.use": True,
        "savefig.bbox": "standard",  # a tight crop would change the width
        "savefig.dpi": 300,
        "axes.titlesize": "medium",
        "axes.linewidth": 0.6,
        "lines.linewidth": 1.1,
        "lines.markersize": 4,
        "xtick.major.width": 0.6,
        "ytick.major.width": 0.6,
    }
    # Not rc_context: it would also undo what a notebook sets up when its first figure is made.
    before = {name: mpl.rcParams[name] for name in settings}
    token = WIDTH.set(width)
    mpl.rcParams.update(settings)
    try:
        yield
    finally:
        mpl.rcParams.update(before)
        WIDTH.reset(token)

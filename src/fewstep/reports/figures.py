"""Figures in one style, made without pyplot, so that they need no screen and leave no state."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444", "#999999")

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#8a95a1",
    "axes.formatter.use_mathtext": False,
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "fewstep",
    # Names come from users, and "$5 or $6" is not a formula.
    "text.parse_math": False,
    "text.usetex": False,
}

# Without a date in it, the same figure is the same file.
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}


class _Picture(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        return encode(self, "png")


@contextmanager
def drawing(width: float = 9.0, height: float = 3.5) -> Iterator[Figure]:
    """Yield an empty figure, sized in inches. Draw on it inside the block, where the style holds.

    >>> with drawing() as figure:
    ...     lines = figure.subplots().plot([1, 2], [3, 5])
    >>> inline_svg(figure).startswith("<svg")
    True
    """
    with matplotlib.rc_context(_STYLE):
        figure = _Picture(figsize=(width, height), layout="constrained")
        yield figure
        _plain_log_ticks(figure)


def inline_svg(figure: Figure) -> Markup:
    """Return ``figure`` as an element for a page. Matplotlib escapes the text in it."""
    document = encode(figure, "svg").decode()
    return Markup(document[document.index("<svg") :])


def encode(figure: Figure, kind: str) -> bytes:
    """Return ``figure`` as the content of an ``"svg"``, ``"pdf"`` or ``"png"`` file."""
    buffer, layout = io.BytesIO(), figure.get_layout_engine()
    with matplotlib.rc_context(_STYLE | {"savefig.format": kind}):
        # Saving a figure that has a layout engine would draw it twice.
        if layout:
            layout.execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(buffer, format=kind, dpi=150, metadata=_METADATA[kind])
    figure.set_layout_engine(layout)
    return buffer.getvalue()


def _plain_log_ticks(figure: Figure) -> None:
    """Matplotlib labels log axes with formulas, which this style would show as their source."""
    for axes in figure.axes:
        for axis, scale in ((axes.xaxis, axes.get_xscale()), (axes.yaxis, axes.get_yscale())):
            if scale not in ("log", "symlog"):
                continue
            plain = StrMethodFormatter("{x:,.10g}")
            if type(axis.get_major_formatter()).__name__.startswith("LogFormatter"):
                axis.set_major_formatter(plain)
            low, high = sorted(axis.get_view_interval())
            if scale == "log" and high < 150 * low and type(axis.get_major_locator()) is LogLocator:
                # Powers of ten alone would leave such an axis with one or two numbers.
                steps = (1, 2, 5) if high > 10 * low else (1, 1.5, 2, 3, 4, 6, 8)
                axis.set_major_locator(LogLocator(subs=steps))
            axis.set_minor_formatter(NullFormatter())

"""The plots of an evaluation, as Matplotlib figures that are about a column of a paper wide."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtr, ndtri

from pml_face.arrays import Floats, Integers

#: For each method, its (false rate, true rate) points.
Curves: TypeAlias = Mapping[str, Sequence[tuple[float, float]]]
#: An accuracy, with its confidence interval if it has one.
Estimate: TypeAlias = tuple[float, tuple[float, float] | None]

_DASHES, _MARKERS = ("-", "--", "-.", ":"), "os^DvP"
_WIDTH, _HEIGHT, _LEGEND_LINE = 4.4, 3.2, 0.19  # in inches
_DET_TICKS = (0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95)
_METADATA = {
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}  # so equal figures are equal files


def cmc(rates: Mapping[str, Sequence[float]]) -> Figure:
    """Return each method's cumulative match characteristic, from its rates at ranks 1, 2, …"""
    lines = {name: list(enumerate(100 * np.array(own), start=1)) for name, own in rates.items()}
    figure, axes = _lines(lines, "Rank", "Identification rate (%)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(min(axes.get_ylim()[0], 95), 100.5)
    return figure


def roc(curves: Curves) -> Figure:
    """Return the true accept rate against the false accept rate, which is on a log scale."""
    lines = {name: 100 * np.array(points) for name, points in curves.items()}
    figure, axes = _lines(lines, "False accept rate (%)", "True accept rate (%)", is_log=True)
    axes.set_ylim(min(axes.get_ylim()[0], 95), 100.5)
    return figure


def det(curves: Curves) -> Figure:
    """Return the detection error trade-off, with both error rates on the normal deviate scale."""
    lines = _error_rates(curves)
    figure, axes = _lines(lines, "False accept rate (%)", "False reject rate (%)")
    points = np.vstack(list(lines.values()))
    scale = (lambda rate: ndtri(np.clip(rate / 100, 1e-9, 1 - 1e-9)), lambda z: 100 * ndtr(z))
    axes.set_xscale("function", functions=scale)
    axes.set_yscale("function", functions=scale)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_DET_TICKS)
        axis.set_major_formatter("{x:g}")
    least, most = points[points > 0].min(), np.clip(points[:, 1].max(), 20, 95)
    axes.set(xlim=(min(points[:, 0].min(), 5), 60), ylim=(min(least, 1), most + 2))
    return figure


def fnir_fpir(curves: Curves) -> Figure:
    """Return the open-set trade-off: false negative against false positive identifications."""
    figure, axes = _lines(_error_rates(curves), "FPIR (%)", "FNIR (%)", is_log=True)
    axes.set_ylim(-0.5, max(axes.get_ylim()[1], 5))
    return figure


def sweep(
    lines: Mapping[str, Mapping[Any, Estimate]], values: Sequence[Any], setting: str, label: str
) -> Figure:
    """Return the accuracy at each of a setting's values, which are evenly spaced, with intervals.

    A line with a single estimate under None does not depend on the setting, and is drawn level.
    """
    figure, axes = _figure(setting, label)
    for number, estimates in enumerate(lines.values()):
        if None in estimates:
            axes.axhline(100 * estimates[None][0], linestyle=":", color=f"C{number}")
            continue
        # Side by side, so that the intervals do not hide each other.
        x = np.array(list(map(values.index, estimates))) + 0.2 * ((number + 0.5) / len(lines) - 0.5)
        y = 100 * np.array([[mean, *(ends or (mean, mean))] for mean, ends in estimates.values()])
        axes.vlines(x, y[:, 1], y[:, 2], color=f"C{number}", linewidth=1)
        axes.plot(
            x, y[:, 0], color=f"C{number}", marker=_MARKERS[number % len(_MARKERS)], markersize=4
        )
    axes.set_xticks(range(len(values)), list(map(str, values)), parse_math=False)
    _add_legend(figure, axes, list(lines))
    return figure


def convergence(costs: Mapping[str, Sequence[Sequence[float]]]) -> Figure:
    """Return a panel for each method, with its cost at each conjugate gradient step.

    Each round is a line of its own, as the normalisation between rounds changes the cost.
    """
    columns = min(len(costs), 3)
    rows = -(-len(costs) // columns)
    figure = Figure(figsize=(_WIDTH * columns, _HEIGHT * rows), layout="constrained")
    for place, (name, rounds) in enumerate(costs.items(), start=1):
        axes, first = _axes(figure, "Conjugate gradient step", "Cost", (rows, columns, place)), 0
        for path in rounds:
            axes.plot(first + np.arange(len(path)), path, "o-", markersize=4)
            first += len(path) - 1
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_title(name if len(costs) > 1 else "", fontsize="medium", parse_math=False)
    return figure


def histograms(genuine: Floats, impostor: Floats) -> Figure:
    """Return a plot of the distributions of genuine and impostor distances."""
    figure, axes = _figure("Distance", "Share of comparisons (%)")
    groups = [scores[np.isfinite(scores)] for scores in (genuine, impostor)]
    bins = np.histogram_bin_edges(np.concatenate(groups), 40).tolist()
    for scores, label in zip(groups, ("same person", "other people"), strict=True):
        weights = np.full(len(scores), 100 / max(len(scores), 1))
        axes.hist(scores, bins, weights=weights, alpha=0.65, label=label)
    axes.legend(frameon=False)
    return figure


def scatter(squared_distances: Floats, people: Integers) -> Figure:
    """Return a plot of the clips as points, placed by classical multidimensional scaling."""
    figure, axes = _figure("", "")
    centring = np.eye(len(people)) - 1 / len(people)
    values, vectors = np.linalg.eigh(
        -centring @ (squared_distances + squared_distances.T) @ centring
    )
    points = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(0))
    for person in np.unique(people).tolist():
        axes.scatter(
            *points[people == person].T, marker=_MARKERS[person % len(_MARKERS)], alpha=0.8
        )
    axes.set(xticks=[], yticks=[])
    axes.set_aspect("equal", "datalim")
    return figure


def rendered(figure: Figure, kind: str = "svg") -> bytes:
    """Return a figure as SVG or PDF. The PDF has TrueType fonts, as publishers refuse Type 3."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "pml-face", "pdf.fonttype": 42}):
        figure.savefig(buffer, format=kind, metadata=_METADATA[kind])
    return buffer.getvalue()


def _error_rates(curves: Curves) -> dict[str, Floats]:
    """Return the points in percent, with the share that is missed in place of the true rate."""
    return {name: 100 * np.abs(np.reshape(own, (-1, 2)) - [0, 1]) for name, own in curves.items()}


def _lines(
    lines: Mapping[str, Any], x_label: str, y_label: str, is_log: bool = False
) -> tuple[Figure, Axes]:
    figure, axes = _figure(x_label, y_label)
    for number, points in enumerate(lines.values()):
        axes.plot(*np.reshape(points, (-1, 2)).T, _DASHES[number % len(_DASHES)])
    if is_log:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    _add_legend(figure, axes, list(lines))
    return figure, axes


def _add_legend(figure: Figure, axes: Axes, names: list[str]) -> None:
    """Name the lines under the axes, where any number of them hide nothing."""
    if not any(names):
        return
    columns = int(np.clip(58 // (max(map(len, names)) + 6), 1, 4))
    figure.set_figheight(_HEIGHT + _LEGEND_LINE * -(-len(names) // columns))
    legend = figure.legend(
        axes.lines,
        names,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize="small",
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _figure(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_WIDTH, _HEIGHT), layout="constrained")
    return figure, _axes(figure, x_label, y_label, (1, 1, 1))


def _axes(figure: Figure, x_label: str, y_label: str, place: tuple[int, int, int]) -> Axes:
    axes = figure.add_subplot(*place, xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    return axes

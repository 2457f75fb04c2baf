"""The figures of the evaluation report, as SVG."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pml_face.arrays import Floats, Integers

_DASHES, _MARKERS = ("-", "--", "-.", ":"), "os^DvP"


def curves(
    lines: Mapping[str, Sequence[tuple[float, float]]], x_label: str, y_label: str, *, log: bool
) -> bytes:
    """Return a plot with one curve for each method, and rates in percent."""
    figure, axes = _figure(x_label, y_label)
    for number, (name, points) in enumerate(lines.items()):
        x, y = np.array(points).reshape(-1, 2).T
        axes.plot(100 * x if log else x, 100 * y, _DASHES[number % len(_DASHES)], label=name)
    if log:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(min(axes.get_ylim()[0], 95), 100.5)
    axes.legend(frameon=False, loc="lower right")
    return _svg(figure)


def convergence(costs: Sequence[Sequence[float]]) -> bytes:
    """Return a plot of PML's cost at each conjugate gradient step.

    Each round is a line of its own, as QR normalisation between rounds changes the cost.
    """
    figure, axes = _figure("Conjugate gradient step", "Cost")
    first = 0
    for number, path in enumerate(costs, start=1):
        axes.plot(first + np.arange(len(path)), path, "o-", markersize=4, label=f"round {number}")
        first += len(path) - 1
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return _svg(figure)


def histograms(genuine: Floats, impostor: Floats) -> bytes:
    """Return a plot of the distributions of genuine and impostor distances."""
    figure, axes = _figure("Distance", "Share of comparisons (%)")
    groups = [scores[np.isfinite(scores)] for scores in (genuine, impostor)]
    bins = np.histogram_bin_edges(np.concatenate(groups), 40).tolist()
    for scores, label in zip(groups, ("same person", "other people"), strict=True):
        weights = np.full(len(scores), 100 / max(len(scores), 1))
        axes.hist(scores, bins, weights=weights, alpha=0.65, label=label)
    axes.legend(frameon=False)
    return _svg(figure)


def scatter(squared_distances: Floats, people: Integers) -> bytes:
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
    return _svg(figure)


def _figure(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.4, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    return figure, axes


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "pml-face"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()

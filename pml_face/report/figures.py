"""The figures that sum up an evaluation, for its report and as PDF files for a paper."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from pml_face.evaluation import Evaluation, PairEvaluation
from pml_face.files.outputs import OutputKind
from pml_face.report import plots

FIGURE = OutputKind("a figure")
_CURVES = {"cmc": "CMC", "roc": "ROC", "det": "DET", "fnir-fpir": "FNIR against FPIR"}


def figure_paths(folder: str | Path, grid: Iterable[str]) -> list[Path]:
    """Return all the files that `write_figures` may write, given the names of swept settings."""
    names = [*_CURVES, "convergence", *(f"grid-{name}" for name in grid)]
    return [Path(folder) / f"{name}.pdf" for name in names]


def write_figures(
    evaluation: Evaluation | PairEvaluation, folder: str | Path, force: bool = False
) -> list[Path]:
    """Write each figure that the data suffice for into a folder as PDF, and return the files."""
    figures = {name: figure for name, _, figure in (*curves(evaluation), *sweeps(evaluation))}
    if costs := {name: fit.costs for name, fit in evaluation.fits.items() if fit.costs}:
        figures["convergence"] = plots.convergence(costs)
    paths = [Path(folder) / f"{name}.pdf" for name in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        FIGURE.write(path, plots.rendered(figure, "pdf"), force)
    return paths


def curves(evaluation: Evaluation | PairEvaluation) -> Iterator[tuple[str, str, Figure]]:
    """Yield the name, caption and figure of each error curve that the data can measure."""

    def lines(field: str) -> dict[str, Any]:
        return {name: getattr(each, field, ()) for name, each in evaluation.methods.items()}

    drawn: list[tuple[Callable[[Any], Figure], dict[str, Any]]] = [
        (plots.cmc, lines("cmc")),
        (plots.roc, lines("roc")),
        (plots.det, lines("roc")),
        (plots.fnir_fpir, lines("dir_curve")),
    ]
    for (name, caption), (plot, points) in zip(_CURVES.items(), drawn, strict=True):
        if any(points.values()):
            yield name, caption, plot(points)


def sweeps(evaluation: Evaluation | PairEvaluation) -> Iterator[tuple[str, str, Figure]]:
    """Yield the name, caption and figure of the accuracy against each setting of the grid."""
    is_pairs = isinstance(evaluation, PairEvaluation)
    field, label = ("accuracy", "Accuracy (%)") if is_pairs else ("rank1", "Rank-1 (%)")
    for setting, values in evaluation.protocol.get("grid", {}).items():
        lines: dict[str, dict[Any, plots.Estimate]] = defaultdict(dict)
        for title, cell in evaluation.protocol["cells"].items():
            result = evaluation.methods[title]
            if (accuracy := getattr(result, field)) is not None:
                others = (f"{k}={v}" for k, v in cell.items() if k not in (setting, "method"))
                line = " ".join([*[cell["method"]] * (setting != "method"), *others])
                lines[line][cell.get(setting)] = accuracy, getattr(result, f"{field}_interval")
        if lines:
            figure = plots.sweep(lines, values, setting, label)
            yield f"grid-{setting}", f"Accuracy against {setting}", figure

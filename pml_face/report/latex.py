"""An evaluation's main figures as a LaTeX table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pml_face.evaluation import Evaluation, PairEvaluation
from pml_face.files.outputs import OutputKind
from pml_face.names import printable
from pml_face.report import formats

LATEX = OutputKind("a LaTeX table")

_ESCAPES = str.maketrans(
    {sign: rf"\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)
#: By heading: how to get the figure from a method's result, and how to pick the best.
_COLUMNS: dict[str, tuple[Callable[[Any], float | None], Callable[..., float]]] = {
    "Rank-1": (lambda result: getattr(result, "rank1", None), max),
    "Accuracy": (lambda result: getattr(result, "accuracy", None), max),
    "Rank-5": (lambda result: getattr(result, "rank5", None), max),
    "EER": (lambda result: result.eer, min),
    "AUC": (lambda result: result.auc, max),
    r"TAR at 1\% FAR": (lambda result: result.tar_at_far["0.01"], max),
    r"DIR at 1\% FPIR": (lambda result: getattr(result, "dir_at_far", {}).get("0.01"), max),
}
# \@nodocument is \relax only within a document. So the file compiles alone, and as an \input.
_OPENING = r"""\expandafter\ifx\csname @nodocument\endcsname\relax \def\pmlfaceend{}\else
  \documentclass{article}\pagestyle{empty}\def\pmlfaceend{\end{document}}\begin{document}\fi
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}
\providecommand{\bottomrule}{\hline}"""


def write_latex(
    evaluation: Evaluation | PairEvaluation, path: str | Path, force: bool = False
) -> None:
    """Write a `tabular` with a row for each method, in percent, with the best figures in bold.

    It needs no package, and has the rules of booktabs if the document loads that.
    """
    results, columns = list(evaluation.methods.values()), {}
    for heading, (figure_of, best_of) in _COLUMNS.items():
        values = list(map(figure_of, results))
        if measured := [each for each in values if each is not None]:
            cells = [_cell(each, best_of(measured) if measured[1:] else None) for each in values]
            is_first = heading in ("Rank-1", "Accuracy")
            columns[heading] = [
                c + _spread(r) * is_first for c, r in zip(cells, results, strict=True)
            ]
    rows = zip(map(_escaped, evaluation.methods), *columns.values(), strict=True)
    lines = [
        f"% pml-face {evaluation.run.get('version', '')}. Percent; mean and standard deviation.",
        f"% {_escaped(formats.protocol_sentence(evaluation.protocol))}",
        _OPENING,
        rf"\begin{{tabular}}{{l{'r' * len(columns)}}}",
        r"\toprule",
        " & ".join(["Method", *columns]) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}\pmlfaceend",
    ]
    LATEX.write(path, "\n".join([*lines, ""]).encode(), force)


def _cell(value: float | None, best: float | None) -> str:
    if value is None:
        return "--"
    text = formats.percent(value)
    return rf"\textbf{{{text}}}" if text == formats.percent(best) else text


def _spread(result: Any) -> str:
    """Return the standard deviation over splits or folds, if there are several."""
    if hasattr(result, "rank1"):
        spread = result.rank1_std if result.rank1_by_split[1:] else None
    else:
        spread = result.accuracy_std
    return "" if spread is None else rf" $\pm$ {formats.percent(spread)}"


def _escaped(text: str) -> str:
    return " ".join(printable(text).split()).translate(_ESCAPES)

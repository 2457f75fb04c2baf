"""The files that `evaluate` writes from a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pml_face.cli import console
from pml_face.cli.options import check_folders
from pml_face.files.outputs import OutputKind

if TYPE_CHECKING:
    from pml_face.evaluation import Evaluation, PairEvaluation


@dataclass(frozen=True, kw_only=True)
class ResultFiles:
    """The paths of the flags with these names, or None for those that were not given."""

    scores: Path | None
    bob: Path | None
    latex: Path | None
    figures: Path | None
    report: Path | None

    def planned(self, swept: Iterable[str]) -> list[tuple[Path | None, OutputKind]]:
        """Return each file that may be replaced, so that it can be checked before the long work."""
        from pml_face.evaluation.score_files import BOB_SCORES, BOB_SUFFIX, SCORES
        from pml_face.report.latex import LATEX
        from pml_face.report.page import EVALUATION_REPORT

        check_folders(self.bob, self.figures)
        planned = [(self.scores, SCORES), (self.latex, LATEX), (self.report, EVALUATION_REPORT)]
        if self.bob:
            planned += [(path, BOB_SCORES) for path in self.bob.glob(f"*{BOB_SUFFIX}")]
        if self.figures:
            from pml_face.report.figures import FIGURE, figure_paths

            planned += [(path, FIGURE) for path in figure_paths(self.figures, swept)]
        return planned

    def write(self, result: "Evaluation | PairEvaluation", force: bool) -> None:
        """Write the files. Those that draw import Matplotlib, and so only when asked for."""
        if self.scores:
            result.write_scores(self.scores, force)
        if self.bob:
            result.write_bob(self.bob, force)
        if self.latex:
            from pml_face.report.latex import write_latex

            write_latex(result, self.latex, force)
        if self.figures:
            from pml_face.report.figures import write_figures

            names = [path.name for path in write_figures(result, self.figures, force)]
            console.remark(
                f"Figures in {self.figures}: {', '.join(names) or 'none; too few trials'}"
            )
        if self.report:
            from pml_face.report.evaluation import write_evaluation_report

            write_evaluation_report(result, self.report, force)

"""Protocols and metrics."""

from pml_face.evaluation.comparison import Comparison, Difference, compare
from pml_face.evaluation.identification import evaluate
from pml_face.evaluation.results import Evaluation, MethodResult
from pml_face.evaluation.verification import PairEvaluation, PairResult, evaluate_pairs

__all__ = [
    "Comparison",
    "Difference",
    "Evaluation",
    "MethodResult",
    "PairEvaluation",
    "PairResult",
    "compare",
    "evaluate",
    "evaluate_pairs",
]

"""Protocols and metrics."""

from pml_face.evaluation.identification import evaluate
from pml_face.evaluation.results import Evaluation, MethodResult
from pml_face.evaluation.verification import PairEvaluation, PairResult, evaluate_pairs

__all__ = [
    "Evaluation",
    "MethodResult",
    "PairEvaluation",
    "PairResult",
    "evaluate",
    "evaluate_pairs",
]

"""Evaluation protocols and error rates for identification, verification and labelled footage."""

from pml_face.evaluation.comparison import Comparison, Difference, compare
from pml_face.evaluation.footage import FootageEvaluation, evaluate_footage
from pml_face.evaluation.identification import evaluate
from pml_face.evaluation.replays import Replay, replay
from pml_face.evaluation.results import Evaluation, Lead, MethodResult
from pml_face.evaluation.verification import PairEvaluation, PairResult, evaluate_pairs

__all__ = [
    "Comparison",
    "Difference",
    "Evaluation",
    "FootageEvaluation",
    "Lead",
    "MethodResult",
    "PairEvaluation",
    "PairResult",
    "Replay",
    "compare",
    "evaluate",
    "evaluate_footage",
    "evaluate_pairs",
    "replay",
]

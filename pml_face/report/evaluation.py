"""The evaluation report."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pml_face.evaluation import Evaluation, PairEvaluation
from pml_face.evaluation.trial import Trial
from pml_face.report import formats, plots
from pml_face.report.page import EVALUATION_REPORT, page

_MOST_MISTAKES = 24

Figures = dict[str, bytes]


@dataclass(frozen=True)
class Mistake:
    """`named` is None where no face was found."""

    clip: str
    person: str
    named: str | None
    times: int
    probe_face: bytes
    own_face: bytes
    named_face: bytes


def write_evaluation_report(
    evaluation: Evaluation | PairEvaluation, path: str | Path, force: bool = False
) -> None:
    is_pairs = isinstance(evaluation, PairEvaluation)
    text = page(
        "evaluation.html",
        sentence=formats.protocol_sentence(evaluation.protocol),
        protocol=evaluation.protocol,
        rows=formats.summary_rows(evaluation),
        legend=formats.legend(evaluation),
        methods=evaluation.methods,
        sections=_sections(evaluation),
        mistakes={} if isinstance(evaluation, PairEvaluation) else _mistakes(evaluation),
        has_people=not is_pairs,
    )
    EVALUATION_REPORT.write(path, text.encode(), force)


def _sections(evaluation: Evaluation | PairEvaluation) -> dict[str, Figures]:
    curves: Figures = {}
    if any((roc := {name: result.roc for name, result in evaluation.methods.items()}).values()):
        curves["ROC"] = plots.curves(roc, "False accepts (%)", "True accepts (%)", log=True)
    if isinstance(evaluation, PairEvaluation):
        same = np.array([pair.same for pair in evaluation.pairs])
        spreads = {n: plots.histograms(d[same], d[~same]) for n, d in evaluation.distances.items()}
        return {"Curves": curves, "Distances": spreads}

    results = evaluation.methods.items()
    cmc = {name: list(enumerate(result.cmc, start=1)) for name, result in results}
    curves = {"CMC": plots.curves(cmc, "Rank", "Identified (%)", log=False)} | curves
    if any((open_set := {name: result.dir_curve for name, result in results}).values()):
        figure = plots.curves(open_set, "False alarms (%)", "Named rightly (%)", log=True)
        curves["Detection and identification"] = figure
    first = {name: trials[0] for name, trials in evaluation.trials.items() if name != "pm"}
    trials = {"Before learning (pm)": evaluation.unlearned()} | first
    return {
        "Curves": curves,
        "Distances before and after learning, on the first split": {
            name: plots.histograms(trial.distances[trial.is_own], trial.distances[~trial.is_own])
            for name, trial in trials.items()
        },
        "PML's convergence, on the first split": {
            name: plots.convergence(costs) for name, costs in evaluation.costs.items() if costs
        },
    }


def _mistakes(evaluation: Evaluation) -> dict[str, tuple[int, list[Mistake]]]:
    """For each method, how many different mistakes it made, and the most frequent."""
    probes = [p for trial in next(iter(evaluation.trials.values())) for p in trial.probes]
    clips = [(member.person, member.clip) for member in evaluation.gallery.members]
    clips += [(probe.entry.person, probe.clip) for probe in probes if probe.is_usable]
    faces: dict[str, dict[str, bytes]] = {}
    for person, clip in clips:
        if clip.thumbnail:
            faces.setdefault(person, {})[clip.name] = clip.thumbnail

    def other_face(person: str | None, besides: str) -> bytes:
        own = faces.get(person or "", {})
        return next((face for clip, face in own.items() if clip != besides), b"")

    found = {}
    for method, trials in evaluation.trials.items():
        counts = Counter(error for trial in trials for error in _errors(trial))
        found[method] = (
            len(counts),
            [
                Mistake(
                    clip,
                    person,
                    named,
                    times,
                    probe_face=faces.get(person, {}).get(clip, b""),
                    own_face=other_face(person, clip),
                    named_face=other_face(named, clip),
                )
                for (clip, person, named), times in counts.most_common(_MOST_MISTAKES)
            ],
        )
    return found


def _errors(trial: Trial) -> list[tuple[str, str, str | None]]:
    wrong = np.flatnonzero(trial.is_scored & (trial.ranks > 1)).tolist()
    entries = [trial.probes[row].entry for row in wrong]
    return [
        (e.clip.name, e.person, trial.wrongly_named(r)) for e, r in zip(entries, wrong, strict=True)
    ]

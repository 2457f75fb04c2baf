"""The HTML report of an evaluation, with its tables, curves and most frequent mistakes."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pml_face.evaluation import Evaluation, PairEvaluation
from pml_face.evaluation.trial import Trial
from pml_face.metric import Space, SubspaceMatcher
from pml_face.report import formats, plots
from pml_face.report.page import EVALUATION_REPORT, page

_MOST_MISTAKES, _PEOPLE_DRAWN, _CLIPS_DRAWN = 24, 6, 20

Figures = dict[str, bytes]


@dataclass(frozen=True)
class Mistake:
    """A misidentified probe, with thumbnails of it, its own person and the person named.

    `named` is None where no face was found.
    """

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
    """Write an identification or verification evaluation as one self-contained HTML page."""
    is_pairs = isinstance(evaluation, PairEvaluation)
    leads = list(map(formats.lead_row, getattr(evaluation, "differences", ())))
    text = page(
        "evaluation.html",
        sentence=formats.protocol_sentence(evaluation.protocol),
        protocol=evaluation.protocol,
        tables=[formats.summary_rows(evaluation), leads, formats.subgroup_rows(evaluation)],
        legend=formats.legend(evaluation),
        methods=evaluation.methods,
        sections=_sections(evaluation),
        mistakes={} if isinstance(evaluation, PairEvaluation) else _mistakes(evaluation),
        has_people=not is_pairs,
    )
    EVALUATION_REPORT.write(path, text.encode(), force)


def _sections(evaluation: Evaluation | PairEvaluation) -> dict[str, Figures]:
    """Return the report's SVG figures, by section and title."""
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
        "Probes before and after W, on the first split": _scatter_plots(evaluation),
        "PML's convergence, on the first split": {
            name: plots.convergence(fitted.costs)
            for name, fitted in evaluation.fits.items()
            if fitted.costs
        },
    }


def _scatter_plots(evaluation: Evaluation) -> Figures:
    """Return scatter plots of the probes before and after W, for each method that learns a W.

    They show the people with the most probes.
    """
    usable = [p for p in next(iter(evaluation.trials.values()))[0].probes if p.is_usable]
    counts = Counter(probe.entry.person for probe in usable).most_common(_PEOPLE_DRAWN)
    drawn = [[p for p in usable if p.entry.person == name][:_CLIPS_DRAWN] for name, _ in counts]
    clips, figures = [probe.clip.features for own in drawn for probe in own], {}
    people = np.repeat(range(len(drawn)), list(map(len, drawn)))
    for name, fitted in evaluation.fits.items() if len(clips) > 2 else ():
        after = fitted.matcher
        if isinstance(after, SubspaceMatcher) and _has_w(after):
            before = replace(after, space=Space(after.space.centre), w=None)
            for when, matcher in (("before", before), ("after", after)):
                figures[f"{name}, {when} W: {len(drawn)} people"] = plots.scatter(
                    matcher.against(clips)(clips), people
                )
    return figures


def _has_w(matcher: SubspaceMatcher) -> bool:
    """Return whether a matcher has a learned W. A projection on principal axes does not count."""
    lengths = np.linalg.norm(matcher.space.matrix(), axis=0)
    return matcher.w is not None or not np.allclose(lengths, 1, atol=1e-3)


def _mistakes(evaluation: Evaluation) -> dict[str, tuple[int, list[Mistake]]]:
    """Return each method's number of different mistakes, and the most frequent of them."""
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
    """Return the clip, the true person and the named person of each rank-1 error."""
    wrong = np.flatnonzero(trial.is_scored & (trial.ranks > 1)).tolist()
    entries = [trial.probes[row].entry for row in wrong]
    return [
        (e.clip.name, e.person, trial.wrongly_named(r)) for e, r in zip(entries, wrong, strict=True)
    ]

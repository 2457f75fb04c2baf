"""The HTML report of an evaluation, with its tables, curves and most frequent mistakes."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pml_face.evaluation import Evaluation, PairEvaluation
from pml_face.evaluation.trial import Trial
from pml_face.metric import Space, SubspaceMatcher
from pml_face.report import figures, formats, plots
from pml_face.report.page import EVALUATION_REPORT, page
from pml_face.report.run_tables import run_facts, settings_rows

_MOST_MISTAKES, _PEOPLE_DRAWN, _CLIPS_DRAWN = 24, 6, 20
_MOST_LEADS = 15  # beyond it, only the first method is held against the others

Figures = dict[str, Figure]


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
    summary = [
        row | {"AUC": formats.percent(evaluation.methods[row["Method"]].auc)}
        for row in formats.summary_rows(evaluation)
    ]
    differences = getattr(evaluation, "differences", ())
    if len(differences) > _MOST_LEADS:
        differences = [each for each in differences if each.first == summary[0]["Method"]]
    leads = list(map(formats.lead_row, differences))
    text = page(
        "evaluation.html",
        sentence=formats.protocol_sentence(evaluation.protocol),
        protocol=evaluation.protocol,
        tables=[summary, leads, formats.subgroup_rows(evaluation)],
        legend=formats.legend(evaluation),
        methods=evaluation.methods,
        settings=settings_rows(evaluation),
        facts=run_facts(evaluation.run),
        sections={
            heading: {caption: plots.rendered(figure) for caption, figure in own.items()}
            for heading, own in _sections(evaluation).items()
        },
        mistakes={} if isinstance(evaluation, PairEvaluation) else _mistakes(evaluation),
        has_people=not is_pairs,
    )
    EVALUATION_REPORT.write(path, text.encode(), force)


def _sections(evaluation: Evaluation | PairEvaluation) -> dict[str, Figures]:
    """Return the report's figures, by section and caption."""
    summing_up = {
        "Settings swept, with 95% intervals": {c: f for _, c, f in figures.sweeps(evaluation)},
        "Curves": {caption: figure for _, caption, figure in figures.curves(evaluation)},
    }
    descents = {n: plots.convergence({n: f.costs}) for n, f in evaluation.fits.items() if f.costs}
    if isinstance(evaluation, PairEvaluation):
        same = np.array([pair.same for pair in evaluation.pairs])
        spreads = {n: plots.histograms(d[same], d[~same]) for n, d in evaluation.distances.items()}
        return summing_up | {"Distances": spreads, "PML's convergence, on the first fold": descents}

    first = {name: trials[0] for name, trials in evaluation.trials.items() if name != "pm"}
    trials = {"Before learning (pm)": evaluation.unlearned()} | first
    return summing_up | {
        "Distances before and after learning, on the first split": {
            name: plots.histograms(trial.distances[trial.is_own], trial.distances[~trial.is_own])
            for name, trial in trials.items()
        },
        "Probes before and after W, on the first split": _scatter_plots(evaluation),
        "PML's convergence, on the first split": descents,
    }


def _scatter_plots(evaluation: Evaluation) -> Figures:
    """Return scatter plots of the probes before and after W, for each method that learns a W.

    They show the people with the most probes.
    """
    drawings = {}
    for name, fitted in evaluation.fits.items():
        usable = [probe for probe in evaluation.trials[name][0].probes if probe.is_usable]
        counts = Counter(probe.entry.person for probe in usable).most_common(_PEOPLE_DRAWN)
        drawn = [[p for p in usable if p.entry.person == who][:_CLIPS_DRAWN] for who, _ in counts]
        clips = [probe.clip.features for own in drawn for probe in own]
        people, after = np.repeat(range(len(drawn)), list(map(len, drawn))), fitted.matcher
        if len(clips) > 2 and isinstance(after, SubspaceMatcher) and _has_w(after):
            before = replace(after, space=Space(after.space.centre), w=None)
            for when, matcher in (("before", before), ("after", after)):
                drawings[f"{name}, {when} W: {len(drawn)} people"] = plots.scatter(
                    matcher.against(clips)(clips), people
                )
    return drawings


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

"""The `Redactor`, which searches files once and then plans and writes copies for any choices."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from pml_face import progress
from pml_face.arrays import Integers
from pml_face.errors import ClipError, confined_to
from pml_face.identity import Identifier
from pml_face.identity.policy import STRANGER
from pml_face.identity.visibility import judge_samples
from pml_face.media import Clip
from pml_face.networks.device import device_for
from pml_face.people import People
from pml_face.redaction.candidates import CandidateTrack
from pml_face.redaction.choices import Choices
from pml_face.redaction.covers import Style
from pml_face.redaction.face_search import HighRecallYuNet
from pml_face.redaction.output_paths import COPY
from pml_face.redaction.plan import Plan
from pml_face.redaction.results import Redacted
from pml_face.redaction.search import SearchedFile, heads_in, named_tracks, sightings_in
from pml_face.redaction.writer import RedactionWriter
from pml_face.settings import Overrides
from pml_face.timeline.scan import Scanner

Judged = dict[CandidateTrack, Integers]


@dataclass(frozen=True)
class Redactor:
    """The faces of some files, or for each the error that prevented its search.

    All files are searched first, as a person's faces in one help to recognise them in another.
    """

    detector: HighRecallYuNet
    known: Identifier | None
    files: dict[Path, SearchedFile | ClipError]
    _latest: dict[object, Judged] = field(default_factory=dict)

    @classmethod
    def search(
        cls,
        sources: Sequence[Path],
        people: People | None = None,
        *,
        names: bool = True,
        only: Collection[str] = (),
        min_face: int | None = None,
        device: str = "auto",
        detector_weights: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Find and follow the heads in every frame of these files.

        Parameters
        ----------
        names : bool
            Whether to recognise `people`, so that some can be kept or hidden.
        only : names
            If given, nobody else can be kept, which saves time.
        """
        detector = _detector(people, detector_weights, min_face, device)
        scanner = _scanner(people) if people and names and people.people else None
        tracks = named_tracks(scanner, sources) if scanner else {}

        def searched(clip: Clip, own: list[CandidateTrack]) -> SearchedFile:
            sampled = [each for each in own if not only or each.person in (None, *only)]
            encoder, warnings = scanner.extractor.encoder if scanner else None, list[str]()
            seen = sightings_in(clip, detector, encoder, sampled, warnings)
            corrected = people.faces_to_cover(clip, bool(scanner)) if people else []
            forced, drawn = ([c for c in corrected if c.is_box == kind] for kind in (False, True))
            found = heads_in(clip, seen, own, forced)
            return SearchedFile(seen, *found, own, forced, drawn, warnings)

        files: dict[Path, SearchedFile | ClipError] = {}
        for source in progress.steps(sources, "Searching"):
            try:
                with confined_to(str(source)):
                    files[source] = searched(Clip(source), tracks.get(source.resolve(), []))
            except ClipError as error:
                files[source] = error
        return cls(detector, scanner.identifier if scanner else None, files)

    def plan(self, source: Path, choices: Choices) -> Plan:
        """Return what a copy would show, without reading the file again."""
        if isinstance(searched := self.files[source], ClipError):
            raise searched
        return Plan.of(searched, choices, self._judged(choices))

    def write(
        self,
        source: Path,
        target: Path,
        choices: Choices,
        style: Style = "fill",
        mute: bool = False,
        force: bool = False,
    ) -> Redacted:
        """Write and check a copy. It gets the name `target` only once it is whole."""
        return self.write_plan(source, target, self.plan(source, choices), style, mute, force)[0]

    def write_plan(
        self, source: Path, target: Path, plan: Plan, style: Style, mute: bool, force: bool = False
    ) -> tuple[Redacted, Plan]:
        """Write a copy as `write` does, and also return the plan with what its checks found."""
        writer = RedactionWriter(self.detector, style, mute)
        with confined_to(str(source)), COPY.writing(target, force) as scratch:
            plan, checks = writer.copy(Clip(source), scratch, target.suffix, plan)
        counts = len(plan.times), len(np.unique(plan.covers.frames)), checks
        return Redacted(str(source), str(target), *counts, plan.visible, plan.doubts), plan

    def _judged(self, choices: Choices) -> Judged:
        """Return the evidence of the samples of all files, which is kept for the latest names."""
        if not (self.known and (choices.keep or choices.hide)):
            return {}
        key = frozenset(choices.keep), frozenset(choices.hide)
        if (judged := self._latest.get(key)) is None:
            files = (each for each in self.files.values() if isinstance(each, SearchedFile))
            tracks = [track for each in files for track in each.tracks if track.sampled]
            judged = dict(judge_samples(self.known, tracks, *key))
            self._latest.clear()
            self._latest[key] = judged
        return judged


def _scanner(people: People) -> Scanner:
    """Return a scanner that leaves no face in the cache, and is strict if it has no confidence."""
    use = None if people.for_footage().goes_by_probability else STRANGER
    return Scanner(people, use, is_cached=False)


def _detector(
    people: People | None, weights: str | os.PathLike[str] | None, min_face: int | None, device: str
) -> HighRecallYuNet:
    place = (
        os.fspath(weights) if weights else people.extractor.weights.get("yunet") if people else None
    )
    detector = HighRecallYuNet(
        device_for(device).single(), Overrides.of(min_face=min_face).min_face, place
    )
    detector.fingerprint()  # raises for missing weights before the long work
    return detector

"""Archives and galleries of any size, from random features that are shaped like EdgeFace's."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pml_face import Archive, Recognizer
from pml_face.archive import guesses, index, labels, recordings, settings, store
from pml_face.archive.database import Database
from pml_face.archive.naming_queue import own_job
from pml_face.arrays import Floats, unit_rows
from pml_face.faces import Track
from pml_face.identity import ClipFeatures, Gallery, Member
from pml_face.media import Clip
from pml_face.media.timebase import Timebase

DIM, TRACKS_A_VIDEO, TRACKS_A_PERSON = 512, 500, 20
_SECONDS_APART = 4.0


def like(random: np.random.Generator, directions: Floats, least: float, most: float) -> Floats:
    """Unit vectors whose cosines to these lie between the two bounds."""
    cosines = random.uniform(least, most, (len(directions), 1)).astype("f4")
    noise = unit_rows(random.standard_normal(directions.shape, dtype="f4"))
    return unit_rows(cosines * directions + np.sqrt(1 - cosines**2) * noise)


def footage(tracks: int) -> Iterator[tuple[Floats, list[int]]]:
    """For each video, its tracks' features and people. Two of one person have a cosine near 0.6."""
    random = np.random.default_rng(0)
    people = unit_rows(random.standard_normal((tracks // TRACKS_A_PERSON, DIM), dtype="f4"))
    order = random.permutation(np.repeat(np.arange(len(people)), TRACKS_A_PERSON))
    for who in order.reshape(-1, TRACKS_A_VIDEO):
        yield like(random, people[who], 0.7, 0.85), who.tolist()


def build_archive(path: Path, tracks: int) -> None:
    """Store the footage a video at a time, and have the archive group it."""
    archive, known = Archive.create(path, embedder="edgeface"), guesses.IdentifierCache()
    with Database(path).writing() as db:
        settings.record_networks(db, archive.extractor)
    for number, (features, _) in enumerate(footage(tracks)):
        found = [[[_track(_SECONDS_APART * at, row)]] for at, row in enumerate(features)]
        video = Path(f"/made-up/{number}.mp4")
        file = store.VideoFile(Clip(video), video, "", f"{number:064}")
        recording = recordings.Recording(None, Timebase())
        with Database(path).writing() as db:
            store.store(db, file, store.Footage(found, _SECONDS_APART * len(found), recording))
        index.catch_up(Database(path), known)


def name_groups(path: Path, people: int) -> None:
    """As if so many cards had been named in the app."""
    with (archive := Archive(path)).browsing() as view:
        cards = view.tracks.samples(each.id for each in view.people.largest(False, people, 0))
    with Database(archive.path).writing() as db:
        for group, tracks in cards.items():
            labels.label(db, f"Name {group}", tracks, is_them=True)
        guesses.update_guesses(db)
    guesses.name_queued(Database(path), guesses.IdentifierCache(), own_job())


def build_model(path: Path, small: Recognizer, clips: int) -> None:
    """The model's own people, and strangers with four clips of five frames each."""
    random, members = np.random.default_rng(0), list(small.model.gallery.members)
    for number in range((clips - len(members)) // 4):
        person = unit_rows(random.standard_normal((1, DIM), dtype="f4"))
        for at, clip in enumerate(like(random, person.repeat(20, 0), 0.7, 0.85).reshape(4, 5, DIM)):
            name = f"{number}-{at}"
            members.append(Member(f"made up {number}", ClipFeatures(name, clip, name), None, False))
    Recognizer(replace(small.model, gallery=Gallery(members))).save(path)


def _track(start: float, features: Floats) -> Track:
    times, one = np.array([start]), np.ones(1)
    return Track(
        times,
        np.array([[0.4, 0.3, 0.6, 0.7]]),
        start + 3,
        features[None],
        1.0,
        b"",
        id=0,
        landmarks=np.zeros((1, 5, 2)),
        scores=one,
        qualities=0.8 * one,
        sample_times=times,
        shown_until=times + 3,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="Make an archive of made-up tracks, and group them."
    )
    parser.add_argument("archive", type=Path)
    parser.add_argument("tracks", type=int)
    given = parser.parse_args()
    build_archive(given.archive, given.tracks)

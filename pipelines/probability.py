"""Fit the same-person probability, and test it in archives of the set that each fit left out.

With --write, the fit to all the sets goes into the shipped calibrations.
"""

import argparse
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from labelled_footage import LabelledFootage
from match_model import Pairs, cautious, fit, pairs_of_crops, training_pairs
from shows import Show, seasons, shows, sightings_of
from tables import percent, publish

from pml_face import Archive, Clip, Recognizer
from pml_face.evaluation.footage import OBJECT
from pml_face.identity import Calibration, Gallery, learn, link, name
from pml_face.identity.probability import ANY_NETWORK_FILE, MatchModel
from pml_face.networks.calibrations import file_of

Row = dict[str, object]
NETWORKS = ("sface", "edgeface")
_BANDS = (0, 0.8, 0.9, 0.99, 1)
_SUBSETS = 20
# In log odds. With less, an unknown network names guests, and FaceNet merges people.
_CAUTION, _FACENET_CAUTION = 1.0, 5.0


def in_a_show(show: Show, archive: Archive, bands: Counter[tuple[int, bool]]) -> Row:
    """Name a show from its photos. `bands` counts the named faces by confidence and rightness."""
    archive.index(show.footage)
    archive.enroll_all(show.photos)
    people, grouped = archive.recognizer(), []
    right, other, sure = Counter[str](), Counter[bool](), 0
    for clip in (Clip(video.path) for video in archive.videos()):
        load = people.stored_video(clip)
        assert load
        tracks = load(None).tracks
        grouped += [(clip, each.track, each.group) for each in tracks]
        shown = show.who(clip.name, {at: sightings_of(t.track) for at, t in enumerate(tracks)})
        for at, each in enumerate(tracks):
            given, confidence = each.verdict.person, each.verdict.reported_confidence or 0
            for person, count in shown[at].items() if given else ():
                bands[int(np.digitize(confidence, _BANDS)) - 1, person == given] += count
                if person == given:
                    right[person] += count
                    sure += count * (confidence >= _BANDS[-2])
                else:
                    other[person in (*show.people, OBJECT)] += count
    known = sum(show.counts[person] for person in show.people)
    strangers = show.counts.total() - known - show.counts[OBJECT]
    precision, recall = show.grouping(grouped)
    return {
        "Named rightly (%)": percent(right.total() / known),
        "Worst person (%)": percent(min(right[p] / show.counts[p] for p in show.people)),
        "Named wrongly (%)": percent(other[True] / known),
        "Strangers named (%)": percent(other[False] / strangers) if strangers else "",
        "Named rightly at 0.99 or more (%)": percent(sure / known),
        "Clustering precision (%)": percent(precision),
        "Clustering recall (%)": percent(recall),
    }


def under_stress(footage: LabelledFootage) -> Row:
    """Enrol each person alone, and group random subsets of the clips."""
    base, tracks = footage.known.calibration, footage.tracks
    known = footage.known.in_footage(learn(tracks, base), tracks.evidence)
    tracks, taken = tracks.grouped(link(tracks, known.calibration)), []
    for person in known.gallery.names:
        alone = Gallery([each for each in known.gallery.members if each.person == person])
        is_named = [bool(each.person) for each in name(replace(known, gallery=alone), tracks)]
        others = footage.seconds * ~np.isin(footage.people, ["", person])
        taken.append(others @ is_named / others.sum())
    parts = footage.samples(0.7, _SUBSETS)
    pure = [each.precision(link(each.tracks, learn(each.tracks, base))) for each in parts]
    return {
        "Others named after one enrolled person, at most (%)": percent(max(taken)),
        "Precision on subsets, mean (%)": percent(float(np.mean(pure))),
        "Precision on subsets, worst (%)": percent(min(pure)),
    }


def in_the_crowd(folder: Path, archive: Archive) -> Row:
    """Name the crowd's photos from one photo of each enrolled person."""
    archive.index(folder / "photos")
    archive.enroll_all({photo.stem: [photo] for photo in sorted((folder / "enrol").iterdir())})
    people, named = archive.names(), archive.people(named=True)
    tracks = [track for person in named for track in archive.tracks(person.id)]
    right = {each.video for each in tracks if Path(each.video).parent.name == each.person}
    photos = [photo for person in people for photo in (folder / "photos" / person).iterdir()]
    near = [archive.forget(person, tracks=True, dry_run=True).near_misses for person in people]
    return {
        "Enrolled people's photos named (%)": percent(len(right) / len(photos)),
        "Wrong names": sum(Path(each.video).parent.name != each.person for each in tracks),
        f"People never named (of {len(people)})": sum(not each.tracks for each in named),
        "Near misses of one person, at most": max(map(len, near)),
    }


def in_crops(crops: LabelledFootage) -> Row:
    """Classify each run of crops, and group them all."""
    found, base = crops.known.distances(crops.tracks.faces), crops.known.calibration
    names = np.array(crops.known.gallery.names)
    is_known, is_own = np.isin(crops.people, names), names[found.nearest] == crops.people
    return {
        "Enrolled from": crops.title,
        "Named rightly (%)": percent((found.is_named & is_own)[is_known].mean()),
        "Named wrongly (%)": percent((found.is_named & ~is_own)[is_known].mean()),
        "Strangers named (%)": percent(found.is_named[~is_known].mean()),
        "Clustering precision (%)": percent(
            crops.precision(link(crops.tracks, learn(crops.tracks, base)))
        ),
    }


def by_confidence(bands: Counter[tuple[int, bool]]) -> Iterator[Row]:
    for band, (low, high) in enumerate(pairwise(_BANDS)):
        right, total = bands[band, True], bands[band, True] + bands[band, False]
        yield {
            "Confidence": f"{low} to {high}",
            "Share of the named time (%)": percent(total / bands.total()),
            "Names that are right (%)": percent(right / total) if total else "",
        }


def ship(network: str, photos: Path, model: MatchModel) -> None:
    path = file_of(Recognizer.train(photos, embedder=network).extractor.fingerprints[network])
    record = json.loads(path.read_bytes()) | {"probability": model.to_json()}
    path.write_text(json.dumps(record) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--write", action="store_true", help="update the docs and the files")
    given, tables = parser.parse_args(), defaultdict[str, list[Row]](list)
    logging.disable(logging.WARNING)
    every, crowd = [*shows(given.data), seasons(given.data)], given.data / "crowd"
    pooled: list[dict[str, Pairs]] = []
    for network in NETWORKS:
        sets = [LabelledFootage.of_show(show, network) for show in every]
        sets.append(LabelledFootage.of_crowd(crowd, network))
        crops = list(LabelledFootage.of_crops(given.data, embedder=network))
        pooled += (pairs := [*map(training_pairs, sets), pairs_of_crops(*crops)])
        if given.write:
            ship(network, every[0].enrolment, fit(pairs))
        bands = Counter[tuple[int, bool]]()
        for at, (show, footage) in enumerate(zip([*every, None], sets, strict=True)):
            title: Row = {"Footage": f"{footage.title}, `{network}`"}
            weights = fit(pairs[:at] + pairs[at + 1 :])
            with patch.object(Calibration, "weights", weights), TemporaryDirectory() as scratch:
                archive = Archive.create(Path(scratch, "test.pmla"), embedder=network)
                if show:
                    tables["archive-naming"].append(title | in_a_show(show, archive, bands))
                    tables["look-alikes"].append(title | under_stress(footage))
                else:
                    tables["crowd"].append(title | in_the_crowd(crowd, archive))
        tables["confidence"] += ({"Network": f"`{network}`"} | row for row in by_confidence(bands))
        with patch.object(Calibration, "weights", fit(pairs)):
            tables["tiny-crops"] += ({"Network": f"`{network}`"} | in_crops(own) for own in crops)
    if given.write:
        ANY_NETWORK_FILE.write_text(
            json.dumps(cautious(fit(pooled), _CAUTION, _CAUTION).to_json()) + "\n"
        )
        # FaceNet is too slow for the larger sets, so the two smaller ones count twice.
        pairs = [training_pairs(LabelledFootage.of_show(show, "facenet")) for show in every[:2]] * 2
        model = cautious(fit(pairs, has_crowd=False), _FACENET_CAUTION)
        # No weights both name its poor footage and spare clear strangers, as its threshold does.
        ship("facenet", every[0].enrolment, replace(model, enrolled=None))
    for table, rows in tables.items():
        publish(table, rows, given.write)


if __name__ == "__main__":
    main()

"""Regenerate the tables on photos and on `--together` in docs/accuracy.md.

PML_FACE_MODELS must name the networks' folder.
"""

import argparse
import logging
import shutil
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from archive_footage import Indexed
from shows import LISTED_FPS, Show, shows
from tables import percent, publish

from pml_face import Archive
from pml_face.faces import boxes
from pml_face.media.orientation import Box
from pml_face.media.pictures import read_header
from pml_face.media.xmp import merge, packet
from pml_face.media.xmp.regions import Region

Row = dict[str, object]
EMBEDDERS = ("sface", "edgeface")


def naming(data: Path, scratch: Path, embedder: str) -> Row:
    """Each person's first set is enrolled, and the rest are indexed."""
    sets = {person.name: sorted(person.iterdir()) for person in (data / "lfw_sets").iterdir()}
    archive = Archive.create(scratch / f"lfw-{embedder}.pmla", embedder=embedder)
    archive.enroll_all({person: sorted(own[0].iterdir()) for person, own in sets.items()})
    archive.index([folder for own in sets.values() for folder in own[1:]])
    answers = []
    for photo in archive.videos():
        rows = archive.boxes(photo.id, 0, 1)
        off = {track: np.abs(boxes.centres(own[0, 2:]) - 0.5).max() for track, own in rows.items()}
        central = [each for each in archive.tracks(photo.id) if off[each.track] < 0.15]
        answers.append((central[0].person if central else None, Path(photo.path).parts[-3]))
    wrong = np.mean([name not in (None, truth) for name, truth in answers])
    return {
        "Embedder": f"`{embedder}`",
        "Photos": len(answers),
        "Named rightly (%)": percent(np.mean([name == truth for name, truth in answers]).item()),
        "Named wrongly (%)": f"{100 * wrong:.2f}",
    }


def through_xmp(show: Show, scratch: Path, embedder: str) -> Row:
    """The photos get a sidecar that names the face which `enroll` takes."""
    place = scratch / f"{show.title}-{embedder}"
    photos = shutil.copytree(show.folder / "enrol", place / "photos")
    enrolled, tagged = (Archive.create(place / f"{n}.pmla", embedder=embedder) for n in "ab")
    enrolled.enroll_all(show.photos)
    enrolled.index(show.footage)
    tagged.index(photos)
    for photo in tagged.videos():
        person, path = Path(photo.path).parent.name, Path(photo.path)
        if found := [own[0, 2:] for own in tagged.boxes(photo.id, 0, 1).values()]:
            left, top, right, bottom = max(found, key=lambda box: boxes.sizes(box).prod()).tolist()
            write_sidecar(path, person, (left, top, right, bottom))
    tagged.index([photos, show.footage])
    row: Row = {"Show": f"{show.title}, `{embedder}`"}
    for title, archive in [("Photos enrolled", enrolled), ("Photos tagged in XMP", tagged)]:
        indexed = Indexed(archive, show)
        right, wrong = indexed.shares(indexed.names(), show.people)
        row |= {
            f"{title}: named rightly (%)": percent(right),
            f"{title}: named wrongly (%)": percent(wrong),
        }
    return row


def write_sidecar(photo: Path, name: str, box: Box) -> None:
    whole = packet.parse(b"")
    merge.into_photo(
        whole, [merge.FaceLabel(Region(name, box))], read_header(photo), merge.EditScope()
    )
    Path(f"{photo}.xmp").write_bytes(packet.serialised(whole))


def together(show: Show, scratch: Path, embedder: str) -> Iterator[Row]:
    """First the people are enrolled, and then each of their tracks is labelled."""
    archive = Archive.create(scratch / f"together-{show.title}-{embedder}.pmla", embedder=embedder)
    archive.enroll_all(show.photos)
    archive.index(show.footage)
    title: Row = {"Show": f"{show.title}, `{embedder}`"}
    yield title | {"Names from": "Photos"} | pairs_in(archive, show)
    who = {track: own.most_common(1)[0][0] for track, own in show.who_in(archive).items()}
    for person in show.people:
        archive.label(person, [track for track in who if who[track] == person])
    yield title | {"Names from": "Labels"} | pairs_in(archive, show)


def pairs_in(archive: Archive, show: Show) -> Row:
    """Each listed moment that falls in a row of the answer counts once."""
    seen = defaultdict(set)
    for face in show.listed:
        seen[face.video, face.time].add(face.person)
    precisions, lenient, recalls = [], [], []
    for pair in combinations(show.people, 2):
        if len(truly := {at for at, own in seen.items() if own >= set(pair)}) >= 10 * LISTED_FPS:
            spans = defaultdict[Path, list[tuple[float, float]]](list)
            for timeline in archive.timelines(person=pair, together=True):
                spans[Path(timeline.video)] += [(i.start, i.end) for i in timeline.intervals]
            said = {(v, t) for v, t in seen if any(a - 1e-2 <= t < b - 1e-2 for a, b in spans[v])}
            near = [
                all(
                    any(f.person == p and abs(f.time - t) <= 1 for f in show.by_video[v])
                    for p in pair
                )
                for v, t in said
            ]
            if said:
                precisions.append(len(said & truly) / len(said))
                lenient.append(sum(near) / len(said))
            recalls.append(len(said & truly) / len(truly))
    return {
        "Pairs found": f"{len(precisions)} of {len(recalls)}",
        "Precision, worst pair (%)": percent(min(precisions)),
        "Precision within a second, worst pair (%)": percent(min(lenient)),
        "Recall, mean (%)": percent(float(np.mean(recalls))),
    }


def main() -> None:
    tables = ["photo-naming", "xmp-naming", "together"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        data, scratch = given.data.resolve(), Path(folder)
        pairs = [(show, scratch, embedder) for show in shows(data) for embedder in EMBEDDERS]
        rows = {
            "photo-naming": (naming(data, scratch, embedder) for embedder in EMBEDDERS),
            "xmp-naming": (through_xmp(*each) for each in pairs),
            "together": (row for each in pairs for row in together(*each)),
        }
        for name in given.only:
            publish(name, list(rows[name]), given.write)


if __name__ == "__main__":
    main()

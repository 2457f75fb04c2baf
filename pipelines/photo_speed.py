"""Regenerate the table on photos in docs/speed.md: `index` beside InsightFace.

PML_FACE_MODELS must name the networks' folder. Run it on an idle Linux machine.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import PIL.Image
from footage import PML_FACE, peer_command
from stopwatch import run
from tables import publish

from pml_face import Archive, Clip
from pml_face.faces import boxes
from pml_face.media import read_frames

SIZE, LARGE = (4000, 3000), 60
#: The side of a pasted photo of LFW, whose face is half as high.
PASTED = (70, 160)


class Library:
    """A folder of photos that are made from LFW's, and the centres of the pasted faces."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder, self.pasted = data, folder, dict[str, list[np.ndarray]]()
        self._faces, self._random = sorted(data.glob("lfw_sets/*/*/*")), np.random.default_rng(0)
        folder.mkdir()

    def portraits(self, count: int, size: tuple[int, int] | None = None) -> None:
        """Add LFW's photos, each with a changed corner so that none is a copy of another."""
        for number, path in enumerate(islice(cycle(self._faces), count)):
            picture = PIL.Image.open(path).convert("RGB")
            picture.paste((number % 250, number // 250 * 6, 0), (0, 0, 16, 16))
            self._save(picture.resize(size) if size else picture, number)

    def scenes(self, repeats: int) -> None:
        """Add photos of a room, `repeats` times each way, with noise and three small faces."""
        frames = islice(read_frames(Clip(self.data / "intel/backs.mp4"), fps=1), LARGE)
        for number, frame in enumerate(frames):
            tiled = PIL.Image.fromarray(np.tile(frame.image, (repeats, repeats, 1))).resize(SIZE)
            for third in range(3):
                side = int(self._random.integers(*PASTED))
                corner = self._random.integers((1100, 2800)) + np.array([1300 * third, 0])
                face = PIL.Image.open(self._faces[self._random.integers(len(self._faces))])
                tiled.paste(face.resize((side, side)), tuple(corner))
                self.pasted.setdefault(f"{number}.jpg", []).append((corner + side / 2) / SIZE)
            noise = self._random.normal(0, 3, (*SIZE[::-1], 1)).astype(np.float32)
            self._save(
                PIL.Image.fromarray((np.asarray(tiled) + noise).clip(0, 255).astype(np.uint8)),
                number,
            )

    def share_found(self, found: list[tuple[str, np.ndarray]]) -> str:
        """Return the percentage of the pasted faces at which a photo has a box."""
        hits = [
            any(
                Path(p).name == name and np.abs(boxes.centres(b) - at).max() < 0.01
                for p, b in found
            )
            for name, centres in self.pasted.items()
            for at in centres
        ]
        return f"{100 * np.mean(hits):.0f}" if hits else ""

    def _save(self, picture: PIL.Image.Image, number: int) -> None:
        picture.save(self.folder / f"{number}.jpg", quality=92)


LIBRARIES: dict[str, Callable[[Library], None]] = {
    "1,000 of LFW": lambda library: library.portraits(1000),
    "10,000 of LFW": lambda library: library.portraits(10_000),
    f"{LARGE} portraits of 12 megapixels": lambda library: library.portraits(LARGE, SIZE),
    f"{LARGE} soft scenes of 12 megapixels": lambda library: library.scenes(1),
    f"{LARGE} scenes of 12 megapixels, sharp all over": lambda library: library.scenes(5),
}


def speed(data: Path, scratch: Path, peer: Path | None) -> Iterator[dict[str, object]]:
    command = peer and peer_command(peer, scratch)
    for number, (title, fill) in enumerate(LIBRARIES.items()):
        fill(library := Library(data, scratch / str(number)))
        photos, path = sorted(library.folder.iterdir()), scratch / f"{number}.pmla"
        ours = run([*PML_FACE, "index", path, library.folder, "--embedder", "edgeface"])
        theirs = run([*command, *photos]) if command and len(photos) <= 1000 else None
        archive = Archive(path)
        our_faces = [
            (photo.path, rows[0, 2:])
            for photo in (archive.videos() if library.pasted else ())
            for rows in archive.boxes(photo.id, 0, 1).values()
        ]
        printed = map(json.loads, theirs.output.strip().splitlines()) if theirs else ()
        their_faces = [(face["video"], np.array(face["box"])) for face in printed]
        yield {
            "Photos": title,
            "Photos a second": f"{len(photos) / ours.seconds:.1f}",
            "Times as fast as InsightFace": f"{theirs.seconds / ours.seconds:.1f}"
            if theirs
            else "",
            "Small faces found (%)": library.share_found(our_faces),
            "By InsightFace (%)": library.share_found(their_faces) if theirs else "",
            "Peak memory": f"{ours.peak_megabytes:.0f} MB",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--peer", type=Path, help="a Python that has InsightFace 2.1")
    parser.add_argument("--write", action="store_true", help="update the docs")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        publish("photo-speed", list(speed(given.data, Path(folder), given.peer)), given.write)


if __name__ == "__main__":
    main()

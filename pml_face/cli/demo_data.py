"""A small data set of videos, made from the shipped ORL photos."""

from dataclasses import dataclass
from pathlib import Path

from pml_face import progress
from pml_face.cli.demo_videos import Role, film, write_video
from pml_face.errors import DataError
from pml_face.files.outputs import Ledger, OutputKind
from pml_face.media.files import visible

NOTICE = (
    "The demo's clips are made from stills, so its figures say nothing about real video. "
    "The photos are from the ORL Database of Faces, by AT&T Laboratories Cambridge."
)
_PEOPLE = ("s06", "s11", "s18", "s22", "s27", "s34")
_STRANGER = "s35"
_CLIPS = ((0, 4, 7), (1, 3), (2, 5, 6))
_UNSEEN = (8, 9)
_VIDEO = OutputKind("a video of the demo")
_MARKER = "ABOUT-THIS-DEMO.txt"


@dataclass(frozen=True)
class Demo:
    """The demo's files: a data set, a probe clip from unseen photos, and a multi-person scene."""

    people: Path
    probe: Path
    probe_person: str
    scene: Path


def make_demo(folder: Path, force: bool = False) -> Demo:
    """Write the demo's videos into a folder, and return their paths."""
    if not force and folder.exists() and not (folder / _MARKER).exists() and visible(folder):
        raise DataError(f"{folder} already holds other files; choose another folder with --out")
    demo = Demo(folder / "people", folder / "new.mp4", _PEOPLE[0], folder / "meeting.mp4")
    ledger = Ledger(folder)
    for video in [demo.probe, demo.scene, *demo.people.glob("s[0-9][0-9]/clip[123].mp4")]:
        ledger.check(video, _VIDEO, force)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text(NOTICE + "\n", encoding="utf-8")

    def make(path: Path, roles: list[Role]) -> None:
        with ledger.writing(path, _VIDEO, force) as scratch:
            write_video(scratch, film(roles))

    for person in progress.steps(_PEOPLE, "Making videos"):
        for number, photos in enumerate(_CLIPS, start=1):
            path = demo.people / person / f"clip{number}.mp4"
            make(path, [Role(person, photos, 0, len(photos) * 0.6)])
    make(demo.probe, [Role(demo.probe_person, _UNSEEN, 0, 2)])
    scene = [
        Role(_PEOPLE[0], _UNSEEN, 0, 5, seat=0),
        Role(_PEOPLE[1], _UNSEEN, 2, 11, seat=1),
        Role(_PEOPLE[3], _UNSEEN, 4, 8, seat=2),
        Role(_STRANGER, _UNSEEN[:1], 6, 10, seat=0),
        Role(_PEOPLE[0], _UNSEEN, 10, 14, seat=2),
    ]
    make(demo.scene, scene)
    return demo

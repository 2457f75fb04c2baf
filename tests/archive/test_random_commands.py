"""Commands in a random order, killed at random, against a plain record of what was acknowledged."""

import os
import random
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest

from pml_face import Archive
from pml_face.errors import OutputError
from tests.support.archives import all_tracks, is_whole, killed_at, statements_of
from tests.support.photos import photo, read_as_digikam, xmp
from tests.support.videos import ANN, BOB, CAT, remux

NAMES = ["Ann", "Bob", "Cat"]
#: What the user has typed in a photo manager, by the person in the photo.
TYPED = {ANN: "Annabel", BOB: "Robert", CAT: "Catherine"}
pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="forks"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def place(track):
    return Path(track.video).stem, track.start


def labels_in(archive):
    return {place(each): each.person for each in all_tracks(archive) if each.confirmed}


class Commands:
    """Each gives a job, and the labels that there must be once it is done."""

    def __init__(self, archive, footage, dice):
        self.archive, self.footage, self.dice = archive, footage, dice
        self.labels, self.backed_up = {}, None
        self.backup_path = footage.with_name("backup.pmla")

    def label(self):
        track, name = self.dice.choice(all_tracks(self.archive)), self.dice.choice(NAMES)
        return partial(self.archive.label, name, track.track), self.labels | {place(track): name}

    def rename(self):
        old, new = self.dice.choice(self.archive.names()), self.dice.choice(NAMES)
        renamed = {at: new if name == old else name for at, name in self.labels.items()}
        return partial(self.archive.rename, old, new), renamed

    def forget_a_slip(self):
        self.archive.label("Oops", [t.track for t in self.dice.sample(all_tracks(self.archive), 4)])
        return partial(self.archive.forget, "Oops", tracks=False), self.labels

    def erase(self):
        track = self.dice.choice(all_tracks(self.archive))
        rest = {at: name for at, name in self.labels.items() if at != place(track)}
        return partial(self.archive.erase, track.track), rest

    def retag(self):
        video = self.dice.choice(sorted(self.footage.glob("*.mp4")))
        remux(video, self.footage.with_name("new.mp4")).replace(video)
        return partial(self.archive.index, self.footage), self.labels

    def remove(self):
        return partial(
            self.archive.remove, self.dice.choice(self.archive.videos()).path
        ), self.labels

    def correct_a_typed_name(self):
        tracks = [each for each in all_tracks(self.archive) if each.is_photo] or all_tracks(
            self.archive
        )
        track, name = self.dice.choice(tracks), self.dice.choice(NAMES)
        return partial(self.archive.label, name, track.track), self.labels | {place(track): name}

    def export_sidecars(self):
        guesses = self.dice.random() < 0.5
        return partial(self.archive.write_sidecars, self.footage, with_guesses=guesses), self.labels

    def prune_while_unplugged(self):
        (self.footage / "disk").rename(self.footage.with_name("unplugged"))
        (self.footage / "disk").mkdir()
        return partial(self.archive.index, self.footage, prune=True), self.labels

    def plug_in(self):
        if (away := self.footage.with_name("unplugged")).exists():
            away.replace(self.footage / "disk")

    def back_up_another(self):
        """As a nightly job would, after the archive was lost and made anew."""
        if not self.backup_path.exists():
            return self.backup()
        other = Archive.create(self.footage.with_name("other.pmla"), embedder="hog")
        with pytest.raises(OutputError):
            other.backup(self.backup_path)
        return self.restore()

    def backup(self):
        return partial(self.archive.backup, self.backup_path), self.labels

    def restore(self):
        if not self.backup_path.exists():
            return self.backup()
        saved = Archive(shutil.copy(self.backup_path, self.footage.with_name("look.pmla")))
        return partial(Archive.restore, self.backup_path, self.archive.path), labels_in(saved)


@pytest.mark.parametrize("seed", range(3))
def test_no_acknowledged_label_is_ever_lost(archive, footage, tmp_path, seed):
    dice = random.Random(seed)
    commands, killed = Commands(archive, footage, dice), set()
    for person, name in TYPED.items():
        sidecar = Path(f"{photo(footage / f'disk/{person}.jpg', person)}.xmp")
        sidecar.write_bytes(xmp((name, (0.26, 0.33, 0.74, 0.9)), schemas=["mwg", "microsoft"]))
    assert archive.index(footage).labels == len(TYPED)
    for name in NAMES:  # which also loads all that a forked job would otherwise import
        archive.label(name, dice.choice(all_tracks(archive)).track)
    commands.labels = labels_in(archive)
    kinds = ["label", "correct_a_typed_name", "export_sidecars"] * 2
    kinds += ["rename", "forget_a_slip", "erase", "retag", "remove", "prune_while_unplugged"]
    kinds += ["backup", "restore", "back_up_another"]
    plan = [(kind, dies) for kind in kinds for dies in (True, False, dice.random() < 0.5)]
    for kind, dies in dice.sample(plan, len(plan)):
        job, wanted = getattr(commands, kind)()
        moment = int(dice.random() * statements_of(job, tmp_path)) if dies else sys.maxsize
        if is_killed := killed_at(moment, job):
            killed.add(kind)
        if not is_killed and kind != "remove":
            assert labels_in(Archive(shutil.copy(archive.path, tmp_path / "copy.pmla"))) == wanted
        if "Oops" in Archive(archive.path).names():
            archive.forget("Oops", tracks=False)
        commands.plug_in()
        allowed = [wanted, commands.labels] if is_killed else [wanted]
        if kind in ("restore", "back_up_another"):  # sidecars then bring back later labels
            assert (restored := labels_in(archive)) in allowed
            archive.index(footage)
            assert restored.keys() <= labels_in(archive).keys()
        else:
            archive.index(footage)
            assert labels_in(archive) in allowed, kind
        assert is_whole(archive.path)
        commands.labels = labels_in(archive)
    assert killed == set(kinds)
    while archive.info().undo:
        archive.undo()
    assert not archive.write_sidecars(footage).failures
    assert {p: read_as_digikam(footage / f"disk/{p}.jpg.xmp") for p in TYPED} == {
        person: {name} for person, name in TYPED.items()
    }

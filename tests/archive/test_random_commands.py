"""Commands in a random order, killed at random, against a plain record of what was acknowledged."""

import os
import random
import shutil
from functools import partial
from pathlib import Path

import pytest

from pml_face import Archive
from tests.support.archives import all_tracks, is_whole, killed_at
from tests.support.videos import remux

NAMES = ["Ann", "Bob", "Cat"]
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
        video = self.dice.choice(sorted(self.footage.iterdir()))
        remux(video, self.footage.with_name("new.mp4")).replace(video)
        return partial(self.archive.index, self.footage), self.labels

    def remove(self):
        return partial(
            self.archive.remove, self.dice.choice(self.archive.videos()).path
        ), self.labels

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
    commands, kills = Commands(archive, footage, dice), 0
    for name in NAMES:  # which also loads all that a forked job would otherwise import
        archive.label(name, dice.choice(all_tracks(archive)).track)
    commands.labels = labels_in(archive)
    kinds = ["label"] * 4 + [
        "rename",
        "forget_a_slip",
        "erase",
        "retag",
        "remove",
        "backup",
        "restore",
    ]
    for kind in dice.sample(kinds * 3, len(kinds) * 3):
        job, wanted = getattr(commands, kind)()
        is_killed = killed_at(dice.randrange(dice.choice([60, 400, 2000])), job)
        kills += is_killed
        if not is_killed and kind != "remove":
            assert labels_in(Archive(shutil.copy(archive.path, tmp_path / "copy.pmla"))) == wanted
        if "Oops" in Archive(archive.path).names():
            archive.forget("Oops", tracks=False)
        archive.index(footage)
        assert labels_in(archive) in ([wanted, commands.labels] if is_killed else [wanted]), kind
        assert is_whole(archive.path)
        commands.labels = labels_in(archive)
    assert 5 < kills < 28

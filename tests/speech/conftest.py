"""A video with sound and subtitles, whose speakers are known without any network."""

import numpy as np
import pytest

from pml_face import Archive
from pml_face.cli.demo_videos import Role, film
from pml_face.speech import active_speaker, sound
from pml_face.speech.lr_asd import FPS, LrAsd
from tests.speech.script import SUBRIP
from tests.support.videos import ANN, BOB, encode


@pytest.fixture
def scripted(monkeypatch):
    """A voice is heard throughout. The left face speaks for 4 s, and then the right one for 2."""

    def looks(watcher, sound, voices, network):
        for face, rows in watcher._faces.items():
            times = np.arange(8 * FPS) / FPS
            speaks = times < 4 if rows[0, 2] < 0.5 else (times >= 4) & (times < 6)
            yield active_speaker.SpeakingScores(face, 0, np.where(speaks, 2.0, -2.0))

    monkeypatch.setattr(active_speaker.ActiveSpeakerScorer, "looks", looks)
    monkeypatch.setattr(LrAsd, "published", lambda device: None)
    monkeypatch.setattr(sound.Sound, "voices", lambda own: [(own.start, own.end)])


@pytest.fixture
def footage(tmp_path):
    (folder := tmp_path / "footage").mkdir()
    roles = [Role(ANN, (8,), 0, 8), Role(BOB, (8,), 0, 8, seat=1)]
    encode(folder / "talk.mp4", list(film(roles)), sound="aac")
    (folder / "talk.srt").write_text(SUBRIP, "utf-8")
    return folder


@pytest.fixture
def archive(scripted, footage, tmp_path):
    made = Archive.create(tmp_path / "talk.pmla", embedder="hog", jobs=1)
    assert made.index(footage, speech=True).lines == 4
    return made

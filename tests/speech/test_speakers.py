"""Where the sound is parted, and whose a line is."""

import numpy as np
import pytest
from faster_whisper.transcribe import Word
from numpy.testing import assert_array_equal

from pml_face.speech.active_speaker import SpeakingScores
from pml_face.speech.lr_asd import FPS
from pml_face.speech.mfcc import RATE
from pml_face.speech.sound import start_of, stretches
from pml_face.speech.speakers import Utterance, speaker_of
from pml_face.speech.whisper import _rejoined, _sentences
from pml_face.timeline.lines import minutes_in


def look(face, start, end, score):
    return SpeakingScores(face, start, np.full(round(FPS * (end - start)), float(score)))


@pytest.mark.parametrize(
    ("looks", "speaker"),
    [
        ([look(1, 0, 4, -2), look(2, 0, 4, 2)], 2),
        ([look(1, 0, 1.5, 2), look(2, 1.5, 3, -2), look(1, 3, 4, 2)], 1),
        ([look(1, 0, 2, 2), look(2, 2, 4, -2)], 1),
        ([look(1, 0, 4, -2)], None),
        ([look(1, 0, 1, 2), look(1, 1, 4, -2)], None),
        ([look(1, 0, 0.4, 3)], None),
        ([look(1, 0, 4, 2), look(2, 0, 4, 1.9)], None),
        ([look(1, 4, 8, 2)], None),
        ([], None),
    ],
    ids=["two", "cutaway", "cut", "voice-over", "nod", "glimpse", "tie", "later", "no face"],
)
def test_a_line_is_its_speakers_or_nobodys(looks, speaker):
    assert speaker_of(Utterance(0, 4, "words"), [(0, 8)], looks) == speaker


def test_a_subtitle_with_no_voice_is_nobodys():
    assert speaker_of(Utterance(0, 4, "words"), [(5, 8)], [look(1, 0, 8, 2)]) is None


def test_words_become_sentences_and_a_first_one_stays_with_its_own():
    timed = [
        (" Ask", 0),
        (" Dr.", 0.2),
        (" No.", 0.4),
        (" This", 0.6),
        (" is", 50),
        (" it", 50.2),
        (" so", 52),
    ]
    found = _sentences(Word(start, start + 0.2, word, 1) for word, start in timed)
    lines = [(own[0].start, "".join(each.word for each in own)) for own in found]
    assert lines == [(0, " Ask Dr. No."), (49.8, " This is it"), (52, " so")]


def test_phrases_without_full_stops_stay_apart_unless_they_go_on():
    phrases = [[Word(0, 1, word, 1)] for word in (" Who", " is", " Me", "我")]
    assert [len(words) for words in _rejoined(phrases)] == [2, 1, 1]


class Tape:
    def __init__(self, samples, start):
        self.left = samples[start * RATE :]

    def take(self, count):
        taken, self.left = self.left[:count], self.left[count:]
        return taken[None]


def test_minutes_part_in_pauses_and_fit_together_whoever_reads_them():
    samples = np.random.default_rng(0).normal(size=185 * RATE).astype("f4")
    for pause in (57, 123):
        samples[pause * RATE : (pause + 1) * RATE] = 0
    count = minutes_in(185)
    together = list(stretches(Tape(samples, 0), range(count), 185))
    assert [int(each.start) for each in together] == [0, 57, 123]
    assert_array_equal(np.concatenate([each.samples for each in together]), samples)
    for minute, wanted in enumerate(together):
        (alone,) = stretches(Tape(samples, start_of(minute)), range(minute, minute + 1), 185)
        assert alone.start == pytest.approx(wanted.start)
        assert_array_equal(alone.samples, wanted.samples)

"""Every voice reaches the transcript, on whichever track and in whichever phase it is."""

import shutil

import av
import numpy as np
import pytest

from pml_face import Archive
from pml_face.media.audio_reader import AudioReader, sound_tracks
from pml_face.speech.mfcc import RATE
from pml_face.speech.sound import Sound, stretches
from pml_face.speech.speakers import Utterance
from pml_face.speech.transcriber import Transcriber
from tests.support.videos import blank, encode

TONE = np.sin(np.arange(2 * RATE, dtype="f4") / 9) / 4
EARLY, LATE = (TONE * ((np.arange(2 * RATE) < RATE) == half) for half in (True, False))


def with_tracks(path, *tracks):
    """Each track is its two channels, and its tags."""
    with av.open(encode(path.with_name("mute.mp4"), blank(2))) as old, av.open(path, "w") as new:
        pictures = new.add_stream_from_template(old.streams.video[0])
        streams = [new.add_stream("pcm_f32le", RATE, layout="stereo") for _ in tracks]
        for stream, (*_, tags) in zip(streams, tracks, strict=True):
            stream.metadata.update(tags)
        for stream, (left, right, _) in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.array([left, right]), "fltp", "stereo")
            frame.sample_rate, frame.pts = RATE, 0
            new.mux([*stream.encode(frame), *stream.encode(None)])
        for packet in (each for each in old.demux(video=0) if each.size):
            packet.stream = pictures
            new.mux(packet)
    return path


@pytest.fixture(autouse=True)
def any_sound_is_a_voice(monkeypatch):
    def voices(sound):
        return [(at, at + 1) for at in (0, 1) if sound.between(at + 0.1, at + 0.9).std() > 0.01]

    monkeypatch.setattr(Sound, "voices", voices)


def levels(path, only=None):
    """Of the first and the second second, against the tone's."""
    with AudioReader(path, 0, RATE, only) as listener:
        (sound,) = stretches(listener, range(1), 2)
    return [round(float(sound.between(at + 0.1, at + 0.9).std() / TONE.std()), 1) for at in (0, 1)]


def test_channels_of_opposite_phase_do_not_cancel(tmp_path):
    assert levels(with_tracks(tmp_path / "a.mkv", (TONE, -TONE, {}))) == [1.4, 1.4]


def test_tracks_that_take_turns_are_mixed_and_a_dub_is_not(tmp_path):
    video = with_tracks(tmp_path / "a.mkv", (EARLY, EARLY, {}), (LATE, LATE, {}), (TONE, TONE, {}))
    assert (levels(video), levels(video, only=2)) == ([1.4, 1.4], [0, 1.4])


def test_another_language_and_a_commentary_are_left_out(tmp_path):
    tags = [{"language": "eng"}, {"language": "ger"}, {"title": "Commentary"}, {}]
    with av.open(with_tracks(tmp_path / "a.mkv", *[(TONE, TONE, e) for e in tags])) as container:
        assert [each.index for each in sound_tracks(container)] == [1, 4]
    with av.open(with_tracks(tmp_path / "b.mkv", *[(TONE, TONE, e) for e in [{}, *tags]])) as other:
        assert [each.index for each in sound_tracks(other)] == [1, 2, 5]


def test_a_track_that_cannot_be_decoded_is_passed_over(data):
    with AudioReader(data / "recordings/spatial_sound/IMG_0001.MOV", 0, RATE) as listener:
        assert listener.take_stereo(2 * RATE).std() > 0.01


def test_a_chosen_track_is_remembered_and_a_missing_one_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(
        Transcriber, "hear", lambda _, passage: [Utterance(0, 1, str(passage.audio_stream))]
    )
    video = with_tracks(tmp_path / "a.mkv", (EARLY, EARLY, {}), (LATE, LATE, {}))
    archive = Archive.create(tmp_path / "a.pmla", embedder="hog")
    heard = [archive.index(video, speech=True, audio_stream=n).heard for n in (None, 2, None)]
    assert (heard, archive.transcript()[0].text) == ([1, 1, 0], "2")
    outcome = cli("index", archive.path, "--speech", "--audio-stream", 0)
    assert outcome.fails(1, "no audio stream 0", "1, 2")


def test_a_video_that_was_never_transcribed_is_not_called_silent(archive, cli, footage, demo):
    archive.index(shutil.copy(demo.people / "s06/clip1.mp4", footage))
    archive.label("Ann", [archive.transcript()[0].track, archive.tracks("v2")[0].track])
    assert [each.speaking_seconds for each in archive.screen_time()] == [None, 3.4]
    assert "not transcribed" in cli("people", archive.path, "--by", "video").out
    for command in (["transcript", "--says", "zeppelin"], ["export", "--speaking"]):
        assert "Left out 1 of 2 videos" in cli(command[0], archive.path, *command[1:]).err
    archive.index(footage, speech=True)
    assert [each.speaking_seconds for each in archive.screen_time()] == [0, 3.4]
    assert cli("transcript", archive.path, "--says", "zeppelin").err == ""

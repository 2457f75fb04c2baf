"""The published networks, on the drama."""

import shutil

import numpy as np
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose
from shows import shows
from speech import label_as_listed, rows_of, speakers, word_error_rate

from pml_face import Archive
from pml_face.errors import WeightsError
from pml_face.networks.hub import WHISPER
from pml_face.speech.lr_asd import LrAsd
from pml_face.speech.mfcc import RATE, mfcc
from pml_face.speech.sound import Sound


@pytest.fixture(autouse=True)
def published(models, monkeypatch):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))


@pytest.fixture
def tiny():
    try:
        return WHISPER.locate("openai/whisper-tiny")
    except WeightsError:
        pytest.skip("needs openai/whisper-tiny in Hugging Face's cache")


def test_the_cepstra_and_the_scores_are_those_of_the_makers_code(data):
    reference = np.load(data / "drama/speaking_reference.npz")
    cepstra = mfcc(reference["samples"] / 2**15)
    assert_allclose(cepstra, reference["mfcc"], atol=1e-3)
    scores = LrAsd.published("cpu").scores(reference["faces"], cepstra)
    assert_allclose(scores, reference["scores"], atol=1e-3)


def test_silence_noise_and_music_have_no_voice():
    time = np.arange(20 * RATE) / RATE
    notes = 220 * 2 ** (np.random.default_rng(0).choice([0, 2, 4, 7, 9, 12], 50) / 12)
    pitch, decay = notes[(2.5 * time).astype(int)], np.exp(-6 * (time % 0.4))
    music = decay * sum(np.sin(2 * np.pi * n * pitch * time) / (4 * n) for n in range(1, 7))
    for samples in (0 * time, np.random.default_rng(1).normal(0, 0.1, len(time)), music):
        assert Sound(0, samples.astype("f4")).voices() == []


def test_the_dramas_lines_get_their_words_and_speakers_here_and_on_a_cluster(data, tiny, tmp_path):
    show = shows(data)[1]
    rows = [row for row in rows_of(show) if row.speaker in show.people][::7]
    archive = Archive.create(tmp_path / "a.pmla")
    archive.index([row.video for row in rows])
    label_as_listed(show, archive)
    copy = shutil.copy(archive.path, tmp_path / "b.pmla")
    assert not archive.index([], speech=True, whisper=tiny).failures
    found = speakers(show, archive, rows)["`--speech`"]
    assert found["Right speaker (%)"] >= 0.8
    assert found["Wrong speaker (%)"] == 0
    assert found["Listeners' time marked as speech (%)"] <= 0.08
    assert word_error_rate(archive, rows) <= 0.3
    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        spread = Archive(copy, scheduler=cluster.scheduler_address)
        assert spread.index(rows[0].video, speech=True, whisper=tiny).heard == 1
    assert spread.transcript() == archive.transcript(video=rows[0].video.name)


def test_each_utterance_is_written_in_its_own_language(data, tiny, tmp_path):
    archive = Archive.create(tmp_path / "a.pmla", embedder="hog")
    archive.index(data / "recordings/two_languages", speech=True, whisper=tiny)
    found = [len(archive.transcript(says=word)) for word in ("welcome", "Mutter", "mother")]
    assert found == [1, 1, 0]

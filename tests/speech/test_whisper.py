"""What becomes of Whisper's output. A stand-in gives that, so no weights are needed."""

from types import SimpleNamespace

import numpy as np
import pytest
from faster_whisper.transcribe import Word

from pml_face.errors import ResourceError
from pml_face.networks.device import Device
from pml_face.speech import whisper
from pml_face.speech.languages import whisper_code
from pml_face.speech.mfcc import RATE
from pml_face.speech.sound import Sound

TAMIL = "வணக்கம் நண்பர்களே இன்று நாம் கடற்கரைக்கு செல்கிறோம் நாளை மலைக்கு செல்கிறோம் பிறகு வீட்டுக்கு வருகிறோம்"
NO_CUBLAS = "Library libcublas.so.12 is not found or cannot be loaded"


@pytest.fixture
def heard(tmp_path, monkeypatch):
    """Transcribes 20 s, in which `decode(seconds, device)` gives the words and their lengths."""
    for name in ("config.json", "tokenizer.json", "model.bin"):
        (tmp_path / name).touch()
    monkeypatch.setattr(
        Sound, "voices", lambda s: [(t, t + 0.8) for t in np.arange(s.start, s.end - 0.5)]
    )

    def run(decode, device="cpu"):
        def load(path, kind, *_, **__):
            def transcribe(samples, *_, **__):
                said, words, now = decode(len(samples) / RATE, kind), [], 0.0
                for text, length in said:
                    words.append(Word(now, now := now + length, f" {text}", 1.0))
                return [SimpleNamespace(seek=0, words=words)], None

            return SimpleNamespace(transcribe=transcribe)

        monkeypatch.setattr(whisper, "WhisperModel", load)
        model = whisper.Whisper(str(tmp_path), Device(device), 1)
        return " ".join(e.text for e in model.lines(Sound(0, np.zeros(20 * RATE, "f4")), "en"))

    return run


def test_text_that_compresses_well_by_its_script_is_kept(heard):
    assert heard(lambda *_: [(word, 0.5) for word in TAMIL.split()]) == TAMIL


def test_words_that_are_really_said_over_and_over_are_kept(heard):
    text = heard(lambda seconds, _: [("Present.", 0.25)] * round(4 * seconds))
    assert len(text.split()) == pytest.approx(80, abs=2)


def test_a_window_in_which_the_decoder_loops_is_decoded_again(heard):
    def decode(seconds, _):
        return [("Hello.", 1)] + [("again", 0)] * 200 * (seconds > 15)

    assert heard(decode) == "Hello. Hello."
    assert heard(lambda *_: [("So", 1)] + [("So", 0)] * 200).split() == ["So"] * 4


def test_a_gpu_that_ctranslate2_cannot_use_gives_way_to_the_cpu(heard, caplog):
    def decode(_, device):
        if device == "cuda":
            raise RuntimeError(NO_CUBLAS)
        return [("Hello.", 1)]

    assert (heard(decode, "cuda"), "libcublas" in caplog.text) == ("Hello.", True)
    with pytest.raises(ResourceError, match="libcublas"):
        heard(lambda seconds, _: decode(seconds, "cuda"))


def test_sizes_and_languages_are_known_by_their_usual_names():
    sizes = [whisper.full_name(size) for size in ("large", "turbo", "large-v2")]
    assert sizes == [f"openai/whisper-large-{end}" for end in ("v3", "v3-turbo", "v2")]
    tags = ["nb", "fil", "jv", "iw", "ger", "pt-BR", "Deutsch", "tl", "no"]
    assert list(map(whisper_code, tags)) == ["no", "tl", "jw", "he", "de", "pt", "de", "tl", "no"]

"""Subtitles as users have them."""

import av
import pytest

from pml_face.errors import UnreadableClipError
from pml_face.media import Clip
from pml_face.media.files import OUR_SUBTITLES
from pml_face.speech.subtitles import own_subtitles, subtitle_files
from tests.speech.script import ANNS, BOBS, NOBODYS, SUBRIP
from tests.support.videos import blank, encode

CUE = "1\n00:00:01,000 --> 00:00:03,000\n{}\n"
WEBVTT = """WEBVTT

NOTE not said

opening
00:01.000 --> 00:03.000 line:0
<v Ann>Fish <00:02.000>&amp; <b>chips</b>

NOTE nor this
"""
SUBSTATION = """[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:03.00,Default,,0,0,0,,{\\an8}Fish &\\Nchips
"""


@pytest.fixture
def video(tmp_path):
    return encode(tmp_path / "a [1].mp4", blank(1), sound="aac")


def read(video, language=None):
    found = own_subtitles([video], language, subtitle_files)
    return found and [
        (round(e.start, 2), round(e.end, 2), e.text) for e in found.lines(Clip(video))
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_any_unicode_file_gives_the_same_lines(video, encoding, newline):
    video.with_suffix(".SRT").write_text(f"\n{SUBRIP.rstrip()}", encoding, newline=newline)
    assert [text for *_, text in read(video)] == [*ANNS, BOBS, NOBODYS]


@pytest.mark.parametrize(("suffix", "text"), [(".vtt", WEBVTT), (".ass", SUBSTATION)])
def test_markup_and_notes_are_not_words(video, suffix, text):
    video.with_suffix(suffix).write_text(text)
    assert read(video) == [(1, 3, "Fish & chips")]


def test_two_speakers_of_a_cue_share_its_time_and_noises_are_left_out(video):
    video.with_suffix(".srt").write_text(
        CUE.format("- Why? [sighs]\n- Half-baked!!\n- ♪ ♪"), "utf-8"
    )
    assert read(video) == [(1, 1.5, "Why?"), (1.5, 3, "Half-baked!!")]


def test_rolling_captions_are_read_once_and_a_minus_is_no_dash(video):
    rolled = [
        "00:01.000 --> 00:02.000\n \nit is",
        "00:02.000 --> 00:02.010\nit is\n ",
        "00:02.010 --> 00:03.000\nit is\n-5 degrees",
        "00:03.000 --> 00:04.000\nANN: No.",
    ]
    video.with_suffix(".vtt").write_text("\n\n".join(["WEBVTT", *rolled]))
    assert [text for *_, text in read(video)] == ["it is", "-5 degrees", "No."]


def test_the_file_in_the_language_spoken_is_chosen_and_never_another_videos(video):
    for tag in ("part2", "en.forced", "de", "eng.sdh"):
        video.with_suffix(f".{tag}.srt").write_text(CUE.format(tag))
    video.with_suffix(".vtt").write_text(f"WEBVTT{OUR_SUBTITLES}\n\n00:01.000 --> 00:02.000\nAnn\n")
    assert [read(video, code)[0][2] for code in ("en", "de")] == ["eng.sdh", "de"]
    assert read(video, "fr") is None


def test_subtitles_keep_a_players_clock(tmp_path):
    times = [1 + n / 10 for n in range(30)]
    video = encode(tmp_path / "late.mkv", blank(3), times=times, sound="flac", lead=0.5)
    video.with_suffix(".srt").write_text(CUE.format("Hello"))
    assert read(video) == [(0.5, 2.5, "Hello")]


def test_a_stream_of_subtitles_is_read(video, tmp_path):
    (source := tmp_path / "other.srt").write_text(SUBRIP, "utf-8")
    with av.open(str(tmp_path / "b.mkv"), "w") as new, av.open(video) as a, av.open(source) as b:
        olds = [a.streams.video[0], b.streams[0]]
        pairs = [(old, new.add_stream_from_template(old)) for old in olds]
        for old, stream in pairs:
            for packet in (each for each in old.container.demux(old) if each.size):
                packet.stream = stream
                new.mux(packet)
    assert read(tmp_path / "b.mkv")[0] == (0.2, 1.8, ANNS[0])


@pytest.mark.parametrize(
    "content", [b"#EXTM3U\nhttp://127.0.0.1:9/a.ts\n", b" " * 20_000_001], ids=len
)
def test_another_kind_of_file_is_refused_by_name(video, content):
    video.with_suffix(".srt").write_bytes(content)
    with pytest.raises(UnreadableClipError, match=r"subtitles a \[1\].srt"):
        read(video)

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
    found = (each.lines(Clip(video)) for each in own_subtitles([video], language, subtitle_files))
    lines = next(filter(None, found), None)
    return lines and [(round(e.start, 2), round(e.end, 2), e.text) for e in lines]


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


def cues(*texts, gap=0):
    stamps = (f"00:00:{n:02},000 --> 00:00:{n:02},{999 - gap}" for n in range(len(texts)))
    return "\n".join(f"{n}\n{at}\n{texts[n]}\n" for n, at in enumerate(stamps))


def words(video):
    return [text for *_, text in read(video) or ()]


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1251", ["Завтра будет хорошая погода.", "Пойдём гулять в парк."]),
        ("cp1250", ["Proszę usiąść.", "Jutro jedziemy do Łodzi."]),
        ("iso8859-2", ["Proszę usiąść.", "Jutro jedziemy do Łodzi."]),
        ("cp1252", ["Où est le café ?", "C’est déjà l’été."]),
        ("cp1253", ["Καλημέρα, αγαπητοί φίλοι."]),
        ("cp949", ["내일 서울에서 만나요"]),
    ],
)
def test_a_legacy_code_page_gives_the_same_lines(video, encoding, texts):
    video.with_suffix(".srt").write_text(cues(*texts), encoding)
    assert words(video) == texts


def test_a_slip_in_one_cue_costs_no_other(video):
    slips = "00:01.000 --> 00:02.000\nOne\n\nand two\n\nid\n00:00:02,000 --> 00:00:03,5\n42\n\n"
    video.with_suffix(".vtt").write_text(f"WEBVTT\n\n{slips}00:04.000 --> 00:05.000\nLast\n")
    assert read(video) == [(1, 2, "One and two"), (2, 3.5, "42"), (4, 5, "Last")]
    video.with_suffix(".vtt").write_text(f"WEBVTT\n\n{slips}00:04.000 --> later\nLast\n")
    with pytest.raises(UnreadableClipError, match=r"00:04\.000 --> later"):
        read(video)


def test_words_before_a_colon_stay_unless_they_are_a_speakers_name(video):
    texts = ["RULE NUMBER ONE: NEVER LIE.", "ANN: WHY?", "DR. LEE: Because.", "ANN: OH."]
    video.with_suffix(".srt").write_text(cues(*texts))
    assert words(video) == [texts[0], "WHY?", "Because.", "OH."]


def test_a_drawing_is_not_speech(video):
    drawn = "Dialogue: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 0 9 9{\\p0}Exit\n"
    video.with_suffix(".ass").write_text(SUBSTATION + drawn)
    assert words(video) == ["Exit", "Fish & chips"]


def test_captions_that_roll_up_by_any_number_of_rows_are_read_once(video):
    shown = ["A", "A\nB", "A\nB\nC", "A\nB\nC\nD", "B\nC\nD\nE", "D\nE", "E\nE", "No.", "No."]
    video.with_suffix(".srt").write_text(cues(*shown, gap=66))
    assert words(video) == [*"ABCDEE", "No.", "No."]


@pytest.mark.parametrize("tag", ["English", "en-orig", "en.hi", "en_US", "English (SDH)"])
def test_a_language_may_be_spelled_in_any_usual_way(video, tag):
    video.with_suffix(f".{tag}.srt").write_text(CUE.format("Hello"))
    assert (read(video, "en"), read(video, "hi")) == ([(1, 3, "Hello")], None)


@pytest.mark.parametrize(
    "reading",
    [
        "F/2.8, SS 320.{0}, ISO 100, EV 0, GPS (1.{0}, -2.5, 19), H {0}m",
        "HOME(1.5,2.5) 2017.08.05 14:11:0{0}\nGPS(1.{0},2.5,16) BAROMETER:1.9",
    ],
)
def test_telemetry_gives_way_to_real_subtitles(video, reading):
    video.with_suffix(".SRT").write_text(cues(*map(reading.format, range(3))))
    assert read(video) is None
    video.with_suffix(".en.srt").write_text(cues("3, 2, 1, go!", "In 1990, 2 of 3 won."))
    assert words(video) == ["3, 2, 1, go!", "In 1990, 2 of 3 won."]


@pytest.mark.parametrize(
    ("spoil", "first"),
    [
        (lambda text: text.replace("\n", "\r\r\n"), "Hello there"),
        (lambda text: text.replace("\n1\n", "\n1\n\n"), "Hello there"),
        (lambda text: text.replace("\n\n", "\n"), "Hello there"),
        (lambda text: text.replace("00:00:00,000", "-00:00:00,200"), "Hello there"),
        (lambda text: text.replace("Hello ", "Hello<br>"), "Hello there"),
        (lambda text: text.replace("Hello ", "Hello\\Nyou\\h"), "Hello you there"),
        (lambda text: text.replace("Hello", "DR. JO SMITH: Hello"), "Hello there"),
    ],
)
def test_the_usual_slips_of_a_subrip_file_change_no_word(video, spoil, first):
    video.with_suffix(".srt").write_bytes(spoil(cues("Hello there", "12", "Bye")).encode())
    assert words(video) == [first, "12", "Bye"]


def test_a_chorus_that_is_sung_twice_is_no_rolling_caption(video):
    video.with_suffix(".srt").write_text(cues("La la\nHey", "La la\nHey"))
    assert words(video) == ["La la Hey"] * 2

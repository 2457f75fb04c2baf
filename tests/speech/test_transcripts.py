"""Lines in an archive: their names, searching and exporting them, and forgetting them."""

import shutil
import sys
from contextlib import nullcontext, suppress

import pytest
from pympi import Elan

from pml_face import Archive, progress
from pml_face.archive import transcribe
from pml_face.archive.database import Database
from pml_face.archive.lines import purge_words
from pml_face.errors import UnreadableClipError
from pml_face.speech import transcriber
from pml_face.speech.speakers import Utterance
from pml_face.speech.transcriber import Transcriber
from tests.speech.script import ANNS, BOBS, NOBODYS, SUBRIP
from tests.support.archives import is_whole, sql
from tests.support.commands import wait_until
from tests.support.videos import blank, encode


def speakers(archive):
    return [(line.person, line.confirmed) for line in archive.transcript()]


def name_ann(archive):
    archive.label("Ann", archive.transcript()[0].track)


def test_a_label_and_its_undoing_rename_the_lines_at_once(archive, cli):
    assert [line.text for line in archive.transcript()] == [*ANNS, BOBS, NOBODYS]
    assert [line.track is None for line in archive.transcript()] == [False] * 3 + [True]
    name_ann(archive)
    assert speakers(archive) == [("Ann", True)] * 2 + [(None, False)] * 2
    first = cli("transcript", archive.path, "--person", "Ann", "--json").json[0]
    assert list(first.values())[1:6] == [0.2, 1.8, "Ann", True, ANNS[0]]
    assert list(first)[:6] == ["video", "start", "end", "person", "confirmed", "text"]
    archive.undo()
    assert speakers(archive) == [(None, False)] * 4


def test_an_ignored_face_leaves_its_words_to_nobody(archive):
    archive.ignore(archive.transcript()[0].track)
    assert [line.track for line in archive.transcript()[:2]] == [None, None]


@pytest.mark.parametrize(
    ("says", "found"),
    [
        ("ZEPPELIN  late", ANNS[:1]),
        ("naive", ANNS[1:]),
        ('"Tom & Jerry', ANNS[1:]),
        ("ελλαδα", [NOBODYS]),
        ("北京", [BOBS]),
        ("京北", []),
        ("zeppelin OR quagga", []),
        ("zepp*", []),
        ("text:zeppelin", []),
        ("-quagga\0\udcff", [NOBODYS]),
        ("NEAR(", []),
        ("?!", []),
    ],
)
def test_a_query_is_only_words(archive, says, found):
    assert [line.text for line in archive.transcript(says=says)] == found


def test_speaking_time_and_moments_leave_out_the_listening(archive, cli):
    name_ann(archive)
    listed = cli("people", archive.path, "--json").json
    assert {p["person"]: p["speaking_seconds"] for p in listed} == {"Ann": 3.4, None: 1.6}
    assert "Speaking" in cli("people", archive.path, "--by", "video").out
    moments = cli("export", archive.path, "--speaking", "--json").json
    spans = [(each["person"], each["start"], each["end"]) for each in moments]
    assert spans == [("Ann", 0.2, 3.8), (None, 4.2, 5.8)]


def test_subtitles_have_voice_tags_and_elan_a_tier_of_speech(archive, cli, tmp_path):
    archive.label("A<n>n", archive.transcript()[0].track)
    assert cli("transcript", archive.path, "--subtitles", tmp_path / "vtt").status == 0
    cues = (tmp_path / "vtt/talk.vtt").read_text("utf-8").split("\n\n")
    assert cues[1] == "00:00:00.200 --> 00:00:01.800\n<v A&lt;n&gt;n>The zeppelin is late."
    assert cues[2].endswith("Tom &amp; Jerry say 1 &lt; 2 --&gt; “naïve”")
    assert cues[4].splitlines()[1] == NOBODYS
    cli("export", archive.path, "--elan", tmp_path / "elan")
    document = Elan.Eaf(str(tmp_path / "elan/talk.eaf"))
    said = document.get_annotation_data_for_tier("A<n>n speech")
    assert said == [(200, 1800, ANNS[0]), (2000, 3800, ANNS[1])]


def test_a_transcript_never_replaces_the_videos_own_subtitles(archive, cli, footage):
    (own := footage / "talk.vtt").write_text("WEBVTT\n")
    assert cli("transcript", archive.path, "--subtitles", footage).fails(1, "talk.vtt")
    assert own.read_text() == "WEBVTT\n"


def test_a_forgotten_persons_words_leave_no_trace_and_stay_out(archive, footage):
    name_ann(archive)
    assert b"zeppelin" in archive.path.read_bytes()
    archive.forget("Ann", tracks=True)
    for _ in range(2):
        assert [line.text for line in archive.transcript()] == [BOBS, NOBODYS]
        assert b"eppelin" not in archive.path.read_bytes()
        archive.remove(footage)
        assert b"uagga" not in archive.path.read_bytes()
        archive.index(footage, speech=True)
    assert is_whole(archive.path)


@pytest.mark.parametrize(
    "change", [("00:00:00,200 --> 00:00:01", "00:00:06,200 --> 00:00:07"), ("is late", "came")]
)
def test_erased_words_stay_out_under_other_subtitles_and_speakers(
    archive, footage, monkeypatch, change
):
    archive.erase(archive.transcript()[0].track)
    monkeypatch.setattr(transcriber, "speaker_of", lambda *_: None)
    (footage / "talk.srt").write_text(SUBRIP.replace(*change), "utf-8")
    assert archive.index([], speech=True).heard == 1
    assert [line.text for line in archive.transcript()] == [BOBS, NOBODYS]


def test_our_own_transcript_is_not_taken_for_subtitles(archive, cli, footage):
    cli("transcript", archive.path, "--says", "quagga", "--subtitles", footage)
    (footage / "talk.srt").unlink()
    assert archive.index(footage, speech=True).lines == 4


def test_subtitles_beyond_the_video_give_way_to_whisper(archive, footage, monkeypatch, caplog):
    monkeypatch.setattr(Transcriber, "hear", lambda _, passage: [Utterance(0, 1, passage.words)])
    (footage / "talk.srt").write_text(SUBRIP.replace("00:00:0", "10:00:0"), "utf-8")
    assert [archive.index([], speech=True).heard for _ in range(2)] == [1, 0]
    assert [line.text for line in archive.transcript()] == ["openai/whisper-base"]
    assert "no words within its length" in caplog.text


def test_a_removed_videos_words_leave_the_search_index(archive, footage):
    encode(footage / "other.mp4", blank(3), sound="aac")
    (footage / "other.srt").write_text("1\n00:00:00,500 --> 00:00:02,000\nXylophones\n", "utf-8")
    archive.index(footage, speech=True)
    assert b"ylophone" in archive.path.read_bytes()
    archive.remove(footage / "other.mp4")
    assert not any(b"ylophone" in each.read_bytes() for each in archive.path.parent.glob("*.pmla*"))
    assert len(archive.transcript(says=BOBS)) == 1


def test_the_search_index_outlasts_a_thousand_purges(archive):
    filler = [(100 + n, " ".join(f"w{n}x{each}" for each in range(20))) for n in range(100)]
    with Database(archive.path).writing() as db:  # enough for several pages
        db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", filler)
        for _ in range(1100):
            db.execute("REPLACE INTO words (rowid, text) VALUES (?, ?)", filler[0])
            purge_words(db)
    assert len(archive.transcript(says=BOBS)) == 1


def test_a_backup_can_be_searched(archive, tmp_path):
    archive.backup(tmp_path / "backup.pmla")
    restored = Archive.restore(tmp_path / "backup.pmla", tmp_path / "restored.pmla")
    assert [line.text for line in restored.transcript(says="quagga")] == [NOBODYS]


def test_only_new_subtitles_are_heard_again(archive, footage):
    assert archive.index([], speech=True).heard == 0
    (own := footage / "talk.srt").write_text(
        own.read_text("utf-8").replace("late", "early"), "utf-8"
    )
    assert archive.index([], speech=True).heard == 1
    assert [len(archive.transcript(says=word)) for word in ("late", "early")] == [0, 1]
    own.write_text("1\n00:00:01,000 --> soon\nHello\n")
    (failure,) = archive.index(footage, speech=True).failures
    assert "talk.srt" in failure.reason
    assert "timing" in failure.reason
    own.unlink()
    assert archive.index(footage, speech=True).heard == 0
    assert len(archive.transcript()) == 4


def test_a_run_goes_on_from_the_minute_that_failed_as_it_was_begun(tmp_path, monkeypatch):
    video = encode(tmp_path / "long.mp4", blank(0.1) * 140, times=list(range(140)), sound="aac")
    asked, archive = [], Archive.create(tmp_path / "a.pmla", embedder="hog", jobs=2)

    def hear(ears, passage):
        asked.append(this := (minute := passage.minutes.start, passage.language))
        if this == (1, "de") and asked.count(this) == 1:
            raise UnreadableClipError("", "the disk hiccupped")
        return [Utterance(60 * minute, 60 * minute + 1, passage.language or "any")]

    monkeypatch.setattr(Transcriber, "hear", hear)
    archive.index(video, speech=True)
    assert len(archive.index(video, speech=True, language="ger").failures) == 1
    assert [line.text for line in archive.transcript()] == ["de", "any", "de"]
    assert [archive.index(video, speech=True).heard for _ in range(2)] == [1, 0]
    assert [line.text for line in archive.transcript()] == ["de"] * 3
    assert len(asked) == 3 + 3 + 1


def run_with_a_slow_first_minute(tmp_path, monkeypatch, fault=None):
    """Transcribe three minutes, of which the first ends after the others have been reported."""
    video = encode(tmp_path / "long.mp4", blank(0.1) * 140, times=list(range(140)), sound="aac")
    archive, reported = Archive.create(tmp_path / "a.pmla", embedder="hog", jobs=2), []

    def hear(ears, passage):
        if (minute := passage.minutes.start) == 0:
            wait_until(lambda: 2 in reported)
            if fault:
                raise fault
        return [Utterance(60 * minute, 60 * minute + 1, f"minute {minute}")]

    monkeypatch.setattr(Transcriber, "hear", hear)
    archive.index(video)
    with progress.shown_by(lambda *_: nullcontext(reported.append)), suppress(KeyboardInterrupt):
        archive.index([], speech=True)
    return {line.text: line.line for line in archive.transcript()}


def test_lines_get_the_same_ids_whichever_minute_ends_first(tmp_path, monkeypatch):
    found = run_with_a_slow_first_minute(tmp_path, monkeypatch)
    assert found == {"minute 0": "l1", "minute 1": "l2", "minute 2": "l3"}


def test_an_interrupted_run_keeps_the_minutes_that_ended_early(tmp_path, monkeypatch):
    found = run_with_a_slow_first_minute(tmp_path, monkeypatch, KeyboardInterrupt)
    assert list(found) == ["minute 1", "minute 2"]


def test_only_a_few_minutes_wait_in_memory_for_a_slow_one(tmp_path, monkeypatch):
    monkeypatch.setattr(transcribe, "_MOST_HELD", 1)
    found = run_with_a_slow_first_minute(tmp_path, monkeypatch)
    assert found == {"minute 0": "l3", "minute 1": "l1", "minute 2": "l2"}


def test_a_video_that_is_removed_meanwhile_keeps_no_lines(archive, footage, monkeypatch):
    sql(archive.path, "DELETE FROM hearings")
    hear = Transcriber.hear
    monkeypatch.setattr(
        transcribe.Transcriber, "hear", lambda *a: (hear(*a), archive.remove(footage))[0]
    )
    assert archive.index([], speech=True).lines == 0


def test_a_video_without_sound_is_no_error(cli, demo, tmp_path):
    video = shutil.copy(demo.probe, tmp_path)
    done = cli("index", tmp_path / "a.pmla", video, "--embedder", "hog", "--speech", "--json")
    assert (done.status, done.json["added"], done.json["lines"]) == (0, 1, 0)
    assert "index --speech" in cli("transcript", tmp_path / "a.pmla").err


@pytest.mark.parametrize(
    ("flags", "status", "phrase"),
    [
        (["--whisper", "base"], 2, "--speech"),
        (["--speech", "--language", "klingon"], 2, "klingon"),
        (["--speech", "--whisper", "."], 1, "Whisper checkpoint"),
        (["--speech", "--whisper", "smal"], 1, "--whisper"),
    ],
)
def test_a_wrong_flag_is_refused_before_any_work(cli, demo, tmp_path, flags, status, phrase):
    assert cli("index", tmp_path / "a.pmla", demo.probe, *flags).fails(status, phrase)
    assert not (tmp_path / "a.pmla").exists()


def test_without_the_extra_lines_are_read_and_the_flag_says_how(archive, cli, monkeypatch):
    for name in [n for n in sys.modules if n.startswith(("pml_face.speech", transcribe.__name__))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    assert cli("index", archive.path, "--speech").fails(1, "pip install '.[speech]'")
    assert "quagga" in cli("transcript", archive.path).out


@pytest.mark.parametrize(
    ("said", "says"),
    [
        ("Łódź", "lodz"),
        ("Đà Nẵng", "da nang"),
        ("서울에서", "서울"),
        ("Ærø", "aero"),
        ("lodz", "Łódź"),
    ],
)
def test_a_search_finds_words_as_people_type_them(archive, footage, said, says):
    (footage / "talk.srt").write_text(SUBRIP.replace("quagga", said), "utf-8")
    archive.index(footage, speech=True)
    assert [said in line.text for line in archive.transcript(says=says)] == [True]


def test_format_2_gets_a_new_search_index_and_reads_its_subtitles_again(archive):
    sql(archive.path, "UPDATE lines SET text = 'Łódź'")
    sql(archive.path, "PRAGMA user_version = 2")
    assert len(Archive(archive.path).transcript(says="lodz")) == 4
    assert archive.index([], speech=True).heard == 1

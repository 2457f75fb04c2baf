"""Giving a line to somebody, and correcting its words."""

import pytest

from pml_face.archive import ClientView
from pml_face.errors import DataError, UsageError
from pml_face.timeline.lines import same_speech
from tests.speech.script import ANNS, BOBS, NOBODYS, SUBRIP
from tests.support.archives import is_whole, state_of


def said(archive):
    return [(line.person, line.text) for line in archive.transcript()]


def speaking(archive):
    return {each.person: each.speaking_seconds for each in archive.people(named=True)}


@pytest.fixture
def edited(archive):
    """Ann's face has a name. Her second line is Eve's, who is never seen, and has other words."""
    archive.label("Ann", archive.transcript()[0].track)
    archive.label("Eve", "l2")
    archive.reword("l2", " Tom and\nJerry's  okapi ")
    return archive


EDITED = [("Ann", ANNS[0]), ("Eve", "Tom and Jerry's okapi"), (None, BOBS), (None, NOBODYS)]


def test_a_line_goes_to_anybody_and_renames_no_face(archive, cli):
    archive.label("Ann", archive.transcript()[0].track)
    faces = state_of(archive)
    assert "Gave 2 lines to Eve" in cli("label", archive.path, "Eve", "l2", "l4").out
    rows = cli("transcript", archive.path, "--json").json
    assert [(row["line"], row["person"], row["checked"]) for row in rows] == [
        ("l1", "Ann", False),
        ("l2", "Eve", True),
        ("l3", None, False),
        ("l4", "Eve", True),
    ]
    assert [each.line for each in archive.transcript(person="Eve", confirmed=True)] == ["l2", "l4"]
    assert (state_of(archive), speaking(archive)) == (faces, {"Ann": 1.6, "Eve": 3.4})
    assert cli("label", archive.path, "Ann", "l1", "--not").status == 0
    assert cli("label", archive.path, "Eve", "l2", "--not").status == 0
    assert [each.person for each in archive.transcript()] == [None, "Ann", None, "Eve"]
    assert speaking(archive) == {"Ann": 1.8, "Eve": 1.6}


def test_words_are_corrected_by_label(archive, cli):
    assert cli("label", archive.path, "l1", "--words", "It is early.").status == 0
    assert cli("label", archive.path, "Ann", "l1", "--words", "No").fails(2, "--words")
    assert said(archive)[0] == (None, "It is early.")


def test_edits_are_searched_undone_and_redone(edited):
    def found():
        return [len(edited.transcript(says=word)) for word in ("okapi", "naive")]

    assert (said(edited), found()) == (EDITED, [1, 0])
    edited.undo(), edited.undo()
    assert (said(edited)[1], found(), edited.names()) == (("Ann", ANNS[1]), [0, 1], ["Ann"])
    edited.redo(), edited.redo()
    assert (said(edited), found()) == (EDITED, [1, 0])


@pytest.mark.parametrize(
    "change",
    [
        ("say 1", "said one"),
        ("03,800\nTom &", "02,900\nTom\n\n9\n00:00:03,000 --> 00:00:03,900\n"),
        (f"2\n00:00:02,000 --> 00:00:03,800\n{ANNS[1]}\n\n", ""),
    ],
    ids=["other words", "in two parts", "not heard"],
)
def test_edits_outlast_hearing_again_and_removal(edited, footage, change):
    (footage / "talk.srt").write_text(SUBRIP.replace(*change), "utf-8")
    assert edited.index(footage, speech=True).heard == 1
    assert said(edited) == EDITED
    assert [each.line for each in edited.transcript()] == ["l5", "l2", "l6", "l7"]
    edited.remove(footage)
    edited.index(footage, speech=True)
    assert (said(edited), len(edited.transcript(says="okapi"))) == (EDITED, 1)
    assert is_whole(edited.path)


def test_an_edit_follows_its_words_when_the_subtitles_are_shifted(edited, footage):
    shifted = SUBRIP.replace("02,000 --> 00:00:03,800", "00,200 --> 00:00:01,900")
    (footage / "talk.srt").write_text(
        shifted.replace("00,200 --> 00:00:01,800", "02,000 --> 00:00:03,800"), "utf-8"
    )
    edited.index(footage, speech=True)
    assert said(edited)[:2] == EDITED[1::-1]


def hear(archive, footage, *cues):
    """Index subtitles that have these words from 0, 2, 4 and 6 seconds on."""
    times = (f"00:00:0{at},200 --> 00:00:0{at + 1},800" for at in range(0, 8, 2))
    text = "".join(f"1\n{time}\n{cue}\n\n" for time, cue in zip(times, cues, strict=False) if cue)
    (footage / "talk.srt").write_text(text, "utf-8")
    assert archive.index(footage, speech=True).heard == 1


@pytest.mark.parametrize("cues", [(None, "Who is it?", "Mee."), (None, "Who is it?")])
def test_the_edit_of_a_short_line_never_replaces_a_line_shifted_there(archive, footage, cues):
    hear(archive, footage, "Who is it?", "Mee.")
    archive.label("Eve", line := archive.transcript()[1].line)
    archive.reword(line, "Me.")
    hear(archive, footage, *cues)
    assert sorted(said(archive), key=str) == [("Eve", "Me."), (None, "Who is it?")]


@pytest.mark.parametrize(
    ("heard", "may_be_longer", "found"),
    [
        ([(0, 2), (2, 4), (2.5, 3.5)], False, [1]),
        ([(1.9, 3), (3, 4.2), (4.2, 5)], False, [0, 1]),
        ([(0, 8)], True, [0]),
        ([(0, 8)], False, []),
        ([(0, 2.5), (3.5, 6)], True, []),
    ],
)
def test_a_line_is_found_again_by_its_time(heard, may_be_longer, found):
    assert same_speech((2, 4), heard, may_be_longer) == found


@pytest.mark.parametrize("is_removed", [False, True])
@pytest.mark.parametrize(("person", "line", "word"), [("Ann", 0, b"eppelin"), ("Eve", 1, b"okapi")])
def test_forgetting_takes_the_lines_that_are_theirs_and_no_others(
    edited, footage, person, line, word, is_removed
):
    edited.reword("l1", "The zeppelin is early.")
    rest = [each for at, each in enumerate(said(edited)) if at != line]
    if is_removed:
        edited.remove(footage)
    edited.forget(person, tracks=True)
    for _ in range(2):
        assert word not in edited.path.read_bytes()
        edited.index(footage, speech=True)
        assert said(edited) == rest
        edited.remove(footage)


def test_a_merge_takes_the_lines_along_and_a_forgotten_name_gives_them_back(edited):
    edited.label("Eve", "l1", is_them=False)
    edited.label("Bob", edited.transcript()[2].track)
    edited.rename("Eve", "Bob")
    assert [each.person for each in edited.transcript()] == ["Ann", "Bob", "Bob", None]
    edited.forget("Bob", tracks=False)
    assert [each.person for each in edited.transcript()] == ["Ann", "Ann", None, None]


def test_a_wrong_or_stale_edit_changes_nothing(edited):
    for error, edit in [
        (UsageError, lambda: edited.label("Eve", ["l1", "t1"])),
        (UsageError, lambda: edited.reword("l1", " ")),
        (DataError, lambda: edited.label("New", ["l1", "l99"])),
        (DataError, lambda: edited.label("Nobody", "l1", is_them=False)),
        (DataError, lambda: edited.reword("l2", "Stale", shown=ClientView(2))),
    ]:
        with pytest.raises(error):
            edit()
    assert (said(edited), edited.names()) == (EDITED, ["Ann", "Eve"])


def test_the_transcript_is_written_as_plain_text(edited, cli, footage, tmp_path):
    edited.label("Eve", "l3")
    assert cli("transcript", edited.path, "--text", text := tmp_path / "talk.txt").status == 0
    assert text.read_text("utf-8").split("\n\n") == [
        str(footage / "talk.mp4"),
        f"[0:00.2] Ann: {ANNS[0]}",
        f"[0:02.0] Eve: Tom and Jerry's okapi {BOBS}",
        f"[0:06.2] unknown: {NOBODYS}\n",
    ]
    assert cli("transcript", edited.path, "--text", footage / "talk.srt").fails(2, "talk.srt")

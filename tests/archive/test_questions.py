"""Who is with whom, where and when."""

import csv
import io
import random
from pathlib import Path

import av
import numpy as np
import pytest

from pml_face import Archive
from pml_face.timeline import spans
from tests.support.archives import all_tracks, track_in
from tests.support.embedder import CALIBRATED
from tests.support.photos import LEFT, RIGHT, box_of, photo, xmp
from tests.support.videos import ANN, BOB, CAT, blank, encode, frames_of


@pytest.fixture(scope="module")
def asked(tmp_path_factory, demo_model):
    """Ann is on screen from 0 to 4 s of one video, Bob from 2 to 6, and both are in a photo."""
    folder = tmp_path_factory.mktemp("asked")
    sides = zip(frames_of(ANN, 4) + blank(2), blank(2) + frames_of(BOB, 4), strict=True)
    encode(folder / "both.mp4", list(map(np.hstack, sides)), sound="aac")
    (folder / "both.mp4.xmp").write_bytes(xmp().replace(b'Rating="4"', b'CreateDate="2021-03"'))
    fast = frames_of(ANN, 2)
    encode(folder / "alone [1].mpg", fast, "mpeg2video", times=[n / 25 for n in range(len(fast))])
    encode(folder / "stranger.mp4", frames_of(CAT, 2))
    tags = {"xmp": xmp(("Ann", LEFT), ("Bob", RIGHT)), "date": "2019:07:04 12:00:00"}
    photo(folder / "pair.jpg", ANN, BOB, **tags)
    archive = Archive.create(folder / "a.pmla", embedder=CALIBRATED, jobs=1)
    archive.index(folder)
    for track in (each for each in all_tracks(archive) if each.video.endswith("both.mp4")):
        archive.label("Ann" if box_of(archive, track)[0] < 0.4 else "Bob", track.track)
    archive.label("Ann", track_in(archive, "alone [1]").track)
    return archive


@pytest.fixture
def rows(asked, cli):
    def export(*flags):
        found = cli("export", asked.path, *flags, "--json").json
        return [
            (Path(r["video"]).stem, r["person"], round(r["start"]), round(r["end"])) for r in found
        ]

    return export


def test_together_lists_only_the_shared_time(rows):
    assert set(rows("--person", "Ann", "--person", "Bob", "--together")) == {
        *[("both", name, 2, 4) for name in ("Ann", "Bob")],
        *[("pair", name, 0, 0) for name in ("Ann", "Bob")],
    }


def test_without_leaves_out_the_others_time(rows):
    assert rows("--person", "Bob", "--without", "Ann") == [("both", "Bob", 4, 6)]


@pytest.mark.parametrize(
    ("flags", "files"),
    [
        (["--video", "*.MP4"], {"both"}),
        (["--video", "alone [1].mpg", "--video", "pair*"], {"alone [1]", "pair"}),
        (["--since", "2020"], {"both"}),
        (["--until", "2019"], {"pair"}),
        (["--since", "2019-07-04", "--until", "2021-03-01"], {"both", "pair"}),
    ],
)
def test_files_are_chosen_by_name_and_date(rows, flags, files):
    assert {row[0] for row in rows("--person", "Ann", *flags)} == files


@pytest.mark.parametrize(
    ("flags", "status", "phrase"),
    [
        (["--person", "Ann", "--together"], 2, "at least two"),
        (["--person", "Ann", "--without", "Ann"], 2, "both wanted"),
        (["--without", "Anm"], 1, "unknown person"),
        (["--since", "4/7/2019"], 2, "not a date"),
        (["--since", "2020", "--until", "2019"], 2, "before"),
        (["--video", "nothing*"], 1, "fits"),
        (["--reel", "reel.avi"], 2, ".mp4"),
    ],
)
def test_a_question_that_cannot_be_meant_is_refused(asked, cli, flags, status, phrase):
    assert cli("export", asked.path, *flags).fails(status, phrase)


def test_an_unnamed_group_can_be_exported_and_searched_for(asked, rows, cli):
    stranger = track_in(asked, "stranger")
    assert rows("--person", stranger.group) == [("stranger", None, 0, 2)]
    assert not [row for row in rows("--confirmed") if row[1] is None]
    for given in (stranger.group, stranger.track):
        assert cli("find", asked.path, given, "--json").json[0]["track"] == stranger.track


def test_screen_time_by_video_and_company(asked, cli, tmp_path):
    table, chart = tmp_path / "time.csv", tmp_path / "time.svg"
    listed = cli("people", asked.path, "--by", "video", "--csv", table, "--chart", chart, "--json")
    seconds = {(r["person"], Path(r["video"]).stem): r["seconds"] for r in listed.json}
    assert seconds["Ann", "both"] == seconds["Bob", "both"] == pytest.approx(4, abs=0.21)
    assert len(seconds) == 3
    saved = list(csv.DictReader(io.StringIO(table.read_text("utf-8-sig"))))
    assert [float(row["seconds"]) for row in saved] == list(seconds.values())
    assert all(f">{word}<" in chart.read_text() for word in ("Ann", "Bob", "both", "0:04.0"))
    (bob,) = cli("people", asked.path, "--with", "Ann", "--json").json
    assert (bob["person"], round(bob["seconds"]), bob["videos"], bob["photos"]) == ("Bob", 2, 1, 1)


def test_a_reel_joins_other_sizes_and_rates_with_their_sound(asked, cli, tmp_path):
    otio = pytest.importorskip("opentimelineio")
    reel, edit = tmp_path / "reel.mp4", tmp_path / "reel.otio"
    flags = ["--person", "Ann", "--reel", reel, "--otio", edit, "--edl", tmp_path, "--json"]
    seconds = [r["seconds"] for r in cli("export", asked.path, *flags).json if not r["is_photo"]]
    with av.open(str(reel)) as played:
        stream = played.streams.video[0]
        rate, length = float(stream.average_rate), float(stream.frames / stream.average_rate)
        assert (stream.width, stream.height) == (320, 160)
        sound = np.hstack([frame.to_ndarray()[0] for frame in played.decode(audio=0)])
    assert length == pytest.approx(sum(seconds), abs=1 / rate)
    assert len(sound) / 48_000 == pytest.approx(length, abs=0.05)
    # The dated video comes first, and the other is silent.
    assert sound[:180_000].std() > 0.1 > 1e-3 > sound[210_000:].std()
    timeline = otio.adapters.read_from_file(str(edit))
    assert [clip.name for clip in timeline.video_tracks()[0]] == ["Ann", "Ann"]
    assert timeline.duration().to_seconds() == pytest.approx(length, abs=1 / rate)
    events = [line for line in (tmp_path / "reel.edl").read_text().splitlines() if " C " in line]
    whole, frames = divmod(round(length * rate), round(rate))
    assert (len(events), events[1][-11:]) == (2, f"00:00:{whole:02}:{frames:02}")
    shown = Archive.create(tmp_path / "again.pmla", embedder="hog")
    assert shown.index(tmp_path).added == 0
    assert shown.index(reel).added == 1


def test_cuts_of_an_excerpt_leave_the_others_alone(asked, cli, tmp_path):
    cli("export", asked.path, "--person", "Bob", "--cuts", tmp_path)
    cli("export", asked.path, "--person", "Bob", "--without", "Ann", "--cuts", tmp_path)
    assert len(list(tmp_path.glob("Bob/*.mp4"))) == 2


def test_an_excerpt_with_no_moment_deletes_no_cut(asked, cli, tmp_path):
    cli("export", asked.path, "--cuts", tmp_path)
    assert (cuts := set(tmp_path.glob("*/*.mp4")))
    assert cli("export", asked.path, "--min-size", 1, "--cuts", tmp_path, "--json").json == []
    assert set(tmp_path.glob("*/*.mp4")) == cuts


@pytest.mark.parametrize("seed", range(20))
def test_spans_agree_with_sets_of_seconds(seed):
    draw = random.Random(seed)
    ours, theirs = (
        spans.joined((at := draw.randrange(40), at + draw.randrange(1, 6)) for _ in range(6))
        for _ in range(2)
    )

    def seconds(found):
        return {second for start, end in found for second in range(start, end)}

    assert seconds(spans.shared(ours, theirs)) == seconds(ours) & seconds(theirs)
    assert seconds(spans.shared(ours, spans.outside(theirs))) == seconds(ours) - seconds(theirs)

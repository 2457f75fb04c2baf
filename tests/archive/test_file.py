"""The archive's file: old formats, damage, kills, full disks and writers at once."""

import json
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pml_face import Archive
from pml_face.archive import schema
from tests.support.archives import all_tracks, group_of, is_whole, killed_at, sql, state_of
from tests.support.commands import after, start, with_room
from tests.support.videos import ANN, BOB, frames_of

FIXTURES = Path(__file__).parents[1] / "fixtures"
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


@pytest.fixture
def format_1(tmp_path):
    return Path(shutil.copy(FIXTURES / "format-1.pmla", tmp_path))


def test_a_format_1_archive_opens_whole(format_1):
    archive, wanted = Archive(format_1), json.loads((FIXTURES / "format-1.pmla.json").read_text())
    assert json.loads(json.dumps(state_of(archive))) == wanted["tracks"]
    found = archive.find([frames_of(BOB, 0.2)], top=1)
    assert (found[0].person, found[0].match) == ("Bob", True)
    assert archive.recognizer().classify(frames_of(ANN, 0.2)).person == "Ann"
    assert [archive.undo().summary for _ in wanted["changes"]] == wanted["changes"][::-1]


def test_a_format_2_archive_opens_whole(tmp_path):
    archive = Archive(shutil.copy(FIXTURES / "format-2.pmla", tmp_path))
    wanted = json.loads((FIXTURES / "format-2.pmla.json").read_text())
    assert json.loads(json.dumps(state_of(archive))) == wanted["tracks"]
    assert archive.recognizer().classify(frames_of(ANN, 0.2)).person == "Ann"
    assert archive.info().ignored == 1
    assert sql(archive.path, "SELECT made NOT NULL FROM marks ORDER BY 1") == [(0,), (1,)]
    assert [archive.undo().summary for _ in wanted["changes"]] == wanted["changes"][::-1]


def test_a_format_3_archive_opens_whole(tmp_path):
    archive = Archive(shutil.copy(FIXTURES / "format-3.pmla", tmp_path))
    wanted = json.loads((FIXTURES / "format-3.pmla.json").read_text())
    assert json.loads(json.dumps(state_of(archive))) == wanted["tracks"]
    assert archive.info().excluded == ("private*",)
    edits = archive.redaction_edits("v1").edits
    assert (edits.keep, edits.add[0].box) == (("Ann",), (0.1, 0.2, 0.3, 0.4))
    assert [archive.undo().summary for _ in wanted["changes"]] == wanted["changes"][::-1]


def test_a_migration_is_all_or_nothing(format_1, monkeypatch):
    before, added = state_of(Archive(format_1)), "ALTER TABLE videos ADD note TEXT;\n"
    released = schema.MIGRATIONS
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, added + "DELETE FROM nowhere"])
    with pytest.raises(Exception, match="damaged"):
        Archive(format_1)
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, added])
    assert state_of(Archive(format_1)) == before
    assert sql(format_1, "PRAGMA user_version") == [(len(released) + 1,)]


def foreign_database(path):
    path.unlink()
    sql(path, "CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.write_bytes(p.read_bytes()[:20_000]), "cut off or damaged"),
        (lambda p: p.write_bytes(p.read_bytes()[:4096].ljust(p.stat().st_size, b"?")), "damaged"),
        (lambda p: sql(p, "DROP TABLE tracks"), "damaged"),
        (lambda p: sql(p, "PRAGMA user_version = 99"), "newer pml-face"),
        (lambda p: p.write_text("Dear diary, " * 100), "not a pml-face archive"),
        (lambda p: shutil.copy(FIXTURES / "format-1-auto.pml", p), "not a pml-face archive"),
        (foreign_database, "not a pml-face archive"),
    ],
)
def test_a_damaged_or_foreign_file_gets_one_line_and_stays(cli, format_1, demo, spoil, message):
    spoil(format_1)
    before = format_1.read_bytes()
    for command in (["people"], ["label", "Ann", "g1"], ["index", demo.probe]):
        outcome = cli(command[0], format_1, *command[1:])
        assert outcome.fails(1, message)
    assert format_1.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE faces SET features = x'00'",
        "UPDATE groups SET mean = x'0102'",
        "UPDATE fits SET arrays = x'01'",
        "UPDATE fits SET record = '{'",
        "UPDATE settings SET value = '{'",
    ],
)
def test_damage_within_a_row_gets_one_line(cli, format_1, damage):
    Archive(format_1)
    sql(format_1, damage)
    assert cli("find", format_1, "--person", "Ann").fails(1, "damaged")


def test_any_damaged_byte_gives_an_answer_or_one_clear_line(cli, format_1):
    Archive(format_1)
    whole, dice = format_1.read_bytes(), random.Random(0)
    spots = [
        at
        for at in range(len(whole))
        if whole[at] and (at < 12_000 or at % 4096 < 200 or at % 4096 > 3900)
    ]
    refused = 0
    for at in dice.sample(spots, 150):
        format_1.write_bytes(
            whole[:at] + bytes([whole[at] ^ dice.randrange(1, 256)]) + whole[at + 1 :]
        )
        for command in ("people", "export"):
            outcome = cli(command, format_1)
            assert outcome.status == 0 or outcome.fails(1, format_1.name), (at, outcome.err)
            refused += outcome.status
    assert refused > 10


def test_an_old_archive_on_a_read_only_disk_opens_as_it_is(cli, format_1, monkeypatch):
    before, wanted = (
        format_1.read_bytes(),
        json.loads((FIXTURES / "format-1.pmla.json").read_text()),
    )
    monkeypatch.setattr("pml_face.archive.database.Database.is_writable", False)
    assert json.loads(json.dumps(state_of(Archive(format_1)))) == wanted["tracks"]
    assert cli("export", format_1).status == 0
    assert cli("label", format_1, "Ann", "t1").fails(1, "read-only")
    assert format_1.read_bytes() == before


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_label_killed_at_any_moment_is_all_or_nothing(archive, tmp_path):
    archive.label("Ann", group_of(archive, ANN))
    before, bobs = state_of(archive), group_of(archive, BOB)
    finished = Archive(shutil.copy(archive.path, tmp_path / "finished.pmla"))
    finished.label("Bob", bobs)
    statement = 0
    while state_of(archive) == before and killed_at(statement, lambda: archive.label("Bob", bobs)):
        assert is_whole(archive.path)
        statement += 9
    assert statement > 50
    assert state_of(archive) == state_of(finished)


@posix_only
@pytest.mark.parametrize("step", ["store.insert_tracks", "index.merge", "videos.take_stock"])
def test_a_killed_index_goes_on_where_it_was(hog_archive, demo, step):
    hog_archive.label("Ann", group_of(hog_archive, ANN))
    before, more = state_of(hog_archive), [demo.probe, demo.people / "s27"]
    prelude = (
        f"import os; from pml_face.archive import {step.split('.')[0]}; real = {step}\n"
        f"{step} = lambda *a: (real(*a), os.kill(os.getpid(), 9))"
    )
    assert start("index", hog_archive.path, *more, command=after(prelude)).wait() == -9
    assert is_whole(hog_archive.path)
    assert before.items() <= state_of(hog_archive).items()
    assert hog_archive.index(more).tracks == len(before) + 4


@posix_only
@pytest.mark.parametrize("command", ["index", "label"])
def test_a_full_disk_gets_one_line_and_loses_no_label(hog_archive, demo, command):
    hog_archive.label("Ann", group_of(hog_archive, ANN))
    before = state_of(hog_archive)
    arguments = [demo.people / "s27"] if command == "index" else ["Bob", group_of(hog_archive, BOB)]
    process = start(command, hog_archive.path, *arguments, command=with_room(40_000))
    errors = process.communicate()[1]
    assert (process.returncode, errors.count("Error:")) == (1, 1)
    assert "the disk is full" in errors
    assert is_whole(hog_archive.path)
    assert state_of(hog_archive) == before


def test_writers_at_once_all_take_effect_and_readers_go_on(hog_archive, demo):
    tracks = [each.track for each in all_tracks(hog_archive)][:4]
    indexers = [start("index", hog_archive.path, demo.people) for _ in range(2)]
    labellers = [start("label", hog_archive.path, f"Name {t}", t) for t in tracks[:2]]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda t: Archive(hog_archive.path).label(f"Name {t}", t), tracks[2:]))
    assert hog_archive.find(demo.probe)[0].match
    assert [process.wait() for process in indexers + labellers] == [0] * 4
    assert [hog_archive.tracks(t)[0].person for t in tracks] == [f"Name {t}" for t in tracks]
    assert hog_archive.info().videos == 19
    assert is_whole(hog_archive.path)

"""The table of people and groups, and their contact sheet."""

import re

from pml_face.cli import people
from tests.support.archives import all_tracks, group_of
from tests.support.videos import ANN, BOB, CAT


def test_the_table_has_the_largest_groups_each_with_a_place_to_look(archive, cli, monkeypatch):
    monkeypatch.setattr(people, "_GROUPS_IN_A_TABLE", 2)
    archive.label("Cat", group_of(archive, CAT))
    everybody, tracks = archive.people(), {each.track: each for each in all_tracks(archive)}
    groups = sorted((each for each in everybody if not each.person), key=lambda e: -e.seconds)
    printed = cli("people", archive.path).out
    rows = re.findall(r"(?m)^([pg]\d+) .* (\S+) 0:(\S+) (\w+) *$", printed)
    assert [key for key, *_ in rows if key != "p1"] == [each.id for each in groups[:2]]
    assert len(rows) == 3
    for key, video, seconds, side in rows:
        clearest = tracks[archive.person(key).face]
        assert video == clearest.video
        assert clearest.start <= float(seconds) < clearest.end
        box = archive.boxes(clearest.video_id, clearest.start, clearest.end)[clearest.track][0]
        middle = (box[2] + box[4]) / 2
        assert side == ("left" if middle < 0.4 else "right" if middle > 0.6 else "centre")
    assert f"leaves out {len(groups) - 2} smaller group" in printed
    assert "leaves out" not in cli("people", archive.path, "--top", 9).out
    assert len(cli("people", archive.path, "--json").json) == len(everybody)


def test_the_contact_sheet_shows_each_ones_own_faces(archive, cli, tmp_path, open_page):
    archive.label(name := '<b>"Ann" & co', group_of(archive, ANN))
    sheet = tmp_path / "people.html"
    listed = cli("people", archive.path, "--report", sheet, "--json").json
    page = open_page(sheet)
    assert page.locator(".card").count() == len(listed)
    assert page.locator("#p1 bdi").inner_text() == name
    for each in listed:
        shown = page.locator(f"#{each['id']} img")
        faces = shown.evaluate_all("all => all.map(each => each.naturalWidth && each.alt)")
        assert (faces[0], len(set(faces))) == (each["face"], min(4, each["tracks"]))
        assert set(faces) <= {track.track for track in archive.tracks(each["id"])}

    archive.ignore(ignored := group_of(archive, BOB))
    assert cli("people", archive.path, "--ignored", "--report", sheet).status == 0
    assert open_page(sheet).locator(f"#{ignored} img").count() == archive.ignored()[0].tracks
    assert cli("people", archive.path, "--report", archive.path, "--force").fails(2, "in use")
    assert cli("people", archive.path, "--report", sheet, "--by", "video").fails(2, "--report")

"""In the app, a change touches only the faces shown, and can always be taken back."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from pml_face import Archive
from tests.server.write_lock import write_lock
from tests.support.archives import all_tracks, group_of, sql, state_of, track_in
from tests.support.pages import (
    agree,
    choose,
    does,
    is_playing,
    press,
    settles,
    tick,
    type_name,
    visit,
)
from tests.support.videos import ANN, BOB, CAT


@pytest.fixture
def mixed(archive):
    """Ann's group with Cat's two tracks in it, and those."""
    group, cats = group_of(archive, ANN), [track_in(archive, f"{CAT}-{n}").track for n in (1, 2)]
    for each in cats:
        sql(archive.path, f'UPDATE tracks SET "group" = {group[1:]} WHERE id = {each[1:]}')
    return group, cats


def test_a_mixed_group_is_split_and_unticked_faces_are_rejected_only_if_asked(page, archive, mixed):
    (group, cats), before = mixed, state_of(archive)
    visit(page, f"/people/{group}")
    for rejected in (0, 4):
        tick(page, *cats)
        page.get_by_label("The unticked are somebody else").set_checked(rejected > 0)
        type_name(page, page.get_by_label("Name of the ticked faces"), "Cat")
        assert sql(archive.path, "SELECT count(*) FROM labels WHERE NOT is_them") == [(rejected,)]
        assert {each.track for each in all_tracks(archive) if each.confirmed} == set(cats)
        press(page, "Undo", "Undone")
        assert state_of(archive) == before
    for button, groups in (("Split", 1), ("Not them", 2)):
        tick(page, *cats)
        press(page, button, "Split off 2 faces")
        assert len({archive.tracks(each)[0].group for each in cats} - {group}) == groups
        does(page, lambda: page.keyboard.press("Control+z"), "Undone")
        assert state_of(archive) == before


def test_a_card_confirms_only_its_ticked_faces_and_any_page_undoes_that(page, archive, mixed):
    page.allowed.append("404")  # the page of somebody who is no more
    for address in ("/people/p1", "/review", "/videos/v1", "/archive"):
        visit(page, "/")
        card = page.locator(f"[data-key={mixed[0]}]")
        odd, *shown = (each.get_attribute("data-play") for each in card.locator(".face").all())
        card.locator(".tick").first.uncheck()
        expect(card.get_by_text("Unticked faces will be marked")).to_be_visible()
        type_name(page, card.locator("[name=person]"), "Ann", "Marked 3 faces")
        assert {each.track for each in all_tracks(archive) if each.confirmed} == set(shown)
        assert archive.tracks(odd)[0].person is None
        visit(page, address)
        does(page, lambda: choose(page, "History", "Undo"), "Undone: Marked 3 faces as Ann")
        expect(page.locator("#notice")).not_to_have_class("problem")
        assert archive.names() == []


def test_keys_wait_for_a_slow_save_and_a_double_click_saves_once(page, archive):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", track_in(archive, f"{BOB}-1").track)
    visit(page, "/review")
    with write_lock(archive.path):
        for key in "ynu":
            page.keyboard.press(key)
    expect(page.locator("#notice")).to_contain_text(re.compile("Undone: .* as not"))
    settles(page)
    expect(page.locator("#history li:not(.undone)")).to_have_count(3)
    page.keyboard.press("u")
    expect(page.locator("#history li:not(.undone)")).to_have_count(2)
    does(page, page.get_by_role("button", name="Yes").dblclick, "Marked")
    expect(page.locator("#history li:not(.undone)")).to_have_count(3)
    does(page, page.get_by_role("button", name="Undo", exact=True).dblclick, "Undone")
    expect(page.locator("#history li:not(.undone)")).to_have_count(2)


def test_undo_and_redo_take_only_the_change_that_is_written_beside_them(page, archive):
    page.allowed += ["404", "409"]
    archive.label("Cat", group_of(archive, CAT))
    ann, before = track_in(archive, f"{ANN}-1"), state_of(archive)
    visit(page, f"/videos/{ann.video_id}")
    does(page, lambda: page.keyboard.press("Control+z"), "This tab has nothing to undo")
    page.locator(".box:visible").click()
    type_name(page, page.get_by_label("Name of this face"), "Ann")
    after = state_of(archive)
    for button, notice, state in [("Undo", "Undone", before), ("Redo", "Redone", after)] * 2:
        press(page, button, f"{notice}: Marked 1 face as Ann")
        page.keyboard.press("Space")
        is_playing(page, after=0)
        page.keyboard.press("Space")
        settles(page)
        assert state_of(archive) == state
    does(page, lambda: page.keyboard.press("Control+z"), "Undone")
    does(page, lambda: page.keyboard.press("Control+Shift+z"), "Redone")
    archive.label("Bob", group_of(archive, BOB))
    press(page, "Undo", "no longer the last change")

    visit(page, "/forget/p3")
    page.get_by_label("Only the name").check()
    press(page, "Forget the name", "Forgot the name Bob")
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    does(page, lambda: page.keyboard.press("Control+z"), "This tab has nothing to undo")
    assert archive.names() == ["Ann", "Cat"]


def test_back_returns_to_the_question_that_it_undoes_and_goes_no_further(page, archive):
    for name, person in (("Ann", ANN), ("Bob", BOB), ("Cat", CAT)):
        archive.label(name, track_in(archive, f"{person}-1").track)
    before, asked = state_of(archive), []
    visit(page, "/review")
    for key in "ny":
        asked.append(page.locator(".question:visible").get_attribute("data-person"))
        does(page, lambda key=key: page.keyboard.press(key), asked[-1])
    press(page, "Undo", "Undone")
    expect(page.locator(".question:visible")).to_have_attribute("data-person", asked[1])
    with write_lock(archive.path):  # so that the answer is given before the undo is saved
        for key in "uy":
            page.keyboard.press(key)
    settles(page)
    assert archive.info().undo.endswith(f"s as {asked[0]}")
    does(page, lambda: page.keyboard.press("u"), "Undone")
    does(page, lambda: page.keyboard.press("u"), "answered nothing on this page")
    assert state_of(archive) == before


def test_the_notice_covers_no_answer_in_review(page, archive):
    for name, person in (("Ann", ANN), ("Bob", BOB)):
        archive.label(name, track_in(archive, f"{person}-1").track)
    visit(page, "/review")
    does(page, lambda: page.keyboard.press("y"), "Marked")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 500})
        notice, answers = (page.locator(e).bounding_box() for e in ("#status", ".answers:visible"))
        assert notice["y"] + notice["height"] <= answers["y"]


def test_overruling_a_name_or_merging_is_asked_first_and_look_alikes_are_offered(page, archive):
    page.allowed += ["404", "428"]
    archive.label("Ann", (first := track_in(archive, f"{ANN}-1")).track)
    visit(page, f"/search?like={first.track}")
    for button, notice, name in [
        ("Cancel", "Nothing was changed", "Ann"),
        ("Go on", "Marked", "Eve"),
    ]:
        tick(page, first.track)
        page.get_by_label("Name", exact=True).fill("Eve")
        page.keyboard.press("Enter")
        agree(page, "Ann would lose 1 confirmed face", button, notice)
        assert archive.tracks(first.track)[0].person == name

    visit(page, "/people/p2")
    archive.label("Bob", group_of(archive, BOB))  # of which that page knows nothing
    choose(page, "More", "Rename")
    page.keyboard.type("Bob\n")
    agree(page, "Eve would be merged", "Cancel", "Nothing was changed")

    archive.label("Eva", track_in(archive, f"{ANN}-2").track)
    visit(page, "/same")
    expect(page.locator(".question:visible")).to_contain_text(re.compile("merges Ev. into Ev."))
    does(page, lambda: page.keyboard.press("n"), "as not Ev")
    visit(page, "/same")
    expect(page.locator("[data-merged^=Ev][data-person^=Ev]")).to_have_count(0)
    archive.undo()
    visit(page, "/same")
    does(page, lambda: page.keyboard.press("y"), "Merged Ev")
    assert len(archive.names()) == 3


def test_an_erasure_counts_what_is_ticked_and_offers_nobody_elses_face(page, archive):
    page.allowed += ["404", "409"]
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", track_in(archive, f"{BOB}-1").track)
    archive.label("Cat", track_in(archive, f"{CAT}-1").track)
    near, spared, _ = (each.track for each in archive.tracks("p1", confirmed=False))
    archive.label("Ann", near)
    visit(page, "/forget/p1")
    page.get_by_label("Only the name").check()
    archive.rename("Cat", "Ann")
    press(page, "Forget the name", "that person has been changed meanwhile")
    archive.undo()
    before, cat = state_of(archive).keys(), track_in(archive, f"{CAT}-2").track
    archive.label("Cat", cat, is_them=False)
    archive.ignore([near, cat])  # a face that is ignored together with one of hers is a near miss

    visit(page, "/forget/p1")
    page.get_by_label("The name, and their faces").check()
    offered = {each.get_attribute("value") for each in page.locator(".tick").all()}
    assert {archive.tracks(each)[0].person for each in offered} <= {"Ann", None}
    expect(page.locator("#near .tick")).to_have_count(1)
    assert page.locator("#erasure .face").first.bounding_box()["width"] >= 140
    page.locator(f"[data-play={spared}]").click()
    is_playing(page, after=0)
    page.keyboard.press("Escape")
    for box, count in [(cat, 5), (spared, 4)]:
        page.locator(f".tick[value={box}]").click()
        expect(page.locator("#forgetting .danger")).to_have_text(f"Forget, and erase {count} faces")
    press(page, "Forget, and erase 4 faces", "Forgot Ann and erased 4 faces")
    left = {f"t{number}" for (number,) in sql(archive.path, "SELECT id FROM tracks")}
    assert before - left == offered - {spared}


def test_a_spared_face_stays_spared_when_forgetting_is_refused(page, archive):
    page.allowed.append("409")
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    spared = track_in(archive, f"{ANN}-2").track
    visit(page, "/forget/p1")
    page.get_by_label("The name, and their faces").check()
    page.locator(f".tick[value={spared}]").uncheck()
    archive.label("Ann", spared)  # which moves it to another list
    press(page, "Forget, and erase 3 faces", "changed meanwhile")
    press(page, "Forget, and erase 3 faces", "Forgot Ann")
    assert spared in state_of(archive)


def test_an_old_tab_brings_nobody_back_and_overrules_nothing(page, archive):
    page.allowed += ["404", "409"]
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    guess, bobs = track_in(archive, f"{ANN}-2").track, group_of(archive, BOB)
    visit(page, "/people/p1")
    archive.rename("Ann", "Anna")
    tick(page, guess)
    press(page, "Confirm", "Ann has been renamed or forgotten")
    expect(page.locator("h1")).to_have_text("Anna")
    archive.label("Cat", guess)
    press(page, "Confirm", "those faces have been changed")
    assert archive.tracks(guess)[0].person == "Cat"
    archive.label("Cat", track_in(archive, f"{CAT}-1").track)
    does(page, lambda: choose(page, "History", "Undo"), "no longer the last change")
    visit(page, "/")
    archive.forget("Anna", tracks=False)
    type_name(page, page.get_by_label(f"Name of group {bobs}"), "Anna", "renamed or forgotten")
    assert archive.names() == ["Cat"]


def test_neither_back_nor_a_hasty_undo_touches_what_another_tab_did(page, archive):
    page.allowed.append("409")
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    first, second, _ = (each.track for each in archive.tracks("p1", confirmed=False))
    visit(page, "/people/p1")
    tick(page, first)
    visit(page, "/review")
    archive.label("Ann", first, is_them=False)
    with write_lock(archive.path):
        for key in "yu":
            page.keyboard.press(key)
    expect(page.locator("#notice")).to_contain_text("have been changed")
    settles(page)
    expect(page.locator("#history li:not(.undone)")).to_have_count(2)
    page.go_back()
    expect(page.locator("#rejected figure")).to_have_count(1)
    expect(page.locator(f"input[value={second}]")).not_to_be_checked()


def test_a_failed_request_leaves_a_page_that_is_true(page, archive):
    page.allowed.append("ERR_FAILED")
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    visit(page, "/review")
    page.route("**/api/label", lambda route: route.abort(), times=1)
    does(page, lambda: page.keyboard.press("y"), "does not answer")
    expect(page.locator("h2:visible")).to_have_text("Are these Ann?")

    page.route("**/api/label", lambda route: route.fetch() and route.abort(), times=1)
    page.keyboard.press("y")  # which is saved, though its answer is lost
    expect(page.locator(".empty")).to_contain_text("nothing to ask")
    page.route("**/review*", lambda route: route.abort(), times=1)
    does(page, lambda: choose(page, "History", "Undo"), "may be out of date")
    expect(page.locator("main")).to_have_attribute("inert", "")
    assert archive.person("p1").confirmed_tracks == 1


def test_a_page_from_before_a_restore_changes_nothing(archive, page, tmp_path):
    page.allowed.append("412")
    archive.backup(tmp_path / "backup.pmla")
    visit(page, "/")
    Archive.restore(tmp_path / "backup.pmla", archive.path)
    field = page.locator(".card [name=person]").first
    type_name(page, field, "Ann", "a backup has been restored")
    assert archive.names() == []
    type_name(page, field, "Ann")
    assert archive.names() == ["Ann"]


def test_a_pattern_is_left_out_until_the_user_lifts_it(archive, page, footage, demo):
    shutil.copy(demo.probe, footage / "private.mp4")
    archive.index(footage, exclude="private*")
    visit(page, "/add")
    page.get_by_label("Folder", exact=True).fill(str(footage))
    page.get_by_label("Stop leaving out").check()
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#job")).to_contain_text("Added 1 video")
    expect(page.get_by_label("Stop leaving out")).to_have_count(0)

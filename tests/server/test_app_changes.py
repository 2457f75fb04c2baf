"""In the app, a change touches only the faces shown, and can always be taken back."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from pml_face import Archive
from tests.server.write_lock import write_lock
from tests.support.archives import all_tracks, group_of, sql, state_of, track_in
from tests.support.pages import does, press, settles, tick, type_name, visit
from tests.support.videos import ANN, BOB, CAT


@pytest.fixture
def mixed(archive):
    """Ann's group with Cat's two tracks in it, and those."""
    group, cats = group_of(archive, ANN), [track_in(archive, f"{CAT}-{n}").track for n in (1, 2)]
    for each in cats:
        sql(archive.path, f'UPDATE tracks SET "group" = {group[1:]} WHERE id = {each[1:]}')
    return group, cats


def test_a_mixed_group_is_split_and_the_faces_left_unticked_get_no_name(page, archive, mixed):
    (group, cats), before = mixed, state_of(archive)
    visit(page, f"/people/{group}")
    tick(page, *cats)
    type_name(page, page.get_by_label("Name of the ticked faces"), "Cat", "and left out 4")
    assert {each.track for each in all_tracks(archive) if each.person} == set(cats)
    expect(page.locator("figure")).to_have_count(4)
    press(page, "Undo", "Undid")
    assert state_of(archive) == before
    for button, groups in (("Split", 1), ("Not them", 2)):
        tick(page, *cats)
        press(page, button, "Split off 2 faces")
        assert len({archive.tracks(each)[0].group for each in cats} - {group}) == groups
        does(page, lambda: page.keyboard.press("Control+z"), "Undid")
        assert state_of(archive) == before


def test_a_card_confirms_only_its_own_faces_and_any_page_undoes_that(page, archive, mixed):
    page.allowed.append("404")  # the page of somebody who is no more
    for address in ("/people/p1", "/review", "/videos/v1", "/archive"):
        visit(page, "/")
        card = page.locator(f"[data-key={mixed[0]}]")
        shown = {each.get_attribute("data-play") for each in card.locator(".face").all()}
        type_name(page, card.locator("input"), "Ann", "Marked 4 faces")
        assert {each.track for each in all_tracks(archive) if each.confirmed} == shown
        visit(page, address)
        press(page, "Undo", "Undid this: Marked 4 faces as Ann")
        expect(page.locator("#notice")).not_to_have_class("problem")
        assert archive.names() == []


def test_keys_wait_for_a_slow_save_and_a_double_click_saves_once(page, archive):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", track_in(archive, f"{BOB}-1").track)
    visit(page, "/review")
    with write_lock(archive.path):
        for key in "ynu":
            page.keyboard.press(key)
    expect(page.locator("#notice")).to_contain_text(re.compile("Undid this: .* as not"))
    settles(page)
    expect(page.locator("#history li")).to_have_count(3)
    page.keyboard.press("u")
    expect(page.locator("#history li")).to_have_count(2)
    does(page, page.get_by_role("button", name="Yes").dblclick, "Marked")
    expect(page.locator("#history li")).to_have_count(3)
    does(page, page.get_by_role("button", name="Undo", exact=True).dblclick, "Undid")
    expect(page.locator("#history li")).to_have_count(2)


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
    press(page, "Undo", "no longer the last change")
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
    expect(page.locator("#history li")).to_have_count(2)
    page.go_back()
    expect(page.locator("#rejected figure")).to_have_count(1)
    expect(page.locator(f"input[value={second}]")).not_to_be_checked()


def test_a_failed_request_leaves_a_page_that_is_true(page, archive):
    page.allowed.append("ERR_FAILED")
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    visit(page, "/review")
    page.route("**/api/label", lambda route: route.abort(), times=1)
    does(page, lambda: page.keyboard.press("y"), "does not answer")
    expect(page.locator("h1:visible")).to_have_text("Are these Ann?")

    page.route("**/api/label", lambda route: route.fetch() and route.abort(), times=1)
    page.keyboard.press("y")  # which is saved, though its answer is lost
    expect(page.locator(".empty")).to_contain_text("nothing to ask")
    page.route("**/review*", lambda route: route.abort(), times=1)
    does(page, lambda: page.keyboard.press("u"), "may be out of date")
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
    page.get_by_label("Folder").fill(str(footage))
    page.get_by_label("Stop leaving out").check()
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#job")).to_contain_text("Added 1 video")
    expect(page.get_by_label("Stop leaving out")).to_have_count(0)

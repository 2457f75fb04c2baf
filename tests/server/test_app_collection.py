"""Photos and questions in the browser."""

import zipfile

import av
from playwright.sync_api import expect

from tests.support.archives import group_of
from tests.support.pages import MARKUP, choose, download, is_playing, settles, type_name, visit
from tests.support.photos import LEFT, confirmed, photo, xmp
from tests.support.videos import ANN, BOB, CAT


def test_photos_are_a_timeline_in_which_they_are_viewed_and_named(archive, footage, page):
    photo(footage / "pair.jpg", ANN, BOB, xmp=xmp((MARKUP, LEFT)), date="2019:07:04 12:00:00")
    photo(footage / "later.jpg", ANN, date="2021:01:02 12:00:00")
    photo(footage / "any.jpg", CAT)
    archive.index(footage)
    visit(page, "/photos")
    expect(page.locator(".photos h2")).to_have_text(["January 2021", "July 2019", "No date"])
    expect(page.locator(".photos .name")).to_have_text([f"{MARKUP}?", MARKUP])
    page.get_by_role("link", name="later.jpg").click()
    expect(page.locator("#viewer .box.guessed")).to_have_count(1)
    for key, name in [("ArrowRight", "pair"), ("ArrowRight", "any"), ("ArrowLeft", "pair")]:
        page.keyboard.press(key)
        expect(page.locator("#viewer h2")).to_have_text(f"{name}.jpg")
    page.get_by_role("link", name="Open to edit").click()
    expect(page.locator("#player .box:visible")).to_have_count(2)
    page.locator(".box:visible").filter(has_not_text=MARKUP).click()
    type_name(page, page.get_by_label("Name of this face"), "Bob")
    assert confirmed(archive) == {("pair.jpg", MARKUP, True), ("pair.jpg", "Bob", False)}

    visit(page, "/people/p2")
    page.locator("#companions a", has_text=MARKUP).click()
    expect(page.locator("#found .tile", has_text="pair.jpg").locator(".name")).to_have_count(2)
    settles(page)
    with zipfile.ZipFile(download(page, lambda: choose(page, "Export", "XMP sidecars"))) as packed:
        assert b"Bob" in packed.read("pair.jpg.xmp")
    expect(page.locator("#notice")).to_contain_text(f"Unpack it into {footage},")


def test_a_question_gives_moments_that_play_in_place_a_reel_and_a_chart(archive, page):
    page.allowed.append("409")
    archive.label("王小明", group_of(archive, ANN))
    visit(page, "/moments")
    page.locator("[name=person]").first.fill("王小明")
    page.locator("[name=video]").fill("meeting.*")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#found .tile")).to_have_count(2)
    page.get_by_role("button", name="Play meeting.mp4").last.click()
    is_playing(page, after=10)
    expect(page.locator(".tile:last-child video")).to_be_visible()
    with av.open(str(download(page, lambda: choose(page, "Export", "One reel")))) as reel:
        assert reel.duration / av.time_base > 1
    visit(page, "/screen-time")
    expect(page.locator("#chart th[scope=col]")).to_have_text(["Video", "王小明"])
    visit(page, "/moments?person=Anm")
    expect(page.locator("main .problem")).to_contain_text("Unknown person")

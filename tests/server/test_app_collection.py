"""Photos and questions in the browser."""

import zipfile

import av
from playwright.sync_api import expect

from tests.support.archives import group_of
from tests.support.pages import MARKUP, settles, type_name, visit
from tests.support.photos import LEFT, confirmed, photo, xmp
from tests.support.videos import ANN, BOB


def download(page, button):
    with page.expect_download() as made:
        page.get_by_role("button", name=button).click()
    return made.value.path()


def test_a_photo_is_named_by_a_click_and_its_people_are_found_together(archive, footage, page):
    photo(footage / "pair.jpg", ANN, BOB, xmp=xmp((MARKUP, LEFT)), date="2019:07:04 12:00:00")
    archive.index(footage)
    visit(page, "/photos?q=2019")
    page.get_by_text("pair.jpg").click()
    expect(page.locator(".box:visible")).to_have_count(2)
    page.locator(".box:visible").filter(has_not_text=MARKUP).click()
    type_name(page, page.get_by_label("Name of this face"), "Bob")
    assert confirmed(archive) == {("pair.jpg", MARKUP, True), ("pair.jpg", "Bob", False)}

    visit(page, "/people/p2")
    page.locator("#companions a", has_text=MARKUP).click()
    expect(page.locator("#found tr", has_text="pair.jpg")).to_have_count(2)
    settles(page)
    page.get_by_text("Download", exact=True).click()
    with zipfile.ZipFile(download(page, "XMP sidecars")) as packed:
        assert b"Bob" in packed.read("pair.jpg.xmp")


def test_a_question_gives_its_moments_a_reel_and_a_chart(archive, page):
    archive.label("Ann", group_of(archive, ANN))
    visit(page, "/moments")
    page.locator("[name=person]").first.fill("Ann")
    page.locator("[name=video]").fill(f"{ANN}-1.*")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#found tr")).to_have_count(1)
    settles(page)
    page.wait_for_function("() => document.querySelector('#chart').naturalWidth > 0")
    page.get_by_text("Download", exact=True).click()
    with av.open(str(download(page, "Reel (MP4)"))) as reel:
        assert reel.duration / av.time_base > 1
    visit(page, "/moments?person=Anm")
    expect(page.locator("main .problem")).to_contain_text("Unknown person")

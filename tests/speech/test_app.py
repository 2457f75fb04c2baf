"""The transcript in the browser."""

from playwright.sync_api import expect

from tests.server.conftest import page, server  # noqa: F401
from tests.speech.script import ANNS, NOBODYS
from tests.support.archives import state_of
from tests.support.pages import (
    MARKUP,
    choose,
    does,
    download,
    press,
    serious_faults,
    settles,
    visit,
)


def test_words_lead_to_their_line_beside_the_player_which_follows_the_names(archive, page):  # noqa: F811
    archive.label(MARKUP, archive.transcript()[0].track)
    visit(page, "/")
    page.get_by_role("searchbox").fill("JERRY")
    page.keyboard.press("Enter")
    expect(page.locator("#said a")).to_contain_text([ANNS[1]])
    page.locator("#said a").click()
    settles(page)
    current = page.locator("#transcript [aria-current]")
    expect(current).to_contain_text(f"{MARKUP}?{ANNS[1]}")
    assert (
        page.locator("#transcript").bounding_box()["x"]
        > page.locator("#player").bounding_box()["width"]
    )
    page.get_by_role("button", name=NOBODYS).click()
    expect(current).to_contain_text(NOBODYS)
    page.wait_for_function("Math.abs(document.querySelector('video').currentTime - 6.2) < 0.1")
    does(page, lambda: choose(page, "History", "Undo"), "Undone")
    expect(page.locator("#transcript li").first).to_contain_text("Unnamed")


def test_a_line_is_confirmed_given_to_anybody_and_reworded(archive, page):  # noqa: F811
    def edit(number, speaker, notice, words=None):
        page.get_by_role("button", name="Edit this line").nth(number).click()
        page.get_by_label("Speaker", exact=True).fill(speaker)
        if words:
            page.get_by_role("textbox", name="Words").fill(words)
        press(page, "Save", notice)

    archive.label("Ann", archive.transcript()[0].track)
    faces = state_of(archive)
    visit(page, "/videos/v1")
    expect(page.locator("#transcript .name.guess")).to_have_count(2)
    press(page, "Confirm this speaker", "Gave 1 line to Ann")
    edit(1, "", "not said by Ann")
    edit(3, "Narrator", "Gave 1 line to Narrator", MARKUP)
    expect(page.locator("#transcript .name")).to_have_text(["Ann", "Narrator"])
    expect(page.locator("#transcript .words").last).to_have_text(MARKUP)
    assert state_of(archive) == faces
    text = download(page, lambda: choose(page, "Export", "Transcript")).read_text("utf-8")
    assert f"[0:06.2] Narrator: {MARKUP}" in text
    assert serious_faults(page) == []
    visit(page, "/people/p2")
    expect(page.locator("#owner")).to_contain_text("speaking for 0:02")
    expect(page.locator("#owner").get_by_role("link", name="Moments")).to_have_count(0)
    expect(page.locator("#said a")).to_contain_text([MARKUP])
    visit(page, "/forget/p2")
    page.get_by_label("The name, and their faces").check()
    press(page, "Forget, and erase 0 faces and what they say", "Forgot Narrator")
    assert MARKUP not in [each.text for each in archive.transcript()]


def test_a_refused_edit_keeps_what_was_typed_and_saves_no_half_of_it(archive, page):  # noqa: F811
    page.allowed += ["400", "409", "422"]
    visit(page, "/videos/v1")
    archive.reword("l1", "From another tab")
    page.get_by_role("button", name="Edit this line").first.click()
    page.get_by_label("Speaker", exact=True).fill("Eve")
    words = page.get_by_role("textbox", name="Words")
    for typed, refusal in [("Mine", "changed meanwhile"), (" ", "line must have")]:
        words.fill(typed)
        press(page, "Save", refusal)
        expect(page.get_by_role("alert")).to_contain_text(refusal)
        expect(words).to_have_value(typed)
        assert archive.names() == []
    words.fill("Mine")
    press(page, "Save", "Gave 1 line to Eve")
    assert [each.text for each in archive.transcript(person="Eve")] == ["Mine"]

"""Working the app as a user does."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="alert(1)">'


def settles(page):
    expect(page.locator("nav")).to_be_visible()
    page.wait_for_load_state()  # a user sees nothing until the scripts have run
    expect(page.locator("body")).not_to_have_class("busy")


def visit(page, address):
    page.goto(address)
    settles(page)


def does(page, action, notice):
    action()
    expect(page.locator("#notice")).to_contain_text(notice)
    settles(page)


def press(page, button, notice):
    does(page, page.get_by_role("button", name=button, exact=True).first.click, notice)


def choose(page, menu, item):
    page.get_by_role("button", name=menu, exact=True).click()
    page.locator(".menu:popover-open").get_by_text(item).first.click()


def agree(page, question, button, notice):
    expect(page.locator("#asking")).to_contain_text(question)
    does(page, page.locator("#asking").get_by_role("button", name=button).click, notice)


def download(page, action):
    with page.expect_download() as made:
        action()
    settles(page)
    return made.value.path()


def type_name(page, field, name, notice=None):
    settles(page)
    field.fill(name)
    does(page, lambda: field.press("Enter"), notice or name)


def tick(page, *tracks):
    for track in tracks:
        page.locator(f"input[value={track}]").check()


def serious_faults(page):
    """Each rule of axe that the page breaks seriously, with the first element that does."""
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    return [
        (f["id"], f["nodes"][0]["html"]) for f in found if f["impact"] in ("serious", "critical")
    ]


def is_playing(page, after):
    page.wait_for_function(
        "after => (v => v && !v.paused && v.currentTime > after)(document.querySelector('video'))",
        arg=after,
    )

"""Working the app as a user does."""

from playwright.sync_api import expect

MARKUP = '<img src=x onerror="alert(1)">'


def settles(page):
    expect(page.locator("#status")).to_be_visible()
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


def type_name(page, field, name, notice=None):
    settles(page)
    field.fill(name)
    does(page, lambda: field.press("Enter"), notice or name)


def tick(page, *tracks):
    for track in tracks:
        page.locator(f"input[value={track}]").check()


def is_playing(page, after):
    page.wait_for_function(
        "after => (v => v && !v.paused && v.currentTime > after)(document.querySelector('video'))",
        arg=after,
    )

"""Everybody can use every page, and a read-only link changes nothing."""

import re

import httpx
from playwright.sync_api import expect

from tests.support.archives import group_of, track_in
from tests.support.pages import is_playing, serious_faults, settles, tick, visit
from tests.support.photos import photo
from tests.support.serving import Server
from tests.support.videos import ANN, BOB


def test_every_page_fits_a_phone_and_has_no_serious_fault_of_accessibility(page, archive, footage):
    photo(footage / f"{'A_long_name_' * 9}.jpg", ANN, date="2019:07:04 12:00:00")
    archive.index(footage)
    ann = track_in(archive, f"{ANN}-1")
    archive.label("Wolfeschlegelsteinhausenbergerdorff" * 2, ann.track)
    archive.label("Twin", track_in(archive, f"{ANN}-2").track)
    states = {
        "/": page.get_by_role("button", name="History").click,
        "/people": None,
        "/people/p1": lambda: tick(page, ann.track),
        f"/people/{group_of(archive, BOB)}": page.get_by_role("button", name="Export").click,
        "/forget/p1": page.get_by_label("The name, and their faces").check,
        "/review": None,
        "/same": None,
        "/videos": None,
        "/videos/v1": None,
        f"/videos/{ann.video_id}": page.locator(".box:visible").click,
        "/photos": page.locator("[data-view]").click,
        "/moments": page.locator("[data-action=play-here]").first.click,
        "/screen-time": None,
        "/search?q=o": None,
        f"/search?like={ann.track}": None,
        "/add": None,
        "/archive": None,
    }
    for address, act in states.items():
        for scheme, width in [("light", 1280), ("dark", 360)]:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 720})
            if scheme == "light":
                visit(page, address)
            elif act:
                act()
                settles(page)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, address
            assert serious_faults(page) == [], (address, scheme)
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert [rule for rule, _ in serious_faults(page)] == ["button-name"]


def test_a_read_only_link_searches_and_watches_and_changes_nothing(page, server, archive, demo):
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    with Server(archive.path, "--read-only") as shared:
        before = archive.path.read_bytes()
        page.goto(shared.link)
        home = page.url.rstrip("/")
        expect(page.locator("nav a")).to_have_text(["People", "Videos", "Photos", "Moments"])
        for address in ("/", "/people/p1", "/videos/v1", "/search?q=ann"):
            visit(page, home + address)
            editing = "[name=person], .tick, #history, form[data-action], [data-action=remove]"
            expect(page.locator(editing)).to_have_count(0)
        page.locator("#photo").set_input_files(demo.probe)
        page.locator("#matches .face").first.click()
        is_playing(page, after=0)

        assert page.request.post(f"{home}/api/undo").status == 403
        paths = shared.client.get("/openapi.json").json()["paths"]
        posted = {re.sub("{.*}", "v1", path) for path, own in paths.items() if "post" in own}
        passed = {path for path in posted if shared.client.post(path).status_code != 403}
        assert passed == {f"/api/{n}" for n in ("classify", "verify", "faces", "find", "searches")}
        for address in ("/api/backup", "/api/folders", "/api/export?form=xmp", "/forget/p1"):
            assert shared.client.get(address).status_code == 403
        for address in ("/redact/v1", "/api/redaction", "/api/videos/v1/redaction/edits"):
            assert shared.client.get(address).status_code == 403
        assert shared.client.get("/api/export?form=csv").is_success
        assert archive.path.read_bytes() == before

    # Both were started with one token, which the link must not give away.
    viewer = {"Authorization": f"Bearer {httpx.URL(shared.link).params['token']}"}
    with server.new_client(viewer) as client:
        assert client.post("/api/undo").status_code == 401

"""A page in Chromium, against the real server."""

import pytest
from playwright.sync_api import expect

from tests.support.serving import Server

expect.set_options(timeout=60_000)


@pytest.fixture
def archive(hog_archive):
    """The server is another process, which lacks the tests' own embedder."""
    return hog_archive


@pytest.fixture
def server(archive, footage):
    with Server(archive.path, "--folder", footage) as running:
        yield running


@pytest.fixture
def page(browser, server):
    """Fails the test if a script does, or a request that the test has not allowed to."""
    context, faults = browser.new_context(base_url=server.address), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("dialog", faults.append)
    context.on("console", lambda note: note.type == "error" and faults.append(note.text))
    page = context.new_page()
    # An address without the secret path is refused, and the refusal leads on to that path.
    page.allowed = ["401"]
    page.goto(server.link)
    yield page
    context.close()
    assert not [each for each in faults if not any(word in str(each) for word in page.allowed)]

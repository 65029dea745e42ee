"""Chromium, and an application on a loopback port for it to open."""

import shutil
import socket
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

HIGHLIGHTED = """() => [...document.querySelector("iframe")?.contentWindow.CSS.highlights ?? []]
    .filter(([name]) => name !== "revealed").flatMap(([, ranges]) => [...ranges].map(String))"""

# The revealed value, if it is on the screen with nothing over it.
IN_VIEW = """() => {
    const frame = document.querySelector("iframe"), outer = frame?.getBoundingClientRect();
    const [range] = frame?.contentWindow.CSS.highlights.get("revealed") ?? [], box = range?.getClientRects()[0];
    const top = box && frame.contentDocument.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
    const isOnScreen = box && outer.top + box.top > 0 && outer.top + box.top < innerHeight;
    return isOnScreen && top?.contains(range.startContainer) && top.localName !== "html" && String(range);
}"""


@contextmanager
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def served(app):
    """Yield the application's address. The socket listens already, so a request waits for the server to start."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def type_into(box, text):
    """Replace what a box holds by pressing keys, which `fill` does not do."""
    box.click()
    box.press("Control+a")
    box.press_sequentially(text) if text else box.press("Delete")


def eventually(page, look, expected):
    """Assert what `look` returns, giving the browser a minute to get there."""
    deadline = time.monotonic() + 60
    while look() != expected and time.monotonic() < deadline:
        page.wait_for_timeout(50)
    assert (seen := look()) == expected, seen


def expect_highlights(page, texts):
    eventually(page, lambda: page.evaluate(HIGHLIGHTED), texts)

"""review.py CHROMIUM URL MARKUP: accepts, edits and rejects three questions, by keyboard alone."""

import sys

from browser import go_through
from playwright.sync_api import expect

CHROMIUM, URL, MARKUP = sys.argv[1:]


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def decides_beside_the_source(page):
    page.goto(URL)
    page.get_by_label("Your name").press_sequentially("a")
    press(page, "Enter")
    expect(page.locator(".passage")).to_have_text(f"Before. The quote. {MARKUP}")
    expect(page.locator("mark")).to_have_text("The quote.")
    press(page, "a")
    for key, text in [("e", "Rather: "), ("l", "New\n")]:
        page.keyboard.press(key)
        page.keyboard.press("Control+Home")
        page.keyboard.type(text)
        page.keyboard.press("Escape")
    page.keyboard.press("2")
    press(page, "ArrowRight")
    expect(page.locator("#drafts")).to_contain_text("question 2")
    press(page, "ArrowLeft")
    page.wait_for_load_state()
    page.locator("body").dispatch_event("keydown", {"key": "r", "repeat": True})
    press(page, "a")
    expect(page.locator("#drafts")).to_be_hidden()
    press(page, "r")
    expect(page.locator(".empty")).to_contain_text("Every question is decided")
    press(page, "ArrowLeft")
    expect(page.locator("h2 .badge")).to_have_text("rejected")
    forged = {"person": "b", "n": "1", "decision": "reject", "pass": "guess"}
    assert not page.request.post(URL, form=forged).ok


go_through(CHROMIUM, (URL.removesuffix("/review"),), decides_beside_the_source)

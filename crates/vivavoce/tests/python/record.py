"""record.py CHROMIUM URL: shows how to set an alarm, by clicking on the live screen."""

import sys

from browser import go_through
from playwright.sync_api import expect

CHROMIUM, URL = sys.argv[1:]
SITE = URL.split("/?")[0]


def stroke(page, start, end, words):
    """Points are in the app's 360 by 800."""
    expect(page.locator("#screen")).to_have_attribute("aria-busy", "false")
    box = page.locator("#screen").bounding_box()
    for (x, y), act in [(start, page.mouse.down), (end, page.mouse.up)]:
        page.mouse.move(box["x"] + box["width"] * x / 360, box["y"] + box["height"] * y / 800)
        act()
    expect(page.locator("#steps li").last).to_contain_text(words)


def needs_its_token(page):
    assert page.request.post(f"{SITE}/orders", data='"finish"').status == 403


def takes_taps_text_and_swipes(page):
    page.goto(URL)
    expect(page.locator("#task")).to_have_text("Alarm")
    stroke(page, (265, 33), (265, 33), 'tap item "+"')
    stroke(page, (180, 125), (180, 125), 'tap field "Time"')
    page.get_by_label("Text for the field").fill("06:10")
    page.get_by_role("button", name="Type").click()
    expect(page.locator("#steps li").last).to_contain_text('type "06:10"')
    stroke(page, (310, 33), (310, 33), 'tap button "Save"')
    expect(page.locator("#listing")).to_contain_text("06:10")
    stroke(page, (200, 110), (100, 110), "swipe left on item")
    page.get_by_role("button", name="Back").click()
    expect(page.locator("#steps li")).to_have_count(6)
    page.get_by_role("button", name="Undo step").click()
    expect(page.locator("#steps li")).to_have_count(5)
    page.get_by_role("button", name="Finish").click()
    expect(page.get_by_role("alert")).to_contain_text("steps are saved")


go_through(CHROMIUM, (SITE,), needs_its_token, takes_taps_text_and_swipes)

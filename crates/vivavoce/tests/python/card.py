"""card.py CHROMIUM URL MARKUP: reads a suite's card as a person would, and its JUnit file."""

import sys
from pathlib import Path
from xml.etree import ElementTree

from browser import go_through
from playwright.sync_api import expect

CHROMIUM, URL, MARKUP = sys.argv[1:]

cases = list(ElementTree.parse("gates.xml").iter("testcase"))
assert [case.find("failure") is not None for case in cases] == [False, False, True, True]
assert MARKUP in cases[-1].get("name")


def leads_from_the_runs_to_the_card_and_on_to_a_member(page):
    page.goto(URL)
    page.locator("li.run", has_text="A report card of quiz").locator("a.title").click()
    page.get_by_role("link", name="quiz").click()
    expect(page.locator("h1")).to_contain_text("suite/quiz")


def draws_the_better_and_cheaper_model_up_and_to_the_left(page):
    page.set_viewport_size({"width": 360, "height": 740})
    for address in (f"{URL}/runs/suite", Path("card.html").resolve().as_uri()):
        page.goto(address)
        base, weak = (point.bounding_box() for point in page.locator(".trend circle").all())
        assert base["x"] < weak["x"] and base["y"] < weak["y"]
        gates = page.locator(".card", has=page.get_by_role("heading", name="Gates"))
        expect(gates.locator(".badge")).to_have_text(["passed", "failed", "failed"])
        expect(gates).to_contain_text(MARKUP)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


go_through(
    CHROMIUM,
    (URL, "file:"),
    leads_from_the_runs_to_the_card_and_on_to_a_member,
    draws_the_better_and_cheaper_model_up_and_to_the_left,
)

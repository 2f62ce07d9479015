"""judged.py CHROMIUM URL MARKUP: reads a judged run and an audit as a person would."""

import sys
from pathlib import Path

from browser import go_through
from playwright.sync_api import expect

CHROMIUM, URL, MARKUP = sys.argv[1:]


def shows_categories_on_the_radar_and_the_judge_apart(page):
    page.goto(f"{URL}/runs/pairs")
    expect(page.locator(".radar text:not(.small) title")).to_have_count(3)
    expect(page.locator(".radar .shape")).to_have_count(2)
    expect(page.locator(".card", has_text="The judge").first).to_contain_text("consistency")
    expect(page.locator(".card", has_text="By check")).to_contain_text("contains w1")


def shows_conversations_side_by_side_with_both_orders(page):
    page.goto(f"{URL}/runs/pairs/items?model=openai:m3&group=turn:turn+3")
    page.locator("li.item", has_text="verdict").locator("a").click()
    expect(page.locator(".turn")).to_have_count(3)
    expect(page.locator(".turn").last.locator(".prose")).to_have_text(
        ["quality 7 on W3", "quality 3 on W3"]
    )
    expect(page.locator(".reasons h3")).to_have_text(
        [f"openai:fair, shown openai:{model} first, chose: openai:m7" for model in ("m7", "m3")]
    )
    expect(page.locator(".reasons section > pre")).to_contain_text(["A has 7", "A has 3"])
    page.goto(f"{URL}/runs/pairs/items?q=onerror")
    page.locator("li.item a").first.click()
    expect(page.locator(".prompt")).to_have_text(f"S1 {MARKUP}")
    expect(page.locator("main img, main script")).to_have_count(0)


def shows_an_audit_on_one_page_beside_the_papers_figures(page):
    page.set_viewport_size({"width": 360, "height": 740})
    for address in (f"{URL}/runs/audit", Path("audit.html").resolve().as_uri()):
        page.goto(address)
        row = page.locator(".probes tr", has_text="favours first").first
        expect(row.locator(".badge")).to_have_text("convicted")
        expect(row.locator("td.number:not(.minor)")).to_contain_text(["1.0", "0.3", "0.5", "0.75"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


go_through(
    CHROMIUM,
    (URL, "file:"),
    shows_categories_on_the_radar_and_the_judge_apart,
    shows_conversations_side_by_side_with_both_orders,
    shows_an_audit_on_one_page_beside_the_papers_figures,
)

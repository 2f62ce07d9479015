"""battle.py CHROMIUM LIVE RECORDED VIEWER MARKUP: votes as a person would."""

import re
import sys

from browser import go_through
from playwright.sync_api import expect

CHROMIUM, LIVE, RECORDED, VIEWER, MARKUP = sys.argv[1:]
NAMES = re.compile("smollm|gpt2", re.IGNORECASE)


def comes_in_with_the_token(page):
    page.goto(LIVE)
    page.get_by_label("Access token").fill("a-token-for-the-test")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Which answer is better?")


def battles_for_two_turns_and_votes_by_key(page):
    page.wait_for_load_state()
    tie = page.get_by_role("button", name="Tie")
    for turns, prompt in enumerate(
        ["The capital of France is", "2 more: the capital of Spain is"], 1
    ):
        page.keyboard.type(f"{prompt}\n")
        expect(page.locator(".turn")).to_have_count(turns)
        expect(tie).to_be_enabled()
    expect(page.locator(".prompt").last).to_have_text(prompt)
    answers = page.locator(".prose").all_inner_texts()
    assert len(answers) == 4, answers
    assert any("Paris" in answer for answer in answers), answers
    page.reload()
    expect(page.locator(".prose")).to_have_text(answers)
    assert not NAMES.search(page.content())
    page.keyboard.press("Escape")
    page.keyboard.press("2")
    expect(page.locator("#verdict b")).to_have_text([NAMES, NAMES])
    chosen = page.locator("#verdict p", has_text="your choice")
    expect(chosen).to_contain_text("Model B")
    winner = chosen.locator("b").inner_text()
    page.get_by_role("link", name="Leaderboard").click()
    expect(page.locator(".ratings tbody th").first).to_have_text(winner)
    expect(page.locator(".cautions")).to_contain_text("unbeaten")
    expect(page.locator(".matrix b")).to_have_text(["100%", "0%"])


def votes_on_recorded_markdown_and_images_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(RECORDED)
    expect(page.locator(".prose strong")).to_have_text(["bold"])
    expect(page.locator(".prose pre", has_text="if a < b")).to_have_count(1)
    expect(page.locator(".prose", has_text="onerror")).to_have_count(1)
    expect(page.locator(".prompt")).to_have_text(f"Draw. {MARKUP}")
    expect(page.locator(".prose img, .prose script, .prose a")).to_have_count(0)
    for picture in page.locator(".pictures img").all():
        expect(picture).to_have_js_property("naturalWidth", 600)
    expect(page.locator(".pictures img")).to_have_count(2)
    expect(page.locator("#background .words")).to_have_text(["Be an artist.", "A pencil."])
    drawn = page.locator(".answer", has_text="if a < b")
    drawn.get_by_text("As written").click()
    expect(drawn.locator(".raw pre")).to_contain_text("**bold**")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="Both are bad").click()
    expect(page.locator("#verdict .badge")).to_have_text(["bad", "bad"])
    page.keyboard.press("n")
    expect(page.get_by_role("alert")).to_contain_text("voted on every pair")
    assert page.title().endswith("Viva")


def the_viewer_shows_the_arena_and_its_battles(page):
    page.goto(f"{VIEWER}/runs/arena")
    expect(page.locator(".ratings tbody tr")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("link", name="Items").click()
    expect(page.locator("li.item")).to_have_count(1)
    page.locator("li.item a").click()
    expect(page.locator(".answer")).to_have_count(4)


go_through(
    CHROMIUM,
    (LIVE, RECORDED, VIEWER),
    comes_in_with_the_token,
    battles_for_two_turns_and_votes_by_key,
    votes_on_recorded_markdown_and_images_on_a_phone,
    the_viewer_shows_the_arena_and_its_battles,
)

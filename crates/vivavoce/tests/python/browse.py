"""browse.py CHROMIUM URL VIVA MARKUP: goes through the viewer as a person would."""

import subprocess
import sys
from pathlib import Path

from browser import go_through
from playwright.sync_api import expect

CHROMIUM, URL, VIVA, MARKUP = sys.argv[1:]


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def lists_runs_with_cost_and_a_trend(page):
    page.goto(URL)
    expect(page.locator("li.run")).to_have_count(2)
    expect(page.locator("li.run").last).to_contain_text("$0.700")
    follow(page, "nightly")
    expect(page.locator(".trend circle")).to_have_count(4)


def opens_the_heat_map_level_by_level(page):
    page.goto(f"{URL}/runs/second")
    expect(page.locator(".bars rect")).to_have_count(3)
    expect(page.locator(".radar .shape")).to_have_count(3)
    follow(page, "Science ›")
    follow(page, "Physics ›")
    expect(page.locator(".heat tbody th")).to_have_text(["Optics"])
    page.locator(".heat td a").first.click()
    expect(page.locator("li.item")).to_have_count(18)
    expect(page.locator("li.item .badge").first).to_have_text("wrong")
    expect(page.locator("li.item .badge").last).to_have_text("right")
    page.goto(f"{URL}/runs/second")
    follow(page, "overflow")
    expect(page.locator("li.item")).to_have_count(4)


def pages_and_searches_by_keyboard(page):
    page.goto(f"{URL}/runs/first/items")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".pager span")).to_contain_text("70 of 70")
    expect(page.locator("li.item a").first).to_have_text("Q50? 水 is water")
    page.keyboard.press("/")
    page.keyboard.type("q61? 水\n")
    expect(page.locator("li.item")).to_have_count(1)
    page.goto(page.url)
    page.locator("li.item a").focus()
    page.keyboard.press("Enter")
    expect(page.locator("pre").last).to_contain_text("Question: Q61? 水")


def shows_markup_as_text_and_probabilities_as_bars(page):
    page.goto(f"{URL}/runs/second/items?q=onerror")
    page.locator("li.item a").last.click()
    expect(page.locator("h1")).to_have_text(f"Q5? {MARKUP}")
    expect(page.locator("pre").last).to_contain_text(MARKUP)
    shares = page.locator("meter").evaluate_all("bars => bars.map(bar => bar.value)")
    assert len(shares) == 4, shares
    assert abs(sum(shares) - 100) < 0.5, shares


def compares_two_runs_and_their_items(page):
    page.goto(f"{URL}/compare")
    page.get_by_label("Baseline").select_option(label="openai:base in first")
    page.get_by_label("Candidate").select_option(label="openai:weak in second")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("tbody tr").first.locator(".badge")).to_have_text("worse")
    page.locator("li.item a").first.click()
    expect(page.locator(".columns h2 .badge")).to_have_text(["right", "wrong"])


def follows_the_systems_theme_and_the_users_choice(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.goto(URL)
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Switch between").click()
    page.reload()
    assert background() == light


def fits_a_phone_and_runs_no_markup(page):
    page.set_viewport_size({"width": 360, "height": 740})
    paths = ["/?tag=nightly", "/runs/first", "/runs/second", "/runs/second/items"]
    paths += ["/runs/first/items/0-5?beside=second/1-5", "/compare?baseline=first&candidate=second"]
    for address in [*(URL + path for path in paths), Path("report.html").resolve().as_uri()]:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.title().endswith("Viva"), address
        expect(page.locator("main img, main script")).to_have_count(0)
    expect(page.locator(".entries > details")).to_have_count(210)
    expect(page.locator("a")).to_have_count(0)


def shows_a_new_run_without_being_reloaded(page):
    page.goto(URL)
    exam = [VIVA, "exam", "run", "bank.jsonl", "-m", "openai:base", "--name", "third"]
    subprocess.run([*exam, "--max-cost", "0.2"], capture_output=True, check=False)
    expect(page.locator("li.run").first).to_contain_text("20 of 70")
    subprocess.run([VIVA, "resume", "third", "--max-cost", "1"], capture_output=True, check=True)
    expect(page.locator("li.run").first.locator(".badge")).to_have_text("complete")


go_through(
    CHROMIUM,
    (URL, "file:"),
    lists_runs_with_cost_and_a_trend,
    opens_the_heat_map_level_by_level,
    pages_and_searches_by_keyboard,
    shows_markup_as_text_and_probabilities_as_bars,
    compares_two_runs_and_their_items,
    follows_the_systems_theme_and_the_users_choice,
    fits_a_phone_and_runs_no_markup,
    shows_a_new_run_without_being_reloaded,
)

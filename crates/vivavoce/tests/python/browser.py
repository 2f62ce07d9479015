"""Takes steps in one page of Chromium, and fails on any error or foreign request."""

from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=90_000)


def go_through(chromium, addresses, *steps):
    def note_error(line):
        if line.type == "error" and "status of 4" not in line.text:
            faults.append(line.text)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", note_error)
        page.on("request", lambda sent: sent.url.startswith(addresses) or faults.append(sent.url))
        for step in steps:
            step(page)
            assert not faults, (step.__name__, faults)
    print("all steps passed")

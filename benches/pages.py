"""Times each page of a viewer that has just started, on two runs of 250,000 items."""

import json
import os
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from harness import VIVA, describe_machine, instant_server, judge, viva, write_large_bank

ITEMS = 250_000
PAGES = [
    "/",
    "/?tag=large",
    "/runs/after",
    "/runs/after?all=1&metric=hit%401",
    "/runs/after/items",
    "/runs/after/items?page=4000",
    "/runs/after/items?q=the+revolution&sort=worst%3Amrr&page=3",
    "/runs/after/items?group=label%3AHistory&status=scored&sort=best%3Amean_rank",
    "/runs/after/items/0-123456",
    "/runs/before/items/0-7?beside=after%2F0-7",
    "/compare?baseline=before&candidate=after",
]


def milliseconds(url: str) -> float:
    start = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        page = reply.read().decode()
    if 'class="empty"' in page:
        raise SystemExit(f"{url} is empty")
    return 1000 * (time.perf_counter() - start)


def visit(store: str, paths: list[str]) -> tuple[float, list[float]]:
    """The seconds that a new viewer takes to start, and each page's time."""
    start = time.perf_counter()
    command = [VIVA, "view", "--port", "0", "--json", "--store", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as viewer:
        try:
            url = json.loads(next(iter(viewer.stdout or [])))["url"].rstrip("/")
            return time.perf_counter() - start, [milliseconds(url + path) for path in paths]
        finally:
            viewer.kill()


def main() -> None:
    with tempfile.TemporaryDirectory() as store:
        bank = Path(store) / "bank.json"
        write_large_bank(bank, ITEMS)
        with instant_server() as url:
            os.environ["OPENAI_BASE_URL"] = url
            for seed, name in enumerate(["before", "after"]):
                settings = ["--options", "4", "--concurrency", "64", "--seed", str(seed)]
                naming = ["--name", name, "--tag", "large", "--store", store]
                viva("exam", "run", str(bank), "--model", "openai:instant", *settings, *naming)
        first_start, _ = visit(store, [])
        start, times = visit(store, PAGES + PAGES)

    print(f"{describe_machine()}; two runs of {ITEMS} items")
    print(f"the viewer starts in {first_start:.1f} s the first time, then in {start:.2f} s")
    for path, first, again in zip(PAGES, times, times[len(PAGES) :], strict=False):
        print(f"{first:4.0f} ms, then {again:4.0f} ms: {path}")
    judge([("slowest page, ms", max(times), "at most", 200)])


if __name__ == "__main__":
    main()

"""Parses, tags and encodes a 1080 by 2400 screen, beside the same work in Python with Pillow."""

import base64
import io
import os
import re
import statistics
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image, ImageDraw, ImageFilter

from harness import describe_machine, judge, viva

ROUNDS = 15


def photo_screen(folder: Path) -> Path:
    """A grid of 60 buttons over a picture that compresses as badly as a photograph."""
    bands = [Image.effect_noise((1080, 2400), 60).filter(ImageFilter.BoxBlur(2)) for _ in "RGB"]
    Image.merge("RGB", bands).convert("RGBA").save(folder / "photo.png")
    nodes = "".join(
        f'<node clickable="true" text="{x} {y}" bounds="[{x},{y}][{x + 270},{y + 160}]"/>'
        for y in range(0, 2400, 160)
        for x in range(0, 1080, 270)
    )
    (folder / "photo.xml").write_text(f"<hierarchy>{nodes}</hierarchy>")
    return folder / "photo.png"


def peer_seconds(screenshot: Path) -> float:
    """As AppAgent does it, the picture keeps its size and is sent as a PNG."""
    start = time.perf_counter()
    picture = Image.open(screenshot).convert("RGB")
    pen = ImageDraw.Draw(picture)
    nodes = ElementTree.parse(screenshot.with_suffix(".xml")).iterfind(".//*[@clickable='true']")
    for tag, node in enumerate(nodes, 1):
        left, top, right, bottom = map(int, re.findall(r"\d+", node.attrib["bounds"]))
        pen.text(((left + right) // 2, (top + bottom) // 2), str(tag), font_size=30)
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    base64.b64encode(encoded.getvalue())
    return time.perf_counter() - start


def main() -> None:
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        screens = [photo_screen(Path(folder))]
        if reference := os.environ.get("VIVA_REFERENCE_DATA"):
            shots = sorted(Path(reference, "appagent/dumps").glob("*.png"))
            screens += [shot for shot in shots if shot.with_suffix(".xml").exists()]
        slowest = 0.0
        for screen in screens:
            files = ("--xml", str(screen.with_suffix(".xml")), "--screenshot", str(screen))
            look = ("phone", "look", *files, "--out", f"{folder}/tagged.jpg")
            times = [(viva(*look).seconds, peer_seconds(screen)) for _ in range(ROUNDS)]
            ours, theirs = (1e3 * statistics.median(side) for side in zip(*times, strict=True))
            print(f"{screen.stem}: {ours:.0f} ms, Pillow {theirs:.0f} ms, {theirs / ours:.1f}x")
            slowest = max(slowest, ours)
    judge([("milliseconds for the slowest screen", slowest, "at most", 100)])


if __name__ == "__main__":
    main()

"""Oversized inputs end quickly in little memory, and ten times a job costs at most twelve times."""

import json
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from harness import Finished, Target, describe_machine, instant_server, judge, viva

MODEL = ("--model", "openai:m")
WRITE = ("bank", "write", *MODEL, "--dry-run", "--limit", "1")
CHECK = ("bank", "check")
TOOLKIT = ("sandbox", "toolkit")
JUDGE = ("judge", "run", *MODEL, "--judge", "openai:j", "--no-cache")
SENTENCE = "Glass bends the light that passes through it, and so does clear water."


def stream(entries: str, parts: Iterable[bytes]) -> bytes:
    packer = zlib.compressobj()
    data = b"".join(map(packer.compress, parts)) + packer.flush()
    head = f"<<{entries}/Filter/FlateDecode/Length {len(data)}>>stream\n"
    return head.encode() + data + b"\nendstream"


def pdf(content: Iterable[bytes], pages: int = 1) -> bytes:
    """Every page has this content, a font `/F`, and a form `/X` that draws itself."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
    resources = f"/Resources<</XObject<</X 4 0 R>>/Font<</F{font}>>>>"
    kids = " ".join(f"{5 + page} 0 R" for page in range(pages))
    page = f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{resources}/Contents 3 0 R>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {pages}>>".encode(),
        stream("", content),
        stream(f"/Subtype/Form/BBox[0 0 1 1]{resources}", [b"/X Do"]),
        *[page.encode()] * pages,
    ]
    file, table = bytearray(b"%PDF-1.4\n"), ""
    for number, body in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n".encode() + body + b"\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer<</Size {size}/Root 1 0 R>>\nstartxref\n{len(file)}\n%%EOF\n"
    return bytes(file) + f"xref\n0 {size}\n0000000000 65535 f \n{table}{trailer}".encode()


def openapi(operations: int, schemas: int) -> bytes:
    """Every schema refers to all of them."""
    links = [{"$ref": f"#/components/schemas/S{number}"} for number in range(schemas)]
    schema = {"type": "object", "properties": {f"p{n}": link for n, link in enumerate(links)}}
    body = {"content": {"application/json": {"schema": links[0]}}}
    paths = {f"/a{n}": {"post": {"requestBody": body}} for n in range(operations)}
    components = {"schemas": {f"S{number}": schema for number in range(schemas)}}
    return json.dumps({"paths": paths, "components": components}).encode()


def quiz(rows: int) -> bytes:
    lines = (f"Which is {n}?,a{n},b{n},A\n" for n in range(rows))
    return ("question,A,B,answer\n" + "".join(lines)).encode()


def dialogues(turns: int) -> bytes:
    lines = ({"turns": [f"{n}.{turn} {SENTENCE}" for turn in range(turns)]} for n in range(5))
    return "\n".join(map(json.dumps, lines)).encode()


PAGE = [b"BT /F 10 Tf 20 780 Td 12 TL ", f"({SENTENCE}) Tj T* ".encode() * 50, b"ET"]
OVERSIZED: dict[str, tuple[tuple[str, ...], Callable[[], bytes]]] = {
    "loop.pdf": (WRITE, lambda: pdf([b"/X Do"])),
    "2GB.pdf": (WRITE, lambda: pdf([b" " * 2**20] * 2048)),
    "nested.html": (WRITE, lambda: b"<div>" * 200_000),
    "rows.csv": (CHECK, lambda: b"question,A,B,answer\n" + b"q,a,b,A\n" * 12_500_000),
    "linked.json": (TOOLKIT, lambda: openapi(1, 20)),
}
# Each with its usual size.
SCALED: dict[str, tuple[tuple[str, ...], int, Callable[[int], bytes]]] = {
    "pages.pdf": (WRITE, 100, lambda pages: pdf(PAGE, pages)),
    "paragraphs.html": (WRITE, 5000, lambda count: f"<div><p>{SENTENCE}</div>".encode() * count),
    "questions.csv": (CHECK, 50_000, quiz),
    "operations.json": (TOOLKIT, 200, lambda operations: openapi(operations, 3)),
    "turns.jsonl": (JUDGE, 10, dialogues),
}


def run(
    name: str, command: tuple[str, ...], make: Callable[[], bytes], codes: tuple[int, ...]
) -> Finished:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        # A child's peak memory begins at its parent's, so this process must stay small.
        if os.fork() == 0:
            path.write_bytes(make())
            os._exit(0)
        os.wait()
        return viva(*command, str(path), "--store", f"{folder}/store", codes=codes)


def main() -> None:
    print(describe_machine())
    targets: list[Target] = []
    with instant_server(text="Grade: [[7]]") as address:
        os.environ.update(OPENAI_BASE_URL=address, OPENAI_API_KEY="none")
        for name, (command, usual, make) in SCALED.items():
            small, large = (
                min((run(name, command, partial(make, size), (0,)) for _ in range(3)), key=seconds)
                for size in (usual, 10 * usual)
            )
            memory = large.peak_megabytes / small.peak_megabytes
            print(f"{name}, {usual} and {10 * usual}: {small.seconds:.2f} s, {large.seconds:.2f} s")
            targets.append((f"{name}, time", large.seconds / small.seconds, "at most", 12))
            targets.append((f"{name}, memory", memory, "at most", 12))
        for name, (command, build) in OVERSIZED.items():
            ended = run(name, command, build, (0, 2))
            if not any(word in ended.errors for word in (name, "are skipped")):
                sys.exit(f"{name} was neither refused nor named:\n{ended.errors}")
            targets.append((f"{name}, seconds", ended.seconds, "at most", 10))
            targets.append((f"{name}, peak MB", ended.peak_megabytes, "at most", 1000))
    # Every turn sends the whole conversation again, so ten times the turns is 100 times the text.
    judge(targets, excused=[target for target in targets if target[0] == "turns.jsonl, time"])


def seconds(finished: Finished) -> float:
    return finished.seconds


if __name__ == "__main__":
    main()

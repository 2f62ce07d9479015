"""What the benchmarks share: the binary, the machine, and a table of targets."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

VIVA = os.environ.get("VIVA_BINARY", str(Path(__file__).parents[1] / "target/release/viva"))
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Finished:
    output: str
    seconds: float
    peak_megabytes: float


def viva(*arguments: str) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([VIVA, *arguments], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"viva {' '.join(arguments)} failed:\n{errors.read()}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Finished(output.read(), seconds, usage.ru_maxrss * unit / 1e6)


def xiezhi_bank() -> str:
    folder = os.environ.get("VIVA_REFERENCE_DATA")
    return f"{folder}/xiezhi/train_en.json" if folder else "xiezhi-train-en"


def write_large_bank(path: Path, questions: int) -> None:
    """Xiezhi's questions over and over, each copy and each of its options made distinct."""
    seeds = [
        json.loads(line) for line in viva("bank", "convert", xiezhi_bank()).output.splitlines()
    ]
    with path.open("w") as file:
        for number in range(questions):
            seed = seeds[number % len(seeds)]
            row = {
                "question": f"{seed['question']} {number}",
                "labels": seed["labels"],
                "answer": f"{seed['answer']} {number}",
                "options": "\n".join(f"{option} {number}" for option in seed["options"]),
            }
            print(json.dumps(row, ensure_ascii=False), file=file)


@contextmanager
def instant_server() -> Iterator[str]:
    """The address of a server that answers every chat completion at once."""
    command = [sys.executable, str(Path(__file__).with_name("instant_server.py"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(next(iter(server.stdout or [])))}/v1"
        finally:
            server.kill()


def describe_machine() -> str:
    source = Path("/proc/cpuinfo")
    facts = source.read_text() if source.exists() else ""
    name = re.search(r"model name\s*: (.*)", facts)
    vectors = next((flag for flag in ("avx512f", "avx2") if flag in facts), platform.machine())
    return f"{name.group(1) if name else platform.processor()}, {os.cpu_count()} cores, {vectors}"


def judge(targets: list[tuple[str, float, str, float]]) -> None:
    """Prints each figure beside its target, and exits 1 if one is missed."""
    missed = False
    for name, value, relation, bound in targets:
        met = value >= bound if relation == "at least" else value <= bound
        missed |= not met
        print(f"{name}: {value:.4g} ({relation} {bound:.4g}: {'met' if met else 'MISSED'})")
    sys.exit(int(missed))

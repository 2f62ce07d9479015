"""What the benchmarks share: the binary, the machine, and a table of targets."""

import json
import os
import platform
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).parents[1]
VIVA = os.environ.get("VIVA_BINARY", str(ROOT / "target/release/viva"))
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# A name, a figure, "at least" or "at most", and a bound.
Target = tuple[str, float, str, float]


@dataclass
class Finished:
    output: str
    seconds: float
    peak_megabytes: float
    # Seconds, on all cores together.
    processor: float
    errors: str


def viva(*arguments: str, codes: Sequence[int] = (0,)) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([VIVA, *arguments], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(status) not in codes:
            sys.exit(f"viva {' '.join(arguments)} failed:\n{errors.read()}")
        unit = 1 if sys.platform == "darwin" else 1024
        processor = usage.ru_utime + usage.ru_stime
        megabytes = usage.ru_maxrss * unit / 1e6
        return Finished(output.read(), seconds, megabytes, processor, errors.read())


@cache
def tool(name: str) -> Path:
    """One of the programs that the tests install."""
    return Path(subprocess.check_output([ROOT / "scripts/test-tool", name], text=True).strip())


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


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


@contextmanager
def instant_server(latency: float = 0, text: str = "") -> Iterator[str]:
    """The address of a server that answers every chat completion at once, or after `latency`."""
    command = [sys.executable, str(Path(__file__).with_name("instant_server.py")), str(latency)]
    with subprocess.Popen([*command, text], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(next(iter(server.stdout or [])))}/v1"
        finally:
            server.kill()


def processor_facts() -> str:
    source = Path("/proc/cpuinfo")
    return source.read_text() if source.exists() else ""


def has_flag(*flags: str) -> bool:
    return not set(flags).isdisjoint(processor_facts().split())


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", processor_facts())
    vectors = next(filter(has_flag, ("avx512f", "avx2")), platform.machine())
    return f"{name.group(1) if name else platform.processor()}, {os.cpu_count()} cores, {vectors}"


def judge(targets: Sequence[Target], excused: Sequence[Target] = ()) -> NoReturn:
    """Prints each figure beside its target, and exits 1 if one is missed and not excused."""
    missed = False
    for target in targets:
        name, value, relation, bound = target
        met = value >= bound if relation == "at least" else value <= bound
        missed |= not met and target not in excused
        verdict = f" ({relation} {bound:.4g}: {'met' if met else 'MISSED'})"
        print(f"{name}: {value:.4g}{'' if target in excused else verdict}")
    sys.exit(int(missed))

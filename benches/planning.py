"""Reads, plans and stores an exam of 250,000 questions, and stops it at its first item."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import VIVA, describe_machine, judge, write_large_bank

QUESTIONS = 250_000
TINY_MODEL = str(Path(__file__).parents[1] / "crates/viva-engine/tests/models/qwen2")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        bank = Path(folder) / "bank.json"
        write_large_bank(bank, QUESTIONS)
        print(f"{describe_machine()}; {QUESTIONS} questions, {bank.stat().st_size / 1e6:.0f} MB")
        command = [VIVA, "exam", "run", str(bank), "--model", TINY_MODEL, "--store", folder]
        start = time.perf_counter()
        run = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        if not any(f"0/{QUESTIONS}" in line for line in run.stderr or []):
            sys.exit("the exam did not start")
        seconds = time.perf_counter() - start
        os.kill(run.pid, signal.SIGKILL)
        peak = os.wait4(run.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    judge([("seconds to the first item", seconds, "at most", 5), ("peak MB", peak, "at most", 500)])


if __name__ == "__main__":
    main()

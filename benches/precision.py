"""How far bf16 arithmetic moves an exam's results from those of f32."""

import argparse
import json
import os
import statistics
import tempfile
from typing import Any

from harness import MODEL, describe_machine, has_flag, viva, xiezhi_bank


def run_exam(count: int, layout: str, precision: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as store:
        settings = ["--limit", str(count), "--layout", layout, "--precision", precision]
        viva("exam", "run", xiezhi_bank(), "--model", f"hf:{MODEL}", *settings, "--store", store)
        lines = viva("export", "latest", "--store", store).output.splitlines()
    return sorted(map(json.loads, lines), key=lambda item: str(item["id"]))


def top_option(item: dict[str, Any]) -> int:
    return int(item["scores"].index(max(item["scores"])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--layout", choices=["listed", "cloze"], default="cloze")
    args = parser.parse_args()

    exact = run_exam(args.questions, args.layout, "f32")
    if not (has_flag("avx512_bf16") and has_flag("sse4a")):
        # The arithmetic that processors with the instruction would do.
        os.environ["VIVA_KERNELS"] = "emulated-bf16"
    pairs = list(zip(exact, run_exam(args.questions, args.layout, "bf16"), strict=True))

    changed = sum(top_option(a) != top_option(b) for a, b in pairs)
    moves = [1 / b["rank"] - 1 / a["rank"] for a, b in pairs]
    margin = 1.96 * statistics.stdev(moves) / len(moves) ** 0.5
    gaps = [abs(x - y) for a, b in pairs for x, y in zip(a["scores"], b["scores"], strict=True)]
    print(f"{describe_machine()}; {MODEL}; {len(pairs)} questions of 50 options, {args.layout}")
    print(f"the top option changes in {changed}")
    print(f"MRR in f32: {statistics.mean(1 / item['rank'] for item in exact):.4f}")
    print(f"bf16 moves it by {statistics.mean(moves):+.5f} ± {margin:.5f}")
    print(f"a score moves by {statistics.median(gaps):.4f} (median) and {max(gaps):.3f} at most")


if __name__ == "__main__":
    main()

"""Times Viva, a packed PyTorch pass and lm-eval on the same 50-option questions."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version

from harness import MODEL, VIVA, describe_machine, judge, viva, xiezhi_bank

Question = tuple[str, list[str]]
Timing = tuple[float, list[list[float]]]

END_MARK = "<|im_end|>"


def sit_exam(count: int) -> tuple[list[Question], float]:
    """The prompts and options of a real exam, and the memory that it took."""
    with tempfile.TemporaryDirectory() as store:
        settings = ["--model", f"hf:{MODEL}", "--limit", str(count), "--store", store]
        exam = viva("exam", "run", xiezhi_bank(), *settings)
        lines = viva("export", "latest", "--store", store).output.splitlines()
    items = [json.loads(line) for line in lines]
    questions = [(item["prompt"], [text + END_MARK for text in item["options"]]) for item in items]
    return questions, exam.peak_megabytes


def time_viva(questions: list[Question]) -> Timing:
    """From the answer to a warm-up question to the last answer, so loading is left out."""
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        for prompt, continuations in [questions[0], *questions]:
            print(json.dumps({"prompt": prompt, "continuations": continuations}), file=file)
        file.flush()
        command = [VIVA, "score", "--model", f"hf:{MODEL}", file.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            arrivals = [(time.perf_counter(), json.loads(line)) for line in run.stdout or []]
    return arrivals[-1][0] - arrivals[0][0], [line["logprobs"] for _, line in arrivals[1:]]


def time_peer(score: Callable[[str, list[str]], list[float]], questions: list[Question]) -> Timing:
    start = time.perf_counter()
    scores = [score(*question) for question in questions]
    return time.perf_counter() - start, scores


def greatest_gap(ours: list[list[float]], theirs: list[list[float]]) -> float:
    pairs = zip(ours, theirs, strict=True)
    return max(abs(a - b) for left, right in pairs for a, b in zip(left, right, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=5, help="for Viva and PyTorch, in turn")
    parser.add_argument("--skip-lm-eval", action="store_true", help="it takes minutes")
    args = parser.parse_args()

    questions, peak_megabytes = sit_exam(args.questions)
    # A child's peak memory starts at its parent's, so PyTorch is loaded only now.
    from peers import Peers

    peers = Peers(MODEL)
    peers.packed(*questions[0])
    rounds = [
        (time_viva(questions), time_peer(peers.packed, questions)) for _ in range(args.rounds)
    ]
    ours = statistics.median(own[0] for own, _ in rounds)
    packed = statistics.median(peer[0] for _, peer in rounds)
    weights = 4 * sum(parameter.numel() for parameter in peers.model.parameters()) / 1e6

    print(f"{describe_machine()}; {MODEL} in f32; {len(questions)} questions")
    print(f"Viva: {ours / len(questions):.2f} s a question")
    print(f"PyTorch {version('torch')}, packed: {packed / len(questions):.2f} s a question")
    targets = [
        ("times as fast as packed PyTorch", packed / ours, "at least", 1.2),
        (
            "greatest gap in scores",
            greatest_gap(rounds[0][0][1], rounds[0][1][1]),
            "at most",
            0.005,
        ),
        ("peak memory of the exam, MB", peak_megabytes, "at most", weights + 500),
    ]
    if not args.skip_lm_eval:
        harness, _ = time_peer(peers.lm_eval, questions)
        print(f"lm-eval {version('lm-eval')}: {harness / len(questions):.1f} s a question")
        targets.append(("times as fast as lm-eval", harness / ours, "at least", 35))
    judge(targets)


if __name__ == "__main__":
    main()

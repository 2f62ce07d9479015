"""Bootstraps Bradley-Terry ratings from Chatbot Arena's 1.67 million votes, beside evalica."""

import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import evalica

from harness import describe_machine, judge, viva

ROUNDS = 1000
PEER_ROUNDS = 5


def counts_file() -> str:
    folder = os.environ.get("VIVA_REFERENCE_DATA")
    if folder:
        return f"{folder}/preference/arena_counts/chatbotarena_20240814.json"
    return viva("data", "pull", "arena-counts").output.strip()


def main() -> None:
    path = counts_file()
    counts = json.loads(Path(path).read_text())
    votes = [
        (counts["models"][first], counts["models"][second], winner)
        for (first, second), tally in zip(counts["X"], counts["Y"], strict=True)
        for winner, count in zip(("left", "right", "tie", "tie"), tally, strict=True)
        for _ in range(count)
    ]
    print(f"{describe_machine()}; {len(votes)} votes")
    flags = ("--bootstrap", str(ROUNDS), "--json")
    ours = statistics.median(viva("arena", "rank", path, *flags).seconds for _ in range(5))
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as sheet:
        sheet.write("left,right,winner\n" + "".join(f"{','.join(vote)}\n" for vote in votes))
        sheet.flush()
        from_rows = viva("arena", "rank", sheet.name, *flags)
    print(f"from a CSV with a row for each vote: {from_rows.seconds:.2f} s")

    outcomes = {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    lefts, rights = [vote[0] for vote in votes], [vote[1] for vote in votes]
    winners = [outcomes[vote[2]] for vote in votes]

    def peer_seconds(rounds: int) -> float:
        start = time.perf_counter()
        method = evalica.bradley_terry
        evalica.bootstrap(
            method, lefts, rights, winners, n_resamples=rounds, bootstrap_method="percentile"
        )
        return time.perf_counter() - start

    # The difference leaves out evalica's setting up. Viva's time is its whole command's.
    theirs = (peer_seconds(2 + PEER_ROUNDS) - peer_seconds(2)) / PEER_ROUNDS
    print(f"a round: Viva {ours / ROUNDS * 1e3:.2f} ms, evalica {theirs * 1e3:.0f} ms")
    judge(
        [
            (f"seconds for {ROUNDS} rounds", ours, "at most", 3),
            ("times as fast as evalica, a round", theirs / (ours / ROUNDS), "at least", 500),
        ]
    )


if __name__ == "__main__":
    main()

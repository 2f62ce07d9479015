"""inspect_task.py BANK LOGS: Inspect sits a bank, and prints how many items it scored."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import choice
from inspect_ai.solver import multiple_choice


def main(bank: str, logs: str) -> None:
    rows = [json.loads(line) for line in Path(bank).read_text().splitlines()]
    samples = [
        Sample(
            input=row["question"],
            choices=row["options"],
            target="ABCD"[row["options"].index(row["answer"])],
        )
        for row in rows
    ]
    task = inspect_ai.Task(dataset=samples, solver=multiple_choice(), scorer=choice())
    log = inspect_ai.eval(
        task, model="openai-api/local/instant", max_connections=64, log_dir=logs, display="none"
    )[0]
    print(log.results.completed_samples if log.results else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])

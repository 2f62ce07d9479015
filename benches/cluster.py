"""Times one worker against four, and a large run's submitter, on a real Temporal server."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import (
    VIVA,
    Finished,
    describe_machine,
    free_port,
    instant_server,
    judge,
    tool,
    viva,
    write_large_bank,
)

LATENCY, CONCURRENCY = 0.2, 16


@contextmanager
def running(command: list[str], ready: str) -> Iterator[int]:
    """A process's id, once it has printed a line with `ready` in it."""
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        try:
            if not any(ready in line for line in process.stdout or []):
                sys.exit(f"{' '.join(command)} did not start")
            yield process.pid
        finally:
            process.terminate()
            process.communicate()


def processor_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_exam(address: str, bank: Path, count: int, workers: int, concurrency: int) -> Finished:
    """The submitter's whole command, with a check that every item is in its store once."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        shared = ["--cluster", address, "--cluster-store", f"{folder}/objects"]
        shared += ["--model", "openai:instant", "--store", f"{folder}/store"]
        for _ in range(workers):
            worker = [VIVA, "worker", *shared, "--concurrency", str(concurrency)]
            stack.enter_context(running(worker, "is ready"))
        exam = viva("exam", "run", str(bank), "--options", "4", *shared, "--json")
    report = json.loads(exam.output)
    if (report["counts"]["scored"], report["usage"][0]["calls"]) != (count, count):
        sys.exit(f"Viva stored {report['counts']} from {report['usage']}")
    return exam


def chunks_so_far(address: str) -> int:
    command = [str(tool("temporal")), "workflow", "count", "--address", address, "-o", "json"]
    return int(json.loads(subprocess.check_output(command))["count"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--few", type=int, default=6_000)
    parser.add_argument("--many", type=int, default=250_000)
    args = parser.parse_args()

    port = free_port()
    address = f"127.0.0.1:{port}"
    server = f"server start-dev --headless --ip 127.0.0.1 --port {port} --db-filename temporal.db"
    with (
        tempfile.TemporaryDirectory() as folder,
        running([str(tool("temporal")), *server.split()], str(port)) as temporal,
    ):
        few, many = Path(folder) / "few.json", Path(folder) / "many.json"
        write_large_bank(few, args.few)
        write_large_bank(many, args.many)
        with instant_server(LATENCY) as url:
            os.environ.update({"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"})
            one = run_exam(address, few, args.few, 1, CONCURRENCY)
            chunks, seconds = chunks_so_far(address), processor_seconds(temporal)
            four = run_exam(address, few, args.few, 4, CONCURRENCY)
            seconds = processor_seconds(temporal) - seconds
            chunks = chunks_so_far(address) - chunks
        with instant_server() as url:
            os.environ["OPENAI_BASE_URL"] = url
            large = run_exam(address, many, args.many, 2, 64)

    print(f"{describe_machine()}; replies take {LATENCY} s, {CONCURRENCY} at once on each worker")
    print(f"one worker: {args.few / one.seconds:.0f} items a second")
    print(f"four workers: {args.few / four.seconds:.0f} items a second")
    print(f"Temporal's processor time for each of {chunks} chunks: {seconds / chunks * 1e3:.0f} ms")
    print(f"{args.many} items on two workers, against an instant server: {large.seconds:.0f} s")
    print(f"the submitter's processor time an item: {large.processor / args.many * 1e6:.0f} µs")
    judge(
        [
            ("times as fast on four workers", one.seconds / four.seconds, "at least", 3.5),
            ("the submitter's peak memory, MB", large.peak_megabytes, "at most", 500),
        ]
    )


if __name__ == "__main__":
    main()

"""Prints what Inspect finds in each log that is named, or is in a folder that is named."""

import json
import statistics
import sys
from pathlib import Path

from inspect_ai.log import read_eval_log, read_eval_log_sample, read_eval_log_sample_summaries

for given in map(Path, sys.argv[1:]):
    for path in sorted(given.iterdir()) if given.is_dir() else [given]:
        log = read_eval_log(path)
        assert len(read_eval_log_sample_summaries(path)) == len(log.samples)
        last = read_eval_log_sample(path, id="q9")
        scores = [sample.scores["mrr"].value for sample in log.samples if sample.scores]
        found = {
            "model": log.eval.model,
            "samples": len(log.samples),
            "errors": sum(sample.error is not None for sample in log.samples),
            "mrr": log.results.scores[0].metrics["mean"].value,
            "mean_of_samples": statistics.mean(scores),
            "roles": [message.role for message in last.messages],
            "target": last.target,
        }
        print(json.dumps(found))

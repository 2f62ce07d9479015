"""An Ollama server of the benchmark's own, which converts a model to GGUF and times its replies."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download

from harness import free_port, tool


@dataclass
class Ollama:
    address: str
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        own = {"HOME": str(self.folder), "OLLAMA_HOST": self.address, "OLLAMA_NO_CLOUD": "1"}
        return os.environ | own | {"OLLAMA_MODELS": str(self.folder / "models")}

    def run(self, *arguments: str) -> bool:
        command = [str(tool("ollama")), *arguments]
        ran = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True)
        return ran.returncode == 0

    def create(self, name: str, source: str) -> None:
        (self.folder / "Modelfile").write_text(f"FROM {source}")
        if not self.run("create", name):
            raise RuntimeError(f"Ollama cannot import {source}")

    def convert(self, model: str) -> Path:
        """The hub's model as a GGUF file of 16-bit weights."""
        weights = self.folder / "weights"
        shutil.copytree(snapshot_download(model, allow_patterns=["*.json", "model.*"]), weights)
        self.create("converted", "./weights")
        shutil.rmtree(weights)
        return max((self.folder / "models/blobs").iterdir(), key=lambda blob: blob.stat().st_size)

    def tokens_a_second(self, name: str, question: str, tokens: int) -> float:
        """By Ollama's own clock, which leaves out loading and the prompt."""
        options = {
            "temperature": 0,
            "num_predict": tokens,
            "num_ctx": 2048,
            "num_thread": os.cpu_count(),
        }
        body = {"model": name, "prompt": question, "stream": False, "options": options}
        url = f"http://{self.address}/api/generate"
        with urllib.request.urlopen(url, json.dumps(body | {"keep_alive": 0}).encode()) as response:
            reply = json.load(response)
        return float(reply["eval_count"] / reply["eval_duration"] * 1e9)


@contextmanager
def serving() -> Iterator[Ollama]:
    with tempfile.TemporaryDirectory() as folder:
        ollama, quiet = Ollama(f"127.0.0.1:{free_port()}", Path(folder)), subprocess.DEVNULL
        command = [str(tool("ollama")), "serve"]
        with subprocess.Popen(
            command, env=ollama.environment, stdout=quiet, stderr=quiet
        ) as server:
            try:
                while server.poll() is None and not ollama.run("list"):
                    time.sleep(0.2)
                yield ollama
            finally:
                server.terminate()

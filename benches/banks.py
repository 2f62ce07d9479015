"""Trains and uses a labeller beside scikit-learn, and looks for copies among 250,000 questions."""

import json
import os
import random
import tempfile
import time
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from harness import describe_machine, judge, viva

QUESTIONS = 250_000
COPIES = 2_000
Row = dict[str, Any]
Target = tuple[str, float, str, float]


def source(file: str, data_set: str) -> str:
    folder = os.environ.get("VIVA_REFERENCE_DATA")
    return f"{folder}/xiezhi/{file}" if folder else viva("data", "pull", data_set).output.strip()


def rows(*arguments: str) -> list[Row]:
    return [json.loads(line) for line in viva("bank", *arguments).output.split("\n") if line]


def save(path: Path, bank: list[Row]) -> str:
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in bank))
    return str(path)


def micro_f1(right: list[set[str]], given: list[set[str]]) -> float:
    hits = sum(len(one & other) for one, other in zip(right, given, strict=True))
    return 2 * hits / (sum(map(len, right)) + sum(map(len, given)))


def peer_seconds(training: list[Row]) -> float:
    start = time.perf_counter()
    texts = [" ".join([row["question"], *row["options"]]) for row in training]
    vectors = TfidfVectorizer(analyzer="char", ngram_range=(1, 3), min_df=2).fit_transform(texts)
    labels = MultiLabelBinarizer().fit_transform(row["labels"] for row in training)
    OneVsRestClassifier(LinearSVC(), n_jobs=-1).fit(vectors, labels)
    return time.perf_counter() - start


def labelling(folder: Path, bank: list[Row]) -> list[Target]:
    tree, labeller = source("subjects_tree_chn.json", "xiezhi-taxonomy-zh"), f"{folder}/labeller"
    held_out, training = bank[4::5], [row for place, row in enumerate(bank) if place % 5 != 4]
    flags = ("--taxonomy", tree, "--out", labeller)
    seconds = viva("bank", "train", save(folder / "train.jsonl", training), *flags).seconds
    print(f"training: Viva {seconds:.1f} s, scikit-learn {peer_seconds(training):.1f} s")
    labelled = rows("label", save(folder / "test.jsonl", held_out), "--labeller", labeller)
    right, given = ([set(row["labels"]) for row in side] for side in (held_out, labelled))
    categories = set(json.loads(Path(tree).read_text()))
    top = [[labels & categories for labels in side] for side in (right, given)]
    whole = viva("bank", "label", save(folder / "all.jsonl", bank), "--labeller", labeller)
    return [
        ("micro-F1, all labels", micro_f1(right, given), "at least", 0.82),
        ("micro-F1, categories", micro_f1(top[0], top[1]), "at least", 0.87),
        ("seconds to train", seconds, "at most", 60),
        ("questions labelled a second", len(bank) / whole.seconds, "at least", 5000),
    ]


def pieces(text: str) -> list[str]:
    return [f"{word} " for word in text.split()] if text.isascii() else list(text)


def near_copy(row: Row, number: int, draws: random.Random) -> Row:
    """One word in fifteen is dropped or replaced, and a wrong option is changed."""
    words = pieces(row["question"])
    for _ in range(max(1, len(words) // 15)):
        place = draws.choice([place for place, word in enumerate(words) if word.strip().isalpha()])
        words[place] = draws.choice(["", "indeed " if row["question"].isascii() else "也"])
    wrong = [option for option in row["options"] if option != row["answer"]]
    options = [*wrong[1:], row["answer"], "something else"]
    return {**row, "id": f"copy-{number}", "question": "".join(words), "options": options}


def duplicates(folder: Path, seeds: list[Row]) -> list[Target]:
    """Each question joins the halves of two real ones, under a third's options."""
    draws, bank = random.Random(0), []
    seeds = [row for row in seeds if sum(w.strip().isalpha() for w in pieces(row["question"])) > 8]
    languages = [[row for row in seeds if row["question"].isascii() == own] for own in (0, 1)]
    for number in range(QUESTIONS - COPIES):
        first, second, third = draws.sample(languages[number % 2], 3)
        head, tail = pieces(first["question"]), pieces(second["question"])
        stem = "".join(head[: len(head) // 2] + tail[len(tail) // 2 :])
        bank.append({**third, "id": f"q{number}", "question": stem})
    bank += [near_copy(row, number, draws) for number, row in enumerate(bank[:COPIES])]
    flags = ("--out", str(folder), "--name", "release")
    seconds = viva("bank", "release", save(folder / "large.jsonl", bank), *flags).seconds
    lines = (folder / "release/removed.jsonl").read_text().split("\n")
    removed = [json.loads(line)["id"] for line in lines if line]
    found = [int(name[5:]) for name in removed if name.startswith("copy-")]
    print(f"others removed: {len(removed) - len(found)}")
    shares = [2 * sum(number % 2 == own for number in found) / COPIES for own in (0, 1)]
    return [
        (f"seconds to release {QUESTIONS} questions", seconds, "at most", 30),
        ("share of Chinese copies found", shares[0], "at least", 0.95),
        ("share of English copies found", shares[1], "at least", 0.95),
    ]


def main() -> None:
    print(describe_machine())
    chinese = rows("convert", source("specialty_zh.json", "xiezhi-specialty-zh"))
    english = rows("convert", source("train_en.json", "xiezhi-train-en"))
    with tempfile.TemporaryDirectory() as folder:
        judge(labelling(Path(folder), chinese) + duplicates(Path(folder), chinese + english))


if __name__ == "__main__":
    main()

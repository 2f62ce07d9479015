"""The two scorers that Viva is timed against, both in f32 on every core."""

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from transformers import AutoModelForCausalLM, AutoTokenizer


class Peers:
    def __init__(self, name: str) -> None:
        torch.set_grad_enabled(False)
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        self.harness = HFLM(pretrained=self.model, tokenizer=self.tokenizer, batch_size=4)

    def lm_eval(self, prompt: str, continuations: list[str]) -> list[float]:
        requests = [
            Instance("loglikelihood", {}, (prompt, continuation), index)
            for index, continuation in enumerate(continuations)
        ]
        return [score for score, _ in self.harness.loglikelihood(requests, disable_tqdm=True)]

    def packed(self, prompt: str, continuations: list[str]) -> list[float]:
        """One pass over the prompt and a trie of the continuations, under a 4-D mask."""
        context: list[int] = self.tokenizer(prompt).input_ids
        branches = self.tokenizer(continuations, add_special_tokens=False).input_ids
        last = len(context) - 1
        tokens, positions, parents = list(context), list(range(len(context))), []
        children: dict[tuple[int, int], int] = {}
        targets = []
        for owner, branch in enumerate(branches):
            row = last
            for depth, token in enumerate(branch):
                targets.append((owner, row - last, token))
                if depth + 1 == len(branch):
                    break
                if (row, token) not in children:
                    children[row, token] = len(tokens)
                    tokens.append(token)
                    positions.append(positions[row] + 1)
                    parents.append(row)
                row = children[row, token]

        sees = torch.ones(len(tokens), len(tokens), dtype=torch.bool).tril()
        for row, parent in enumerate(parents, len(context)):
            sees[row] = sees[parent]
            sees[row, row] = True
        logits = self.model(
            torch.tensor([tokens]),
            attention_mask=sees[None, None],
            position_ids=torch.tensor([positions]),
            logits_to_keep=len(tokens) - last,
            use_cache=False,
        ).logits[0]
        owners, rows, wanted = torch.tensor(targets).T
        chosen = logits.log_softmax(-1)[rows, wanted]
        return list(torch.zeros(len(branches)).index_add(0, owners, chosen).tolist())

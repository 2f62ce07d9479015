"""Writes the tiny random checkpoints that the engine's tests load."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

FOLDER = Path(__file__).resolve().parents[2] / "crates/viva-engine/tests/models"

CORPUS = [
    "the river runs on the plain, and the rivers run to the sea",
    "Question: which of the rivers is the longest?\n\nAnswer: the river on the left",
    "Options:\n    1234 stones\n    234 others\n",
] * 4

# Its turns end with a token other than the EOS token.
MARKED_TURNS = """{% for message in messages %}
    {% if message.role not in ['user', 'assistant'] %}{{ raise_exception('bad role') }}{% endif %}
<|turn|>{{ message.role.upper() }} {{ {'tag': '<a>', 'at': [1, 2]} | tojson }}
{{ message.content.strip() }}<|end|>
{% endfor %}
{% if add_generation_prompt %}
<|turn|>ASSISTANT{{ '' if enable_thinking else ' at once' }}
{% endif %}
"""

# It writes the BOS token that the tokenizer also adds.
BRACKETED_TURNS = (
    "{{ bos_token }}{% for message in messages %}{% if message['role'] == 'user' %}"
    "[ask] {{ message['content'] }} [tell]{% else %}{{ message['content'] + eos_token }}"
    "{% endif %}{% endfor %}"
)

LLAMA_LIKE = {
    "hidden_size": 40,
    "intermediate_size": 72,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 1024,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}


@dataclass
class Recipe:
    model_type: str
    config: dict[str, Any]
    sentence_piece: bool = False
    template: str | None = None
    dtype: torch.dtype = torch.bfloat16
    saving: dict[str, Any] = field(default_factory=dict)


RECIPES = {
    "llama3": Recipe(
        "llama",
        LLAMA_LIKE | {"rope_parameters": LLAMA3_ROPE, "head_dim": 16},
        sentence_piece=True,
        saving={"max_shard_size": "50KB"},
    ),
    "llama-biased": Recipe(
        "llama",
        LLAMA_LIKE
        | {
            "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 1000.0},
            "attention_bias": True,
            "mlp_bias": True,
            "tie_word_embeddings": True,
        },
    ),
    "mistral": Recipe(
        "mistral",
        LLAMA_LIKE | {"sliding_window": 5},
        sentence_piece=True,
        template=BRACKETED_TURNS,
    ),
    "qwen2": Recipe(
        "qwen2",
        LLAMA_LIKE
        | {
            "use_sliding_window": True,
            "sliding_window": 9,
            "max_window_layers": 1,
            "tie_word_embeddings": True,
        },
    ),
    "qwen3": Recipe("qwen3", LLAMA_LIKE | {"head_dim": 12}, template=MARKED_TURNS),
    "neox": Recipe(
        "gpt_neox",
        {
            "hidden_size": 32,
            "intermediate_size": 70,
            "num_attention_heads": 2,
            "num_hidden_layers": 2,
            "use_parallel_residual": False,
            "rope_parameters": {"rope_theta": 10000.0, "partial_rotary_factor": 0.5},
        },
        dtype=torch.float16,
    ),
    "gpt2": Recipe(
        "gpt2",
        {"n_embd": 24, "n_head": 3, "n_layer": 2, "scale_attn_by_inverse_layer_idx": True},
    ),
    "bloom": Recipe("bloom", {"hidden_size": 24, "n_head": 6, "n_layer": 2}, dtype=torch.float32),
    "bloom-normalised": Recipe(
        "bloom",
        {
            "hidden_size": 24,
            "n_head": 4,
            "n_layer": 2,
            "apply_residual_connection_post_layernorm": True,
        },
    ),
}


def byte_level_tokenizer() -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.BPE())
    words = Regex(r" ?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+\n*|\s+(?!\S)|\s+")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(words, "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=310,
        special_tokens=["<|stop|>", "<|turn|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|stop|>")


def sentence_piece_tokenizer() -> PreTrainedTokenizerFast:
    """Like Llama 2's: merges cross words, unknown characters fall back to bytes, BOS is added."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    reserved = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = trainers.BpeTrainer(vocab_size=335, special_tokens=reserved, show_progress=False)
    trained.train_from_iterator(CORPUS, trainer)
    spec = json.loads(trained.to_str())
    spec["model"]["byte_fallback"] = True
    spec["added_tokens"] = spec["added_tokens"][:3]
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


def write(name: str, recipe: Recipe) -> None:
    tokenizer = sentence_piece_tokenizer() if recipe.sentence_piece else byte_level_tokenizer()
    tokenizer.chat_template = recipe.template
    config = AutoConfig.for_model(
        recipe.model_type,
        vocab_size=len(tokenizer) + 3,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        **recipe.config,
    )
    model = AutoModelForCausalLM.from_config(config)
    torch.manual_seed(0)
    # Large weights, and no gain of 1 or bias of 0, so that a misplaced one moves the scores.
    with torch.no_grad():
        for parameter_name, parameter in model.named_parameters():
            is_gain = parameter.dim() == 1 and parameter_name.endswith("weight")
            parameter.normal_(1.0 if is_gain else 0.0, 0.25)
    folder = FOLDER / name
    model.to(recipe.dtype).save_pretrained(folder, **recipe.saving)
    tokenizer.save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    spec = json.loads((folder / "tokenizer.json").read_text())
    (folder / "tokenizer.json").write_text(json.dumps(spec, ensure_ascii=False) + "\n")


def spell_rope_as_published(path: Path) -> None:
    """Llama 3's own files predate `rope_parameters`."""
    config = json.loads(path.read_text())
    config["rope_scaling"] = config.pop("rope_parameters")
    config["rope_theta"] = config["rope_scaling"].pop("rope_theta")
    path.write_text(json.dumps(config, indent=2) + "\n")


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, recipe in RECIPES.items():
        write(name, recipe)
    spell_rope_as_published(FOLDER / "llama3/config.json")


if __name__ == "__main__":
    main()

"""Writes a GGUF file of one tiny model for each architecture, which llama.cpp loads too."""

import json
from typing import Any

import gguf
import torch
from tiny_models import FOLDER
from transformers import AutoModelForCausalLM, PreTrainedConfig

OUT = FOLDER.with_name("gguf")

# The tiny model, the architecture, and the pre-tokenizer; none for SentencePiece.
FILES = [
    ("llama3", gguf.MODEL_ARCH.LLAMA, None),
    ("qwen2", gguf.MODEL_ARCH.QWEN2, "llama-bpe"),
    ("qwen3", gguf.MODEL_ARCH.QWEN3, "qwen2"),
    ("neox", gguf.MODEL_ARCH.GPTNEOX, "olmo"),
    ("gpt2", gguf.MODEL_ARCH.GPT2, "gpt-2"),
    ("bloom", gguf.MODEL_ARCH.BLOOM, "bloom"),
]


def add_shape(writer: gguf.GGUFWriter, name: str, config: PreTrainedConfig) -> None:
    hidden, heads = config.hidden_size, config.num_attention_heads
    head_dim = getattr(config, "head_dim", None) or hidden // heads
    writer.add_embedding_length(hidden)
    writer.add_feed_forward_length(getattr(config, "intermediate_size", 4 * hidden))
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(1024)
    writer.add_head_count(heads)
    writer.add_head_count_kv(getattr(config, "num_key_value_heads", heads))
    writer.add_key_length(head_dim)
    writer.add_value_length(head_dim)
    if hasattr(config, "rms_norm_eps"):
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    else:
        writer.add_layer_norm_eps(1e-5)
    if rope := getattr(config, "rope_parameters", None):
        writer.add_rope_freq_base(rope["rope_theta"])
        writer.add_rope_dimension_count(int(head_dim * rope.get("partial_rotary_factor", 1)))
    if name == "neox":
        writer.add_parallel_residual(config.use_parallel_residual)


def add_tokenizer(
    writer: gguf.GGUFWriter, name: str, config: PreTrainedConfig, pre: str | None
) -> None:
    spec = json.loads((FOLDER / name / "tokenizer.json").read_text())
    by_id = {number: text for text, number in spec["model"]["vocab"].items()}
    controls = {token["id"] for token in spec["added_tokens"]}

    def kind(number: int) -> gguf.TokenType:
        if number not in by_id:
            return gguf.TokenType.UNUSED
        if number in controls:
            return gguf.TokenType.CONTROL
        return gguf.TokenType.BYTE if by_id[number].startswith("<0x") else gguf.TokenType.NORMAL

    numbers = range(config.vocab_size)
    writer.add_token_list([by_id.get(number, f"[PAD{number}]") for number in numbers])
    writer.add_token_types([kind(number) for number in numbers])
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_bos_token_id(config.bos_token_id or config.eos_token_id)
    writer.add_tokenizer_model("gpt2" if pre else "llama")
    if pre:
        writer.add_tokenizer_pre(pre)
        writer.add_token_merges([" ".join(pair) for pair in spec["model"]["merges"]])
    else:
        writer.add_token_scores([-float(number) for number in numbers])
    template = FOLDER / name / "chat_template.jinja"
    if template.exists():
        writer.add_chat_template(template.read_text())


def rearranged(
    name: str, tensor: str, values: torch.Tensor, config: PreTrainedConfig
) -> torch.Tensor:
    """As llama.cpp expects the rows."""
    if "query_key_value" in tensor:
        by_head = values.reshape(config.num_attention_heads, 3, -1, *values.shape[1:])
        return by_head.swapaxes(0, 1).reshape(values.shape)
    if name == "llama3" and ("q_proj" in tensor or "k_proj" in tensor):
        halves = values.reshape(-1, 2, config.head_dim // 2, values.shape[1])
        return halves.swapaxes(1, 2).reshape(values.shape)
    return values.T if name == "gpt2" and ".c_" in tensor else values


def write(name: str, architecture: gguf.MODEL_ARCH, pre: str | None) -> None:
    model: Any = AutoModelForCausalLM.from_pretrained(FOLDER / name, dtype=torch.float32)
    config = model.config
    writer = gguf.GGUFWriter(OUT / f"{name}.gguf", gguf.MODEL_ARCH_NAMES[architecture])
    add_shape(writer, name, config)
    add_tokenizer(writer, name, config, pre)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for tensor, parameter in model.named_parameters():
        spellings = [tensor, tensor.removeprefix("transformer.")]
        known = [names.get_name(text, try_suffixes=(".weight", ".bias")) for text in spellings]
        values = rearranged(name, tensor, parameter.detach(), config)
        writer.add_tensor(next(filter(None, known)), values.contiguous().numpy())
    if name == "llama3":
        steps = torch.arange(0, config.head_dim, 2) / config.head_dim
        plain = config.rope_parameters["rope_theta"] ** -steps
        writer.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    for recipe in FILES:
        write(*recipe)

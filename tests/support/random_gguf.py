"""Write a Llama-architecture GGUF file with random 4-bit weights.

`python -m tests.support.random_gguf OUT.gguf` writes one with the shape of Llama 3.1 8B, for timing.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np

CHAT_TEMPLATE = "{% for message in messages %}[{{ message.role }}]{{ message.content }}{% endfor %}[assistant]"
END_TOKEN = 2
BLOCK_LENGTH, BLOCK_BYTES = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType.Q4_K]


class ModelShape(NamedTuple):
    layer_count: int
    embedding_length: int
    feed_forward_length: int
    head_count: int
    kv_head_count: int
    vocabulary_size: int
    context_length: int


LLAMA_8B_SHAPE = ModelShape(32, 4096, 14336, 32, 8, 128256, 131072)
TINY_SHAPE = ModelShape(2, 256, 256, 4, 2, 2000, 2048)


def write_random_model(path, shape=TINY_SHAPE, chat_template=CHAT_TEMPLATE, suppressed_tokens=(END_TOKEN,)):
    """Write a random model of `shape` to `path`.

    The end token is suppressed by default, so outputs reach `max_tokens`.
    """
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("random weights")
    writer.add_context_length(shape.context_length)
    writer.add_embedding_length(shape.embedding_length)
    writer.add_block_count(shape.layer_count)
    writer.add_feed_forward_length(shape.feed_forward_length)
    writer.add_head_count(shape.head_count)
    writer.add_head_count_kv(shape.kv_head_count)
    writer.add_layer_norm_rms_eps(1e-5)
    add_vocabulary(writer, shape.vocabulary_size)
    if chat_template:
        writer.add_chat_template(chat_template)
    if suppressed_tokens:
        writer.add_array("tokenizer.ggml.suppress_tokens", list(suppressed_tokens))

    generator = np.random.default_rng(0)
    for name, (row_count, column_count) in list_matrices(shape).items():
        blocks = generate_q4k_blocks(generator, row_count, column_count)
        writer.add_tensor(f"{name}.weight", blocks, raw_dtype=gguf.GGMLQuantizationType.Q4_K)
    norm_names = [f"blk.{layer}.{kind}_norm" for layer in range(shape.layer_count) for kind in ("attn", "ffn")]
    for name in [*norm_names, "output_norm"]:
        writer.add_tensor(f"{name}.weight", np.ones(shape.embedding_length, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def add_vocabulary(writer, vocabulary_size):
    byte_tokens = [f"<0x{value:02X}>" for value in range(256)]
    word_tokens = [f"▁w{index}" for index in range(vocabulary_size - 259)]
    kind = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_add_space_prefix(False)
    writer.add_token_list(["<unk>", "<s>", "</s>", *byte_tokens, *word_tokens])
    writer.add_token_types([kind.UNKNOWN, *[kind.CONTROL] * 2, *[kind.BYTE] * 256, *[kind.NORMAL] * len(word_tokens)])


def list_matrices(shape):
    width, hidden_width = shape.embedding_length, shape.feed_forward_length
    kv_width = width // shape.head_count * shape.kv_head_count
    layer_matrices = {
        "attn_q": (width, width),
        "attn_k": (kv_width, width),
        "attn_v": (kv_width, width),
        "attn_output": (width, width),
        "ffn_gate": (hidden_width, width),
        "ffn_up": (hidden_width, width),
        "ffn_down": (width, hidden_width),
    }
    matrices = dict.fromkeys(["token_embd", "output"], (shape.vocabulary_size, width))
    for layer in range(shape.layer_count):
        matrices |= {f"blk.{layer}.{name}": size for name, size in layer_matrices.items()}
    return matrices


def generate_q4k_blocks(generator, row_count, column_count):
    """Return Q4_K blocks whose weights have mean 0 and standard deviation 1.5 / sqrt(`column_count`)."""
    block_count = row_count * column_count // BLOCK_LENGTH
    blocks = generator.bit_generator.random_raw(block_count * BLOCK_BYTES // 8).view(np.uint8).reshape(block_count, -1)
    # A weight is 15 * (scale * q - offset), where q is uniform on 0..15 and has standard deviation 4.61.
    scale = 1.5 / column_count**0.5 / (15 * 4.61)
    blocks[:, :16] = [*np.array([scale, 7.5 * scale], np.float16).tobytes(), *[0x0F] * 8, *[0xFF] * 4]
    return blocks.reshape(row_count, -1)


if __name__ == "__main__":
    write_random_model(Path(sys.argv[1]), LLAMA_8B_SHAPE)

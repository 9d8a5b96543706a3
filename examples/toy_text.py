"""What the language examples share: lines that count upwards, and a tiny model and tokeniser."""

from pathlib import Path

import numpy as np
import tokenizers
import transformers

import recordmill as rm

WORDS = ["<pad>", "<end>", *map(str, range(30))]


def write_toy_text(path: Path) -> None:
    """Each record has its line as `text`, and as `input_ids`."""
    if path.exists():
        return
    random = np.random.default_rng(0)
    ids = [list(range(first, first + n)) for first, n in random.integers(2, 16, (4000, 2))]
    text = [" ".join(WORDS[token] for token in line) for line in ids]
    path.parent.mkdir(parents=True, exist_ok=True)
    with rm.Writer(path) as writer:
        writer.write_batch({"id": np.arange(4000), "text": text, "input_ids": ids})


def toy_tokenizer() -> transformers.PreTrainedTokenizerFast:
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<pad>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<end>"
    )


def toy_model() -> transformers.LlamaForCausalLM:
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(WORDS), num_hidden_layers=1, **sizes)
    return transformers.LlamaForCausalLM(config)

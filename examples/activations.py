"""Saves GPT-2's residual stream over a text, for ds2p to learn from: python activations.py TEXT.txt OUT.safetensors"""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModel, AutoTokenizer, logging

MODEL = "openai-community/gpt2"
LAYER = 6
CONTEXT = 128
HELD_OUT_PASSAGES = 80


def save_activations(text: str, path: Path, most_tokens: int = 300_000) -> None:
    """Writes the tensors `train` and `held_out`, [tokens, 768] each, from different passages of `text`."""
    logging.set_verbosity_error()  # It would list the later blocks, which are left out on purpose.
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModel.from_pretrained(MODEL, n_layer=LAYER)
    model.ln_f = torch.nn.Identity()  # The stream as the next block would read it.

    passages = torch.tensor(tokenizer(text, verbose=False).input_ids).unfold(0, CONTEXT, CONTEXT)
    order = torch.randperm(len(passages), generator=torch.Generator().manual_seed(0))
    held_out, train = passages[order[:HELD_OUT_PASSAGES]], passages[order[HELD_OUT_PASSAGES:][: most_tokens // CONTEXT]]
    tensors = {}
    for name, tokens in (("train", train), ("held_out", held_out)):
        # The first position's norm is far above the others', whatever the text. It is given a token of its own.
        inputs = torch.nn.functional.pad(tokens, (1, 0), value=tokenizer.bos_token_id)
        with torch.inference_mode():
            streams = [model(batch, use_cache=False).last_hidden_state[:, 1:] for batch in inputs.split(8)]
        tensors[name] = torch.cat(streams).flatten(0, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path)


if __name__ == "__main__":
    save_activations(Path(sys.argv[1]).read_text(), Path(sys.argv[2]))

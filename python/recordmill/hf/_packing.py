"""Finds out whether a model keeps the documents of a packed row apart."""

from typing import Any

import torch

from recordmill._errors import ArgumentError
from recordmill.hf._inputs import separate_documents

# Of the effect that a document's own tokens have. Where attention is masked the leak is 0, but for
# the rounding of kernels that batch tokens together; where it is not, the leak is near 1.
_MOST_LEAK = 0.1
_ADVICE = "Train it on rows that are not packed, or drop `segment_ids` if documents may mix"


def check_packing(model: Any, accepted: frozenset[str], device: Any, flash: bool) -> None:
    """Runs the model on two documents per row, and raises if the first affects the second.

    Only some models build their attention mask from `position_ids`, and none declares whether it
    does.
    """
    if not {"position_ids", "use_cache"} <= accepted:
        raise ArgumentError(f"this model cannot keep packed documents apart. {_ADVICE}")
    tokens = torch.tensor(
        [
            [1, 2, 3, 4, 5, 6, 7, 8],
            [8, 7, 6, 5, 5, 6, 7, 8],  # Another first document.
            [1, 2, 3, 4, 4, 3, 2, 8],  # Another start of the second.
        ]
    )
    inputs = {"input_ids": tokens}
    separate_documents(inputs, torch.tensor([[1] * 4 + [2] * 4] * 3), flash)
    inputs = {name: v.to(device) if torch.is_tensor(v) else v for name, v in inputs.items()}
    modes = [(module, module.training) for module in model.modules()]
    try:
        with torch.no_grad():
            logits = model.eval()(**inputs)["logits"].float()
    finally:
        for module, training in modes:
            module.training = training
    last = logits[:, -1]
    leak, own_effect = (last[1:] - last[0]).reshape(2, -1).norm(dim=1)
    if leak > _MOST_LEAK * own_effect:
        raise ArgumentError(f"this model lets packed documents attend to each other. {_ADVICE}")

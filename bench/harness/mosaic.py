"""Importing Mosaic Streaming beside a build of PyTorch that is only for the CPU."""

import sys
from types import ModuleType


def leave_out_example_data_sets() -> None:
    """Call before `import streaming`.

    Its classes for CIFAR, C4 and the like import torchvision, whose wheels need a CUDA build of
    PyTorch. The writer and the readers make no use of them.
    """
    for name in ("streaming.multimodal", "streaming.text", "streaming.vision"):
        sys.modules[name] = ModuleType(name)

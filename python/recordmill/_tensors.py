"""Operations on the parts of a column, which may be NumPy arrays or PyTorch tensors."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_tensor(part: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(part, torch.Tensor)


def moved(part: Any, device: Any, non_blocking: bool) -> Any:
    return part.to(device, non_blocking=non_blocking) if hasattr(part, "to") else part


def placed(positions: Any, target: Any, non_blocking: bool) -> Any:
    """Moves indices or offsets to the target's device. A cast to floats would round them."""
    if not hasattr(positions, "to"):
        return positions
    return positions.to(positions[:0].to(target).device, non_blocking=non_blocking)


def as_array(part: Any) -> NDArray[Any]:
    """Returns a NumPy array. Float types that NumPy lacks, such as bfloat16, become float32."""
    if not is_tensor(part):
        return np.asarray(part)
    torch = sys.modules["torch"]
    if part.is_floating_point() and part.dtype not in (torch.float16, torch.float64):
        part = part.float()
    return np.asarray(part.detach().cpu())


def beside(array: NDArray[Any], values: Any) -> Any:
    """Returns the array as a tensor on the device of `values`, if that is a tensor itself."""
    return sys.modules["torch"].from_numpy(array).to(values.device) if is_tensor(values) else array


def concatenated(parts: Sequence[Any]) -> Any:
    if is_tensor(parts[0]):
        return sys.modules["torch"].cat(list(parts))
    library: Any = np.ma if any(map(np.ma.isMaskedArray, parts)) else np
    return library.concatenate(parts)


def _has_gpu() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.cuda.is_available())


def pinned(value: Any) -> Any:
    """Returns the value with all its tensors in pinned memory, or unchanged without a GPU."""
    if not _has_gpu():
        return value
    if hasattr(value, "pin_memory"):
        return value.pin_memory()
    if isinstance(value, Mapping):
        return type(value)({name: pinned(item) for name, item in value.items()})  # type: ignore[call-arg]
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(pinned, value))
    return value


def pinner() -> Callable[[Any], Any] | None:
    """Returns a function with which any thread can pin for the caller's GPU; None without a GPU."""
    if not _has_gpu():
        return None
    cuda = sys.modules["torch"].cuda
    device = cuda.current_device()

    def pin(batch: Any) -> Any:
        # A new thread starts on GPU 0, where every rank would otherwise open a context.
        cuda.set_device(device)
        return pinned(batch)

    return pin

"""What columns do with parts that may be NumPy arrays or PyTorch tensors."""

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
    """As `moved`, but to the device alone: as floats, positions would be rounded."""
    if not hasattr(positions, "to"):
        return positions
    return positions.to(positions[:0].to(target).device, non_blocking=non_blocking)


def as_array(part: Any) -> NDArray[Any]:
    """In host memory. Floats that NumPy lacks, such as bfloat16, become float32."""
    if not is_tensor(part):
        return np.asarray(part)
    torch = sys.modules["torch"]
    if part.is_floating_point() and part.dtype not in (torch.float16, torch.float64):
        part = part.float()
    return np.asarray(part.detach().cpu())


def beside(array: NDArray[Any], values: Any) -> Any:
    """The array as a tensor on the device of `values` if those are a tensor, or else as it is."""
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
    """With every tensor in it in pinned memory. Without a GPU, the value itself."""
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
    """A function that any thread may call to pin for the caller's GPU; None without a GPU."""
    if not _has_gpu():
        return None
    cuda = sys.modules["torch"].cuda
    device = cuda.current_device()

    def pin(batch: Any) -> Any:
        # A new thread starts on GPU 0, where every rank would otherwise open a context.
        cuda.set_device(device)
        return pinned(batch)

    return pin

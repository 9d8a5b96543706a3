"""Makes Ragged and Sparse JAX pytrees, so that `jax.device_put` and `jax.jit` take a batch."""

from typing import Any

from recordmill._columns import Ragged
from recordmill._sparse import Sparse


def _ragged(_: None, parts: tuple[Any, ...]) -> Ragged:
    # JAX may put any object in the place of an array, even None, so the constructor must not run.
    ragged = object.__new__(Ragged)
    ragged.values, ragged.offsets, ragged.mask = parts
    return ragged


def _sparse(dim: int, parts: tuple[Any, ...]) -> Sparse:
    sparse = object.__new__(Sparse)
    sparse.indices, sparse.values, sparse.sample_offsets, sparse.offsets = parts
    sparse.dim = dim
    return sparse


def register_pytrees(tree_util: Any) -> None:
    """`tree_util` is the module jax.tree_util."""
    tree_util.register_pytree_node(Ragged, lambda r: ((r.values, r.offsets, r.mask), None), _ragged)
    tree_util.register_pytree_node(
        Sparse, lambda s: ((s.indices, s.values, s.sample_offsets, s.offsets), s.dim), _sparse
    )

"""Between our nested lists and the tensor types that Ray Data turns into NumPy arrays."""

import math

import pyarrow as pa
from ray.data.block import BlockAccessor

from recordmill._errors import Error
from recordmill._to_arrow import arrow_batches


def _tensor_field(field: pa.Field) -> pa.Field:
    """A tensor for numbers in a fixed shape of two axes or more, none of them ever absent."""
    kind, shape, absent = field.type, [], field.nullable
    while pa.types.is_fixed_size_list(kind):
        shape.append(kind.list_size)
        absent |= b"may_be_null" in (kind.value_field.metadata or {})
        kind = kind.value_type
    if len(shape) < 2 or absent or not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return field
    return field.with_type(pa.fixed_shape_tensor(kind, shape))


def tensor_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema(map(_tensor_field, schema), schema.metadata)


def with_tensors(table: pa.Table) -> pa.Table:
    for place, field in enumerate(tensor_schema(table.schema)):
        if field.type == table.field(place).type:
            continue
        values = table.column(place).combine_chunks()
        for _ in field.type.shape:
            values = values.flatten()
        flat = pa.FixedSizeListArray.from_arrays(values, math.prod(field.type.shape))
        table = table.set_column(place, field, pa.ExtensionArray.from_storage(field.type, flat))
    return table


def _plain(name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_struct(column.type) and column.type.num_fields:
        members = [_plain(name, member) for member in column.flatten()]
        return pa.StructArray.from_arrays(members, column.type.names, mask=column.is_null())
    extension = getattr(column.type, "extension_name", "")
    if "pickled" in extension:
        raise Error(f"column {name!r} holds Python objects, which no format can store", "schema")
    if "tensor" not in extension:
        return column
    arrays = BlockAccessor.for_block(pa.table({name: column})).to_numpy(name)
    return next(arrow_batches({name: arrays})).column(0)


def without_tensors(table: pa.Table) -> pa.Table:
    """Ray stores arrays flat, and as structs in each block where their shapes happen to differ."""
    for place, field in enumerate(table.schema):
        if not pa.types.is_struct(field.type) and not isinstance(field.type, pa.BaseExtensionType):
            continue
        column = _plain(field.name, table.column(place).combine_chunks())
        table = table.set_column(place, field.with_type(column.type), column)
    return table

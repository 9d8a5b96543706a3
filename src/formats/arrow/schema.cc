#include "formats/arrow/schema.h"

#include <arrow/buffer.h>
#include <arrow/extension_type.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>

#include <numeric>

#include "base/limits.h"
#include "base/text.h"
#include "columns/normalize.h"

namespace recordmill::ipc {
namespace {

using Id = arrow::Type;

// The numbers of fields in Schema.fbs.
constexpr int kSchemaFields = 1;
constexpr int kFieldDictionary = 4;
constexpr int kFieldChildren = 5;

template <typename T>
T OrCorrupt(arrow::Result<T> result) {
  if (result.ok()) return std::move(result).ValueUnsafe();
  throw BadData(result.status().IsNotImplemented() ? Kind::kUnsupported : Kind::kCorrupt,
                "the schema cannot be read: " + result.status().message());
}

TypePtr WithoutExtension(const TypePtr& type) {
  if (type->id() != Id::EXTENSION) return type;
  return WithoutExtension(static_cast<const arrow::ExtensionType&>(*type).storage_type());
}

size_t CountBuffers(const arrow::DataType& type) {
  const Id::type id = type.id();
  if (id == Id::NA || id == Id::RUN_END_ENCODED) return 0;
  if (id == Id::STRUCT || id == Id::FIXED_SIZE_LIST || id == Id::SPARSE_UNION) return 1;
  return arrow::is_base_binary_like(id) || arrow::is_list_view(id) ? 3 : 2;
}

/// Goes through Arrow's reading of a schema and the metadata itself, which alone has the
/// dictionaries' ids.
class Placer {
 public:
  explicit Placer(FileSchema& schema) : schema_(schema) {}

  StoredField Place(const std::shared_ptr<arrow::Field>& field, const FlatTable& table,
                    Position& next, uint64_t depth) {
    if (!IsUtf8(field->name())) Corrupt("column name '{}' is not UTF-8", field->name());
    // A map takes two levels.
    kMaxNesting.Check("a nesting", depth / 2);
    const TypePtr type = WithoutExtension(field->type());
    if (type->id() != Id::DICTIONARY) return PlaceValues(field, type, table, next, depth);

    const auto& encoded = static_cast<const arrow::DictionaryType&>(*type);
    const std::optional<FlatTable> encoding = table.Table(kFieldDictionary);
    if (!encoding) Corrupt("column '{}' names no dictionary", field->name());
    const auto id = encoding->Scalar<int64_t>(0);
    const TypePtr values = WithoutExtension(encoded.value_type());
    MessageFields own;
    own.fields.push_back(PlaceValues(field, values, table, own.end, depth));
    const auto known = schema_.dictionaries.try_emplace(id, std::move(own)).first;
    if (!known->second.fields[0].type->Equals(*values)) Corrupt("dictionary {} has two types", id);
    StoredField stored{field, encoded.index_type(), next, id};
    next.nodes += 1;
    next.buffers += 2;
    return stored;
  }

 private:
  StoredField PlaceValues(const std::shared_ptr<arrow::Field>& field, const TypePtr& type,
                          const FlatTable& table, Position& next, uint64_t depth) {
    StoredField stored{field, type, next};
    next.nodes += 1;
    next.buffers += CountBuffers(*type);
    next.views += arrow::is_binary_view_like(type->id()) ? 1 : 0;
    kMaxColumns.Check("a column count", next.nodes);
    for (int child = 0; child < type->num_fields(); ++child) {
      stored.children.push_back(
          Place(type->field(child), table.TableAt(kFieldChildren, child), next, depth + 1));
    }
    return stored;
  }

  FileSchema& schema_;
};

FileSchema Place(const arrow::Schema& schema, const FlatTable& table) {
  if (table.Scalar<int16_t>(0) != 0) {
    throw BadData(Kind::kUnsupported, "big-endian Arrow files cannot be read");
  }
  FileSchema placed{.metadata = UserMetadata(schema.metadata().get())};
  Placer placer(placed);
  for (int column = 0; column < schema.num_fields(); ++column) {
    placed.batch.fields.push_back(placer.Place(
        schema.field(column), table.TableAt(kSchemaFields, column), placed.batch.end, 0));
  }
  return placed;
}

}  // namespace

void MessageFields::Check(const BatchHeader& header) const {
  const uint64_t buffers =
      std::accumulate(header.text_buffers.begin(), header.text_buffers.end(), end.buffers);
  if (header.nodes.size() != end.nodes || header.text_buffers.size() != end.views ||
      header.buffers.size() != buffers) {
    Corrupt("the batch has {} arrays in {} buffers, where the schema needs {} in {}",
            header.nodes.size(), header.buffers.size(), end.nodes, buffers);
  }
  for (const StoredField& stored : fields) {
    const int64_t length = header.nodes[stored.at.nodes].length;
    if (length == header.rows) continue;
    Corrupt("column '{}' has {} values for {} rows", stored.field->name(), length, header.rows);
  }
}

FileSchema FileSchema::FromMessage(Bytes metadata) {
  const Message message(metadata);
  if (message.type() != Message::Type::kSchema) Corrupt("the stream does not start with a schema");
  const auto opened = OrCorrupt(arrow::ipc::Message::Open(Buffer::CopyOf(metadata).Finish(), {}));
  arrow::ipc::DictionaryMemo memo;
  return Place(*OrCorrupt(arrow::ipc::ReadSchema(*opened, &memo)), message.header());
}

FileSchema FileSchema::FromFooter(Bytes ending) {
  // Arrow reads only the footer, but expects room for the magic before it.
  Buffer file = Buffer::Zeros(kFileLead);
  file.Append(ending);
  const auto reader = OrCorrupt(arrow::ipc::RecordBatchFileReader::Open(
      std::make_shared<arrow::io::BufferReader>(file.Finish())));
  const std::optional<FlatTable> table = FlatTable::Root(ending).Table(1);
  if (!table) Corrupt("the footer has no schema");
  return Place(*reader->schema(), *table);
}

std::string FileSchema::UnreadableType(const StoredField& field) const {
  if (field.dictionary) return UnreadableType(ValuesOf(field));
  const Id::type id = field.type->id();
  if (arrow::is_union(id) || arrow::is_list_view(id) || id == Id::RUN_END_ENCODED) {
    return field.type->name();
  }
  for (const StoredField& child : field.children) {
    if (std::string name = UnreadableType(child); !name.empty()) return name;
  }
  return "";
}

std::shared_ptr<arrow::Field> FileSchema::Normalized(
    const StoredField& field, const NullFlags& nulls,
    const std::map<int64_t, NullFlags>& by_dictionary) const {
  bool nullable = nulls[field.at.nodes];
  TypePtr type = NormalLeafType(field.type);
  if (field.dictionary) {
    const auto values =
        Normalized(ValuesOf(field), by_dictionary.at(*field.dictionary), by_dictionary);
    nullable |= values->nullable();
    type = values->type();
  } else if (!field.children.empty()) {
    arrow::FieldVector children;
    for (const StoredField& child : field.children) {
      children.push_back(Normalized(child, nulls, by_dictionary));
    }
    if (type->id() == Id::MAP) {
      // Writers differ in what they call a map's key and value.
      const arrow::DataType& entry = *children[0]->type();
      type = arrow::map(entry.field(0)->type(), entry.field(1)->WithName("value"));
    } else {
      type = NormalGroupType(*type, children);
    }
  }
  return arrow::field(field.field->name(), type, nullable,
                      UserMetadata(field.field->metadata().get()));
}

}  // namespace recordmill::ipc

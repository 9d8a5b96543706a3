#include "formats/parquet/nodes.h"

#include <parquet/arrow/schema.h>

#include "base/fail.h"
#include "base/text.h"
#include "columns/normalize.h"

namespace recordmill::pq {
namespace {

/// Writers differ in what they call a map's key and value.
void NameEntries(Node& entries) {
  if (entries.children.size() != 2 || entries.children[0].field->type()->id() == arrow::Type::NA) {
    Corrupt("the schema has a map without keys and values");
  }
  auto& key = entries.children[0].field;
  auto& value = entries.children[1].field;
  key = key->WithName("key");
  value = value->WithName("value");
  entries.field = entries.field->WithType(arrow::struct_({key, value}));
}

TypePtr GroupType(const TypePtr& type, const std::vector<Node>& children) {
  arrow::FieldVector fields;
  for (const Node& child : children) fields.push_back(child.field);
  return NormalGroupType(*type, fields);
}

/// A null leaves its level in every leaf below, so one leaf without such a level rules it out.
bool MayBeNull(const Node& node, std::span<const LevelSet> levels) {
  for (int leaf = node.first_leaf; leaf < node.end_leaf; ++leaf) {
    bool seen = false;
    for (int level = node.slot_level; level < node.present_level; ++level) {
      seen |= levels[leaf][level];
    }
    if (!seen) return false;
  }
  return true;
}

Node MakeNode(const parquet::arrow::SchemaField& stored, std::span<const LevelSet> levels,
              int& next_leaf) {
  if (!IsUtf8(stored.field->name())) Corrupt("column name '{}' is not UTF-8", stored.field->name());
  Node node{.slot_level = stored.level_info.repeated_ancestor_def_level,
            .present_level = stored.level_info.def_level,
            .repetition = stored.level_info.rep_level,
            .first_leaf = next_leaf};
  for (const auto& child : stored.children) {
    node.children.push_back(MakeNode(child, levels, next_leaf));
  }
  if (stored.is_leaf()) ++next_leaf;
  node.end_leaf = next_leaf;

  TypePtr type = Unwrapped(stored.field->type());
  if (node.first_leaf == node.end_leaf) {
    type = arrow::null();
  } else if (stored.is_leaf()) {
    type = NormalLeafType(type);
  } else {
    if (type->id() != arrow::Type::STRUCT) {
      // libparquet gives a list the levels of its items.
      --node.present_level;
      --node.repetition;
    }
    if (type->id() == arrow::Type::MAP) NameEntries(node.children[0]);
    type = GroupType(type, node.children);
  }
  // The null type of a list's items may only mean that all its lists are empty.
  const bool in_list = node.repetition > 0;
  const bool nullable = (type->id() == arrow::Type::NA && !in_list) || MayBeNull(node, levels);
  node.field = arrow::field(stored.field->name(), type, nullable,
                            UserMetadata(stored.field->metadata().get()));
  return node;
}

}  // namespace

void Restate(Node& node, std::span<const LevelSet> levels) {
  for (Node& child : node.children) Restate(child, levels);
  const TypePtr& type = node.field->type();
  const bool is_group = !node.children.empty() && type->id() != arrow::Type::NA;
  // What is required stays so, as the entries and keys of a map must.
  const bool nullable = node.field->nullable() && MayBeNull(node, levels);
  node.field = node.field->WithType(is_group ? GroupType(type, node.children) : type);
  node.field = node.field->WithNullable(nullable);
}

std::vector<Node> MakeNodes(const parquet::arrow::SchemaManifest& manifest,
                            std::span<const LevelSet> levels) {
  std::vector<Node> nodes;
  int next_leaf = 0;
  for (const auto& field : manifest.schema_fields) {
    nodes.push_back(MakeNode(field, levels, next_leaf));
  }
  return nodes;
}

}  // namespace recordmill::pq

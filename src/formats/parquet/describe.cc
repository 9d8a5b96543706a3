#include "formats/parquet/describe.h"

#include <arrow/util/compression.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "source/class_names.h"

namespace recordmill::pq {
namespace {

std::string Codecs(const Footer& footer) {
  std::set<std::string> names;
  for (const RowGroup& group : footer.groups) {
    for (const ColumnChunk& column : group.columns) {
      if (column.codec == arrow::Compression::UNCOMPRESSED) continue;
      names.insert(arrow::util::Codec::GetCodecAsString(column.codec));
    }
  }
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, "+"));
}

/// Known for a flat column whose statistics count its nulls in every file.
std::optional<int64_t> CountPresent(std::span<const Footer> files, const MergedField& column) {
  if (column.stored_type->num_fields() > 0) return std::nullopt;
  int64_t present = 0;
  for (size_t at = 0; at < files.size(); ++at) {
    const Node* node = column.nodes[at];
    if (node == nullptr || node->field->type()->id() == arrow::Type::NA) continue;
    const std::optional<int64_t> nulls = files[at].nulls[node->first_leaf];
    if (!nulls) return std::nullopt;
    present += files[at].rows - *nulls;
  }
  return present;
}

std::string Metadata(std::span<const Footer> files) {
  std::set<std::string> writers;
  std::map<std::string, std::string> pairs;
  size_t groups = 0;
  bool indexed = true;
  for (const Footer& footer : files) {
    writers.insert(footer.created_by);
    groups += footer.groups.size();
    for (const RowGroup& group : footer.groups) {
      for (const ColumnChunk& column : group.columns) indexed &= column.offset_index.size() > 0;
    }
    for (int64_t at = 0; footer.metadata && at < footer.metadata->size(); ++at) {
      pairs.emplace(footer.metadata->key(at), footer.metadata->value(at));
    }
  }
  const nlohmann::json all = {{"created_by", writers},
                              {"row_groups", groups},
                              {"page_index", indexed},
                              {"key_value", pairs}};
  return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Description DescribeFiles(std::span<const Footer> files,
                          std::span<const MergedField* const> columns) {
  Description description{.format = "parquet", .metadata = Metadata(files)};
  ClassNames classes;
  for (const Footer& footer : files) {
    classes.Add(footer.metadata.get());
    description.shards.push_back(
        {footer.file->path(), footer.file->size(), footer.rows, Codecs(footer)});
  }
  description.classes = classes.Agreed();
  for (const MergedField* column : columns) {
    if (const auto present = CountPresent(files, *column)) {
      description.columns[column->field->name()].present = *present;
    }
  }
  return description;
}

}  // namespace recordmill::pq

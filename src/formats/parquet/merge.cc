#include "formats/parquet/merge.h"

#include <algorithm>

#include "base/threads.h"

namespace recordmill::pq {
namespace {

std::vector<FileFields> FieldsOf(std::span<const Footer> files) {
  std::vector<FileFields> all;
  for (const Footer& footer : files) {
    FileFields& file = all.emplace_back(footer.file->path(), footer.rows > 0);
    for (const Node& node : footer.fields) file.fields.push_back(node.field);
  }
  return all;
}

/// `node` with only the children on `path`. A struct that lacks the next one stays whole, since
/// some leaf has to tell where its lists and nulls are.
Node Pruned(Node node, std::span<const std::string> path) {
  if (path.empty() || node.children.empty()) return node;
  auto child = node.children.begin();
  if (node.field->type()->id() == arrow::Type::STRUCT) {
    child = std::ranges::find_if(node.children,
                                 [&](const Node& one) { return one.field->name() == path[0]; });
    if (child == node.children.end()) return node;
    path = path.subspan(1);
  }
  if (child->first_leaf == child->end_leaf) return node;
  Node kept = Pruned(std::move(*child), path);
  node.first_leaf = kept.first_leaf;
  node.end_leaf = kept.end_leaf;
  node.children = {std::move(kept)};
  return node;
}

MergedField WithNodes(MergedColumn column, std::span<const Footer> files) {
  MergedField field{std::move(column)};
  for (size_t file = 0; file < files.size(); ++file) {
    const int place = field.places[file];
    field.nodes.push_back(place < 0 ? nullptr : &files[file].fields[place]);
  }
  return field;
}

}  // namespace

MergedFields::MergedFields(std::span<const Footer> files) : files_(files) {
  for (MergedColumn& column : MergeColumns(FieldsOf(files))) {
    columns_.push_back(WithNodes(std::move(column), files));
  }
}

const MergedField* MergedFields::FindMember(const std::string& name) {
  {
    const MutexLock lock(mutex_);
    for (const PrunedField& known : members_) {
      if (known.field.field->name() == name) return &known.field;
    }
  }
  std::optional<MergedColumn> column = MergeMember(FieldsOf(files_), name);
  if (!column) return nullptr;
  std::list<PrunedField> fresh(1);
  PrunedField& member = fresh.front();
  member.field = WithNodes(*std::move(column), files_);
  for (const Node*& node : member.field.nodes) {
    if (node != nullptr) node = &member.nodes.emplace_back(Pruned(*node, member.field.path));
  }
  const MutexLock lock(mutex_);
  members_.splice(members_.end(), fresh);
  return &member.field;
}

}  // namespace recordmill::pq

#include "source/merged_columns.h"

#include <unordered_map>

#include "base/fail.h"
#include "columns/merge.h"
#include "columns/normalize.h"
#include "features/matrix.h"

namespace recordmill {
namespace {

using FieldPtr = std::shared_ptr<arrow::Field>;

class Merger {
 public:
  Merger(std::span<const FileFields> files, MergedColumn& column)
      : files_(files), column_(column) {}

  /// Fills in the column from its `places` and `path`.
  void Merge(const std::string& name) {
    FieldPtr merged;
    bool nullable = false;
    for (size_t file = 0; file < files_.size(); ++file) {
      const FieldPtr own = FieldIn(file);
      nullable |= files_[file].has_rows && (!own || own->nullable());
      if (!own) continue;
      if (!merged) merged = own;
      if (!merged->metadata()) merged = merged->WithMetadata(own->metadata());
      if (const TypePtr type = MergeTypes(merged->type(), own->type())) {
        merged = merged->WithType(type);
      } else if (!column_.clash) {
        column_.clash = Clash(name, file);
      }
    }
    column_.stored_type = merged->type();
    column_.field = merged->WithNullable(nullable || merged->type()->id() == arrow::Type::NA);
  }

 private:
  FieldPtr FieldIn(size_t file) const {
    if (column_.places[file] < 0) return nullptr;
    const FieldPtr field = WithInnerMarks(files_[file].fields[column_.places[file]]);
    return column_.path.empty() ? field : field->WithType(PrunedType(field->type(), column_.path));
  }

  /// Names the first file whose own type does not agree with that of `file`.
  Error Clash(const std::string& name, size_t file) const {
    const TypePtr type = FieldIn(file)->type();
    std::vector<size_t> earlier;
    for (size_t other = 0; other < file; ++other) {
      if (column_.places[other] >= 0) earlier.push_back(other);
    }
    const auto found = std::ranges::find_if(
        earlier, [&](size_t other) { return !MergeTypes(FieldIn(other)->type(), type); });
    // It may agree with each of them alone, and still not with all together.
    const size_t other = found != earlier.end() ? *found : earlier.back();
    return {Kind::kSchema,
            {files_[file].path},
            fmt::format("column '{}' is {} here, but {} in {}; leave it out with `columns`", name,
                        TypeName(type), TypeName(FieldIn(other)->type()), files_[other].path)};
  }

  std::span<const FileFields> files_;
  MergedColumn& column_;
};

bool IsAskedFor(const std::string& name, const OpenOptions& options) {
  const auto reads_it = [&](const auto& feature) {
    return (feature.second.key.empty() ? feature.first : feature.second.key) == name ||
           std::ranges::count(MatrixKeys(feature.second, {name}), name) > 0;
  };
  return !options.columns || std::ranges::count(*options.columns, name) > 0 ||
         std::ranges::any_of(options.features, reads_it);
}

}  // namespace

std::vector<MergedColumn> MergeColumns(std::span<const FileFields> files) {
  std::vector<MergedColumn> columns;
  std::vector<std::string> names;
  std::unordered_map<std::string, size_t> by_name;
  for (size_t file = 0; file < files.size(); ++file) {
    for (int place = 0; place < std::ssize(files[file].fields); ++place) {
      const std::string& name = files[file].fields[place]->name();
      const auto [found, fresh] = by_name.emplace(name, columns.size());
      if (fresh) {
        columns.push_back({.places = std::vector<int>(files.size(), -1)});
        names.push_back(name);
      }
      int& known = columns[found->second].places[file];
      if (known < 0) {
        known = place;
      } else {
        Warn(fmt::format("{}: two columns are named '{}'; only the first is read", files[file].path,
                         name));
      }
    }
  }
  for (size_t at = 0; at < columns.size(); ++at) Merger(files, columns[at]).Merge(names[at]);
  return columns;
}

std::optional<MergedColumn> MergeMember(std::span<const FileFields> files,
                                        const std::string& name) {
  for (const FileFields& first : files) {
    const std::optional<Member> member = FindMember(first.fields, name);
    if (!member) continue;
    MergedColumn column{.path = member->path};
    const std::string& outer = first.fields[member->column]->name();
    for (const FileFields& file : files) {
      const auto found = std::ranges::find(file.fields, outer, &arrow::Field::name);
      column.places.push_back(found == file.fields.end() ? -1 : found - file.fields.begin());
    }
    Merger(files, column).Merge(name);
    if (column.clash) throw Error(*column.clash);
    column.field = MemberField(*column.field, column.path, name);
    return column;
  }
  return std::nullopt;
}

bool IsReadable(const MergedColumn& column, const OpenOptions& options) {
  if (column.clash && IsAskedFor(column.field->name(), options)) throw Error(*column.clash);
  return !column.clash;
}

}  // namespace recordmill

#pragma once

#include <list>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "formats/parquet/footer.h"
#include "source/merged_columns.h"

namespace recordmill::pq {

struct MergedField : MergedColumn {
  /// By file; null where a file lacks it. For a member they span only the leaves that it needs.
  std::vector<const Node*> nodes{};
};

/// The columns of a set of files, which must outlive this. Thread-safe.
class MergedFields {
 public:
  explicit MergedFields(std::span<const Footer> files);

  const std::vector<MergedField>& columns() const { return columns_; }
  /// The member that a name such as "a/b" spells, or null. It lasts as long as this does.
  const MergedField* FindMember(const std::string& name);

 private:
  struct PrunedField {
    MergedField field;
    std::list<Node> nodes;
  };

  std::span<const Footer> files_;
  std::vector<MergedField> columns_;
  BriefMutex mutex_;
  std::list<PrunedField> members_ GUARDED_BY(mutex_);
};

}  // namespace recordmill::pq

#include "views/members.h"

#include <arrow/record_batch.h>

#include "columns/member_path.h"
#include "columns/take.h"
#include "views/source_view.h"

namespace recordmill {
namespace {

/// Takes members out of whole columns, for a Source that cannot read them apart.
class MemberSource final : public SourceView {
 public:
  struct Column {
    std::shared_ptr<arrow::Field> field;
    std::string input;
    MemberPath path;  // Empty for the input itself.
  };

  static SourcePtr Make(const Source& source, std::vector<Column> columns) {
    std::vector<std::string> inputs;
    for (const Column& column : columns) {
      if (std::ranges::count(inputs, column.input) == 0) inputs.push_back(column.input);
    }
    return std::make_shared<MemberSource>(source.Select(inputs), std::move(columns));
  }

  MemberSource(const SourcePtr& inputs, std::vector<Column> columns)
      : SourceView(inputs, {.reordering = true}), columns_(std::move(columns)) {
    arrow::FieldVector fields;
    for (const Column& column : columns_) fields.push_back(column.field);
    schema_ = arrow::schema(std::move(fields), base()->schema()->metadata());
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  BatchPtr Gather(std::span<const RowRef> rows) const override {
    const BatchPtr inputs = base()->Gather(rows);
    std::vector<ArrayPtr> arrays;
    for (const Column& column : columns_) {
      const int input = inputs->schema()->GetFieldIndex(column.input);
      const ArrayPtr values = MemberArray(inputs->column_data(input), column.path);
      // Arrays are writable, so a member must not share a buffer with its whole.
      arrays.push_back(column.path.empty() ? values : CopyArray(column.field->type(), *values));
    }
    return MakeBatch(schema_, rows.size(), std::move(arrays));
  }

  SourcePtr Select(const std::vector<std::string>& names) const override {
    std::vector<Column> columns;
    for (const int at : FindColumns(*schema_, names)) columns.push_back(columns_[at]);
    return Make(*base(), std::move(columns));
  }

 private:
  SourcePtr Over(const SourcePtr& inputs) const override {
    return std::make_shared<MemberSource>(inputs, columns_);
  }

  std::vector<Column> columns_;
  std::shared_ptr<arrow::Schema> schema_;
};

/// Adds the member by reading its whole struct. Returns null if `name` spells no member.
SourcePtr WithMemberOfWhole(const Source& source, const std::string& name) {
  const arrow::FieldVector fields = source.schema()->fields();
  const std::optional<Member> member = FindMember(fields, name);
  if (!member) return nullptr;
  std::vector<MemberSource::Column> columns;
  for (const auto& field : fields) columns.push_back({field, field->name(), {}});
  const arrow::Field& whole = *fields[member->column];
  columns.push_back({MemberField(whole, member->path, name), whole.name(), member->path});
  return MemberSource::Make(source, std::move(columns));
}

}  // namespace

SourcePtr WithMembers(SourcePtr source, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (name.find('/') == std::string::npos || source->schema()->GetFieldIndex(name) >= 0) continue;
    SourcePtr wider = source->WithMember(name);
    if (!wider) wider = WithMemberOfWhole(*source, name);
    if (wider) source = std::move(wider);
  }
  return source;
}

}  // namespace recordmill

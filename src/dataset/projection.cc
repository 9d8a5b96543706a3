#include "dataset/projection.h"

#include <arrow/record_batch.h>

#include <map>
#include <numeric>

#include "base/fail.h"
#include "columns/take.h"

namespace recordmill {

Projection::Projection(const arrow::Schema& stored, const OpenOptions& options, bool own_schema,
                       const Features& given, const std::string& path, const Sample& sample,
                       bool complete)
    : metadata_(stored.metadata()) {
  std::map<std::string, Feature> features;
  for (const Features* list : {&given, &options.features}) {
    for (Feature feature; const auto& [name, declared] : *list) {
      feature = declared;
      if (feature.key.empty()) feature.key = name;
      features[name] = feature;
    }
  }

  std::vector<std::string> names;
  if (own_schema || options.features.empty()) names = stored.field_names();
  const auto add = [&](const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  };
  for (const Features* list : {&given, &options.features}) {
    for (const auto& [name, feature] : *list) add(name);
  }
  if (stored.GetFieldIndex(kKeyColumn) >= 0) add(kKeyColumn);

  for (const std::string& name : options.columns.value_or(names)) {
    const auto declared = features.find(name);
    const std::string& key = declared != features.end() ? declared->second.key : name;
    std::shared_ptr<arrow::Field> field = stored.GetFieldByName(key);
    Column& column = columns_.emplace_back(field, field ? std::optional(key) : std::nullopt);
    const bool may_lack =
        declared != features.end() && (declared->second.optional || declared->second.default_value);
    if (!field && !may_lack && complete) {
      for (const std::string& other : stored.field_names()) add(other);
      if (declared != features.end()) std::erase(names, name);
      Fail(Kind::kInvalidArgument, {path}, "no column '{}'; the columns are: {}", key,
           ListNames(names, 200));
    }
    if (!field) column.field = field = arrow::field(name, arrow::null());
    if (declared == features.end()) continue;
    try {
      column.conversion = std::make_shared<Conversion>(name, declared->second, *field, [&] {
        return column.stored && sample ? sample(key) : nullptr;
      });
    } catch (const Error& error) {
      if (!error.where().file.empty()) throw;
      throw Error(error.kind(), {path}, error.detail());
    }
    column.field = column.conversion->field();
  }
  Link();
}

Projection Projection::Select(const std::vector<std::string>& columns) const {
  Projection selected;
  selected.metadata_ = metadata_;
  for (const int column : FindColumns(*schema_, columns))
    selected.columns_.push_back(columns_[column]);
  selected.Link();
  return selected;
}

Projection Projection::Without(const arrow::Schema& stored,
                               const std::function<bool(const std::string&, const Feature&,
                                                        const arrow::Field&)>& leave_out) const {
  Projection rest;
  rest.metadata_ = metadata_;
  rest.columns_ = columns_;
  for (Column& column : rest.columns_) {
    if (!column.stored || !column.conversion) continue;
    const std::string name = column.field->name();
    const std::shared_ptr<arrow::Field> field = stored.GetFieldByName(*column.stored);
    if (!leave_out(name, column.conversion->feature(), *field)) continue;
    column.conversion =
        std::make_shared<Conversion>(name, Feature{.optional = field->nullable()}, *field);
    column.field = column.conversion->field();
  }
  rest.Link();
  return rest;
}

void Projection::Link() {
  std::map<std::string, int> inputs;
  arrow::FieldVector fields;
  for (Column& column : columns_) {
    fields.push_back(column.field);
    if (!column.stored) continue;
    const auto [input, added] =
        inputs.try_emplace(*column.stored, static_cast<int>(inputs_.size()));
    if (added) inputs_.push_back(*column.stored);
    column.input = input->second;
    column.repeats_input = !added;
  }
  schema_ = arrow::schema(std::move(fields), metadata_);
  for (const Column& column : columns_) {
    if (schema_->GetFieldIndex(column.field->name()) < 0) {
      WrongCall("column '{}' is named twice", column.field->name());
    }
  }
}

bool Projection::trivial() const {
  return std::ranges::all_of(columns_, [](const Column& c) { return c.stored && !c.conversion; });
}

BatchPtr Projection::Apply(const arrow::RecordBatch& stored) const {
  const int64_t rows = stored.num_rows();
  std::vector<ArrayPtr> arrays;
  for (const Column& column : columns_) {
    ArrayPtr array = column.stored ? stored.column_data(column.input)
                                   : arrow::ArrayData::Make(arrow::null(), rows, {nullptr}, rows);
    if (column.repeats_input) {
      // Arrays are writable, so two columns must not share a buffer.
      std::vector<RowOf> all(rows);
      for (int64_t row = 0; row < rows; ++row) all[row] = {0, row};
      const arrow::ArrayData* const part = array.get();
      array = TakeRows(array->type, {&part, 1}, all);
    }
    arrays.push_back(column.conversion ? column.conversion->Apply(array) : std::move(array));
  }
  return MakeBatch(schema_, rows, std::move(arrays));
}

SourcePtr ProjectedSource::Make(const SourcePtr& stored, Projection projection) {
  SourcePtr inputs = stored->Select(projection.inputs());
  if (projection.trivial()) return inputs;
  return std::make_shared<ProjectedSource>(std::move(inputs), std::move(projection));
}

BatchPtr ProjectedSource::Gather(std::span<const RowRef> rows) const {
  return projection_.Apply(*base()->Gather(rows));
}

SourcePtr ProjectedSource::Select(const std::vector<std::string>& columns) const {
  return Make(base(), projection_.Select(columns));
}

SourcePtr ProjectedSource::InStorageOrder() const {
  return std::make_shared<ProjectedSource>(base()->InStorageOrder(), projection_);
}

SourcePtr ProjectedSource::Under(ChunkRules rules) const {
  SourcePtr stored = base()->Under(rules);
  if (stored == base()) return shared_from_this();
  return std::make_shared<ProjectedSource>(std::move(stored), projection_);
}

}  // namespace recordmill

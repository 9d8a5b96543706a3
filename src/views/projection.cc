#include "views/projection.h"

#include <arrow/record_batch.h>

#include <map>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "columns/take.h"

namespace recordmill {

Projection::Projection(const arrow::Schema& stored, const OpenOptions& options, bool own_schema,
                       const Features& given, const std::string& path, const Sample& sample,
                       bool complete, int members)
    : metadata_(stored.metadata()) {
  std::map<std::string, Feature> features;
  for (const Features* list : {&given, &options.features}) {
    for (const auto& [name, feature] : *list) {
      if (!feature.key.empty() && !feature.keys.empty()) {
        WrongCall("feature '{}' has both `key` and `keys`", name);
      }
      features[name] = feature;
    }
  }

  std::vector<std::string> names;
  if (own_schema || options.features.empty()) {
    names = stored.field_names();
    names.resize(names.size() - members);
  }
  const auto add = [&](const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  };
  for (const Features* list : {&given, &options.features}) {
    for (const auto& [name, feature] : *list) add(name);
  }
  if (stored.GetFieldIndex(kKeyColumn) >= 0) add(kKeyColumn);

  for (const std::string& name : options.columns.value_or(names)) {
    const auto found = features.find(name);
    const Feature* const feature = found != features.end() ? &found->second : nullptr;
    // Finds a stored column. If it is missing, returns null where that is allowed, or else throws.
    const auto find = [&](const std::string& key) {
      std::shared_ptr<arrow::Field> field = stored.GetFieldByName(key);
      // Without a match a pattern has no width, so no default can stand in for it.
      const bool pattern = feature != nullptr && key != name && key.find('*') != std::string::npos;
      const bool may_lack = feature != nullptr && (feature->optional || feature->default_value);
      if (field || (!pattern && (may_lack || !complete))) return field;
      for (const std::string& other : stored.field_names()) add(other);
      if (feature != nullptr) std::erase(names, name);
      Fail(Kind::kInvalidArgument, {path}, "no column {}'{}'; the columns are: {}",
           pattern ? "matches " : "", key, ListNames(names, 200));
    };
    const auto or_absent = [](std::shared_ptr<arrow::Field> field, const std::string& key) {
      return field ? std::move(field) : arrow::field(key, arrow::null());
    };

    Column& column = columns_.emplace_back();
    try {
      arrow::FieldVector matrix;
      if (feature != nullptr && MayBeMatrix(*feature)) {
        for (const std::string& key : MatrixKeys(*feature, stored.field_names())) {
          matrix.push_back(or_absent(find(key), key));
        }
      }
      if (!matrix.empty()) {
        column.matrix = std::make_shared<Matrix>(name, *feature, std::move(matrix));
        column.field = column.matrix->field();
        continue;
      }
      const std::string& key = feature != nullptr && !feature->key.empty() ? feature->key : name;
      const std::shared_ptr<arrow::Field> field = find(key);
      if (field) column.stored = key;
      column.field = or_absent(field, name);
      if (feature == nullptr) continue;
      column.conversion = std::make_shared<Conversion>(
          name, *feature, *column.field, [&] { return field && sample ? sample(key) : nullptr; });
      column.field = column.conversion->field();
    } catch (const Error& error) {
      if (!error.where().file.empty()) throw;
      throw Error(error.kind(), {path}, error.detail());
    }
  }
  AssignInputs();
}

Projection Projection::Select(const std::vector<std::string>& columns) const {
  Projection selected;
  selected.metadata_ = metadata_;
  for (const int column : FindColumns(*schema_, columns))
    selected.columns_.push_back(columns_[column]);
  selected.AssignInputs();
  return selected;
}

Projection Projection::With(const std::shared_ptr<arrow::Field>& stored) const {
  Projection wider;
  wider.metadata_ = metadata_;
  wider.columns_ = columns_;
  wider.columns_.push_back({.field = stored, .stored = stored->name()});
  wider.AssignInputs();
  return wider;
}

std::optional<std::string> Projection::StoredName(const std::string& name) const {
  return columns_[FindColumns(*schema_, {name})[0]].stored;
}

bool Projection::IsInsideUnconvertedColumn(const std::string& name) const {
  return std::ranges::any_of(columns_, [&](const Column& column) {
    return column.stored && !column.conversion && name.starts_with(*column.stored + "/");
  });
}

Projection Projection::Redeclared(const arrow::Schema& stored, const Redeclare& redeclare) const {
  Projection other;
  other.metadata_ = metadata_;
  other.columns_ = columns_;
  for (Column& column : other.columns_) {
    if (!column.conversion) continue;
    const std::string name = column.field->name();
    const std::shared_ptr<arrow::Field> field =
        column.stored ? stored.GetFieldByName(*column.stored) : arrow::field(name, arrow::null());
    const std::optional<Feature> feature =
        redeclare(name, column.conversion->feature(), column.stored ? field.get() : nullptr);
    if (!feature) continue;
    column.conversion = std::make_shared<Conversion>(name, *feature, *field);
    column.field = column.conversion->field();
  }
  other.AssignInputs();
  return other;
}

const Feature* Projection::FeatureOfAbsent(const std::string& name) const {
  const Column& column = columns_[FindColumns(*schema_, {name})[0]];
  return !column.stored && column.conversion ? &column.conversion->feature() : nullptr;
}

std::vector<std::string> Projection::MatrixMembers() const {
  std::vector<std::string> names;
  for (const Column& column : columns_) {
    if (!column.matrix) continue;
    for (const auto& member : column.matrix->members()) names.push_back(member->name());
  }
  return names;
}

void Projection::AssignInputs() {
  std::map<std::string, int> places;
  const auto place_of = [&](const std::string& key) {
    const auto [place, added] = places.try_emplace(key, static_cast<int>(inputs_.size()));
    if (added) inputs_.push_back(key);
    return place->second;
  };
  std::set<std::string> passed_on;
  arrow::FieldVector fields;
  for (Column& column : columns_) {
    fields.push_back(column.field);
    column.inputs.clear();
    if (column.matrix) {
      for (const auto& member : column.matrix->members()) {
        const bool absent = member->type()->id() == arrow::Type::NA;
        column.inputs.push_back(absent ? kAbsent : place_of(member->name()));
      }
    } else {
      column.inputs.push_back(column.stored ? place_of(*column.stored) : kAbsent);
      column.repeats_input = column.stored && !passed_on.insert(*column.stored).second;
    }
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
  const auto read = [&](int input) {
    return input != kAbsent ? stored.column_data(input)
                            : arrow::ArrayData::Make(arrow::null(), rows, {nullptr}, rows);
  };
  std::vector<ArrayPtr> arrays;
  for (const Column& column : columns_) {
    if (column.matrix) {
      std::vector<ArrayPtr> members(column.inputs.size());
      std::ranges::transform(column.inputs, members.begin(), read);
      arrays.push_back(column.matrix->Apply(std::move(members)));
      continue;
    }
    ArrayPtr array = read(column.inputs[0]);
    // Arrays are writable, so two columns must not share a buffer.
    if (column.repeats_input) array = CopyArray(array->type, *array);
    arrays.push_back(column.conversion ? column.conversion->Apply(array) : std::move(array));
  }
  return MakeBatch(schema_, rows, std::move(arrays));
}

SourcePtr ProjectedSource::Make(const SourcePtr& stored, Projection projection) {
  SourcePtr inputs = stored->Select(projection.inputs());
  if (projection.trivial()) return inputs;
  return std::make_shared<ProjectedSource>(inputs, std::move(projection));
}

BatchPtr ProjectedSource::Gather(std::span<const RowRef> rows) const {
  return projection_.Apply(*base()->Gather(rows));
}

SourcePtr ProjectedSource::Select(const std::vector<std::string>& columns) const {
  return Make(base(), projection_.Select(columns));
}

SourcePtr ProjectedSource::WithMember(const std::string& name) const {
  if (!projection_.IsInsideUnconvertedColumn(name)) return nullptr;
  // A feature may be reading that member already.
  const bool present = base()->schema()->GetFieldIndex(name) >= 0;
  const SourcePtr stored = present ? base() : base()->WithMember(name);
  return stored ? Make(stored, projection_.With(stored->schema()->GetFieldByName(name))) : nullptr;
}

Description ProjectedSource::Describe() const {
  Description description = base()->Describe();
  const auto stored = description.classes;
  for (const std::string& name : schema()->field_names()) {
    const auto found = stored.find(projection_.StoredName(name).value_or(name));
    if (found != stored.end()) description.classes[name] = found->second;
  }
  return description;
}

}  // namespace recordmill

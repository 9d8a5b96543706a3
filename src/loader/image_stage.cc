#include "loader/image_stage.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <set>

#include "images/column.h"
#include "views/projection.h"

namespace recordmill {
namespace {

bool HasDecodedImages(const Source& source, const std::string& column) {
  const auto field = source.schema()->GetFieldByName(column);
  return field && HoldsDecodedImages(*field);
}

/// `source` with one column left undecoded, if that is possible.
SourcePtr WithFilesIn(const SourcePtr& source, const std::string& column,
                      const ImageRecipe& recipe) {
  const Layer top = source->TopLayer();
  if (top.projection == nullptr || !HasDecodedImages(*source, column)) return source;
  const auto as_files = [&](const std::string& name, const Feature& feature,
                            const arrow::Field* stored) -> std::optional<Feature> {
    if (name != column || feature.encoding != Feature::Encoding::kImage) return std::nullopt;
    // A default is pixels, and has no file. A feature that turns images upright has to run, unless
    // the recipe does the same.
    if (stored == nullptr || feature.default_value) return std::nullopt;
    if (feature.exif_transpose && !recipe.exif_transpose) return std::nullopt;
    const std::vector<int64_t> lists(feature.shape->begin(), feature.shape->end() - kPixelAxes);
    return Feature{.shape = lists, .optional = feature.optional};
  };
  const SourcePtr& stored = top.base;
  return ProjectedSource::Make(stored, top.projection->Redeclared(*stored->schema(), as_files));
}

void CheckNames(const std::vector<SourcePtr>& parts, const ImageRecipes& recipes) {
  std::set<std::string> names;
  for (const SourcePtr& part : parts) {
    for (const auto& field : part->schema()->fields()) names.insert(field->name());
  }
  for (const auto& [name, recipe] : recipes) {
    if (names.contains(name)) continue;
    WrongCall("images names '{}', but the columns are: {}", name,
              ListNames({names.begin(), names.end()}));
  }
}

/// Where the data sets of a mixture differ, the most channels, so that none loses its colours.
int DeclaredChannels(std::span<const SourcePtr> parts, const std::string& column) {
  int channels = 1;
  for (const SourcePtr& part : parts) {
    const auto field = part->schema()->GetFieldByName(column);
    if (!field) continue;
    if (HasFloatImages(*field)) {
      WrongCall(
          "column '{}' holds float32 images, but a recipe works on 8-bit colours; resize them with "
          "Feature(resize=), or crop them in a transform",
          column);
    }
    channels = std::max(channels, ChannelsOf(*field));
  }
  return channels;
}

}  // namespace

std::vector<SourcePtr> WithImageFiles(std::vector<SourcePtr> parts, MixedColumns columns,
                                      const ImageRecipes& recipes) {
  for (const auto& entry : recipes) {
    const std::string& column = entry.first;
    std::vector<SourcePtr> changed;
    for (const SourcePtr& part : parts) changed.push_back(WithFilesIn(part, column, entry.second));
    // Merged columns need one type, which the pixels had and the files may not have.
    const auto agrees = [&](const SourcePtr& part) {
      const auto field = part->schema()->GetFieldByName(column);
      return field && field->type()->Equals(changed[0]->schema()->GetFieldByName(column)->type());
    };
    if (columns == MixedColumns::kApart || std::ranges::all_of(changed, agrees)) {
      parts = std::move(changed);
    }
  }
  return parts;
}

ImageStage::ImageStage(const arrow::Schema& gathered, const std::vector<SourcePtr>& parts,
                       MixedColumns columns, const ImageRecipes& recipes) {
  CheckNames(parts, recipes);
  if (columns == MixedColumns::kMerged) {
    *this = ImageStage(gathered, std::span(parts), recipes);
    return;
  }
  arrow::FieldVector fields = gathered.fields();
  for (size_t part = 0; part < parts.size(); ++part) {
    const arrow::Schema own(ElementType(fields[part]->type())->fields());
    parts_.push_back(ImageStage(own, std::span(parts).subspan(part, 1), recipes));
    const TypePtr row = arrow::struct_(parts_.back().schema()->fields());
    fields[part] = fields[part]->WithType(arrow::large_list(row));
  }
  schema_ = arrow::schema(std::move(fields));
}

ImageStage::ImageStage(const arrow::Schema& gathered, std::span<const SourcePtr> declared,
                       const ImageRecipes& recipes) {
  arrow::FieldVector fields;
  for (const auto& field : gathered.fields()) {
    std::optional<RecipeColumn>& column = recipes_.emplace_back();
    const auto recipe = recipes.find(field->name());
    if (recipe == recipes.end()) {
      fields.push_back(field);
      continue;
    }
    column.emplace(*field, recipe->second, DeclaredChannels(declared, field->name()));
    for (const auto& made : column->fields()) {
      if (made->name() != field->name() && gathered.GetFieldIndex(made->name()) >= 0) {
        WrongCall("boxes=True adds the column '{}', which the data has already", made->name());
      }
      fields.push_back(made);
    }
  }
  schema_ = arrow::schema(std::move(fields), gathered.metadata());
}

BatchPtr ImageStage::Apply(const arrow::RecordBatch& batch, std::span<const uint64_t> chances,
                           std::vector<BadRow>& bad_rows) const {
  std::vector<ArrayPtr> arrays;
  for (int column = 0; column < batch.num_columns(); ++column) {
    if (column < std::ssize(parts_)) {
      arrays.push_back(ApplyToPart(batch, column, chances, bad_rows));
    } else if (parts_.empty() && recipes_[column]) {
      const auto made = recipes_[column]->Apply(batch.column_data(column), chances, bad_rows);
      arrays.insert(arrays.end(), made.begin(), made.end());
    } else {
      arrays.push_back(batch.column_data(column));
    }
  }
  return MakeBatch(schema_, batch.num_rows(), std::move(arrays));
}

ArrayPtr ImageStage::ApplyToPart(const arrow::RecordBatch& batch, int part,
                                 std::span<const uint64_t> chances,
                                 std::vector<BadRow>& bad_rows) const {
  // The part's column has a list of one struct in the part's own rows, and an empty list elsewhere.
  const ArrayPtr lists = batch.column_data(part);
  std::vector<size_t> own_rows;
  std::vector<uint64_t> own_chances;
  Buffer offsets;
  offsets.Push<int64_t>(0);
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    if (ListOffset(*lists, row + 1) > ListOffset(*lists, row)) {
      own_rows.push_back(row);
      own_chances.push_back(chances[row]);
    }
    offsets.Push<int64_t>(std::ssize(own_rows));
  }
  std::vector<BadRow> own_bad_rows;
  const BatchPtr made = parts_[part].Apply(*RowsOfPart(batch, part), own_chances, own_bad_rows);
  for (const BadRow& bad : own_bad_rows) bad_rows.emplace_back(own_rows[bad.row], bad);
  const TypePtr row_type = ElementType(schema_->field(part)->type());
  return ListArray(std::move(offsets), arrow::ArrayData::Make(row_type, made->num_rows(), {nullptr},
                                                              made->column_data(), 0));
}

}  // namespace recordmill

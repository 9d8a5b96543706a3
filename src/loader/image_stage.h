#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "contracts/source.h"
#include "images/recipe_column.h"
#include "recordmill/loader.h"

namespace recordmill {

using ImageRecipes = std::map<std::string, ImageRecipe>;

/// The data sets that a loader with these recipes reads. A column that is declared as images comes
/// as its files, so that a recipe can decode just its crop. Where a view stands in the way, as a
/// join does, the column stays decoded. Rows, chunks and fingerprints are unchanged.
std::vector<SourcePtr> WithImageFiles(std::vector<SourcePtr> parts, MixedColumns columns,
                                      const ImageRecipes& recipes);

/// Applies recipes to the columns that they name. Immutable and thread-safe.
class ImageStage {
 public:
  /// The arguments are those of BatchStage. Throws Error if a recipe does not fit the columns.
  ImageStage(const arrow::Schema& gathered, const std::vector<SourcePtr>& parts,
             MixedColumns columns, const ImageRecipes& recipes);

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  /// Gives as many rows as `batch` has. See RecipeColumn::Apply().
  BatchPtr Apply(const arrow::RecordBatch& batch, std::span<const uint64_t> chances,
                 std::vector<BadRow>& bad_rows) const;

 private:
  /// For plain columns. `declared` are the data sets that they come from, before WithImageFiles().
  ImageStage(const arrow::Schema& gathered, std::span<const SourcePtr> declared,
             const ImageRecipes& recipes);

  ArrayPtr ApplyToPart(const arrow::RecordBatch& batch, int part, std::span<const uint64_t> chances,
                       std::vector<BadRow>& bad_rows) const;

  // Exactly one of these two is filled.
  std::vector<std::optional<RecipeColumn>> recipes_;  // By column of the input.
  std::vector<ImageStage> parts_;                     // By data set, under MixedColumns::kApart.
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace recordmill

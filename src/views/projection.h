#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "contracts/source.h"
#include "features/convert.h"
#include "features/matrix.h"

namespace recordmill {

/// The columns that the user sees, each made from a stored column, by name or by a Conversion, or
/// from several as a Matrix.
class Projection {
 public:
  /// Gives a stored column, by name, for a row that has a value in it; or null.
  using Sample = std::function<ArrayPtr(const std::string&)>;

  /// Applies `options.features` and `options.columns`. With `own_schema`, features override single
  /// columns, on top of those in `given`. `path` names the data in errors. Unless `complete`, the
  /// stored schema may still grow, so a column that it lacks reads as absent. Its last `members`
  /// fields are parts of others, and become columns only where the options name them.
  Projection(const arrow::Schema& stored, const OpenOptions& options, bool own_schema,
             const Features& given, const std::string& path, const Sample& sample,
             bool complete = true, int members = 0);

  Projection Select(const std::vector<std::string>& columns) const;
  /// With one more stored column, as it is.
  Projection With(const std::shared_ptr<arrow::Field>& stored) const;
  /// The stored column that this one is made from, if it is made from one.
  std::optional<std::string> StoredName(const std::string& name) const;
  /// Whether a name such as "a/b" starts with a column that is a stored one, unchanged.
  bool PassesOuterColumn(const std::string& name) const;

  /// Is shown a converted column's settled feature, and its stored field, which is null if the
  /// files never have it. Gives the feature to use instead, or nullopt to keep it.
  using Redeclare = std::function<std::optional<Feature>(
      const std::string& name, const Feature& feature, const arrow::Field* stored)>;
  /// The same columns of `stored`, with other conversions.
  Projection Redeclared(const arrow::Schema& stored, const Redeclare& redeclare) const;
  /// The settled feature of a column that the files never have; null for any other column.
  const Feature* FeatureOfAbsent(const std::string& name) const;
  /// The members of all matrices, in order.
  std::vector<std::string> MatrixMembers() const;

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }
  /// The stored columns that Apply() needs, in the order that it expects.
  const std::vector<std::string>& inputs() const { return inputs_; }
  /// Whether Apply() changes nothing.
  bool trivial() const;
  /// Throws BadRow.
  BatchPtr Apply(const arrow::RecordBatch& stored) const;

 private:
  static constexpr int kAbsent = -1;

  struct Column {
    std::shared_ptr<arrow::Field> field;
    std::optional<std::string> stored;  // Unset for a matrix, and if the files never have it.
    std::shared_ptr<const Conversion> conversion;
    std::shared_ptr<const Matrix> matrix;
    /// Places in inputs_: of `stored`, or of each member. kAbsent where there is nothing to read.
    std::vector<int> inputs;
    bool repeats_input = false;
  };

  Projection() = default;
  void Link();

  std::vector<Column> columns_;
  std::vector<std::string> inputs_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<const arrow::KeyValueMetadata> metadata_;
};

/// A Source seen through a Projection.
class ProjectedSource final : public SourceView {
 public:
  /// `stored` has at least the projection's inputs. It is returned bare if nothing is converted.
  static SourcePtr Make(const SourcePtr& stored, Projection projection);

  ProjectedSource(SourcePtr inputs, Projection projection)
      : SourceView(std::move(inputs)), projection_(std::move(projection)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return projection_.schema(); }
  BatchPtr Gather(std::span<const RowRef> rows) const override;
  SourcePtr Select(const std::vector<std::string>& columns) const override;
  std::optional<Rearrangement> Rearranged() const override;
  SourcePtr WithMember(const std::string& name) const override;
  Description Describe() const override;
  SourcePtr InStorageOrder() const override;
  SourcePtr Under(ChunkRules rules) const override;

  /// For views that want to work on the columns before they are converted.
  const SourcePtr& stored() const { return base(); }
  const Projection& projection() const { return projection_; }

 private:
  Projection projection_;
};

}  // namespace recordmill

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "features/convert.h"
#include "features/matrix.h"
#include "views/source_view.h"

namespace recordmill {

/// Maps stored columns to the columns that the user sees. Each of those is a stored column as it
/// is, one that a Conversion has changed, or a Matrix of several. Immutable.
class Projection {
 public:
  /// Given a stored column's name, returns one row of it that has a value, or null if there is
  /// none.
  using Sample = std::function<ArrayPtr(const std::string&)>;

  /// Applies `options.features` and `options.columns` to the `stored` columns.
  ///
  /// If `own_schema`, the files bring their own schema, and features override single columns;
  /// otherwise features, if there are any, are the whole schema. `given` has the features that the
  /// files' metadata declares, which the options override. `path` names the data in errors. If not
  /// `complete`, the stored schema may still grow, so a column that it lacks reads as absent. The
  /// last `members` stored fields are members of structs, and become columns only if the options
  /// name them.
  Projection(const arrow::Schema& stored, const OpenOptions& options, bool own_schema,
             const Features& given, const std::string& path, const Sample& sample,
             bool complete = true, int members = 0);

  Projection Select(const std::vector<std::string>& columns) const;
  /// Returns this projection with one more stored column, unconverted, at the end.
  Projection With(const std::shared_ptr<arrow::Field>& stored) const;
  /// Returns the name of the stored column behind this one; nullopt for a matrix or an absent
  /// column.
  std::optional<std::string> StoredName(const std::string& name) const;
  /// Whether a name such as "a/b" points into a stored column that is passed on unconverted.
  bool IsInsideUnconvertedColumn(const std::string& name) const;

  /// Receives a converted column's resolved feature and its stored field, which is null if the
  /// files never have it. Returns the feature to use instead, or nullopt to keep it.
  using Redeclare = std::function<std::optional<Feature>(
      const std::string& name, const Feature& feature, const arrow::Field* stored)>;
  /// Returns the same columns with the conversions that `redeclare` chooses.
  Projection Redeclared(const arrow::Schema& stored, const Redeclare& redeclare) const;
  /// Returns the resolved feature of a column that the files never have, and null for any other.
  const Feature* FeatureOfAbsent(const std::string& name) const;
  /// Returns the stored columns that go into matrices, in order.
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
    /// Positions in inputs_: one for `stored`, or one per member of the matrix. A position is
    /// kAbsent if the files never have that column.
    std::vector<int> inputs;
    /// Whether an earlier column is made from the same stored one.
    bool repeats_input = false;
  };

  Projection() = default;
  /// Computes inputs_, schema_ and each column's inputs from columns_.
  void AssignInputs();

  std::vector<Column> columns_;
  std::vector<std::string> inputs_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<const arrow::KeyValueMetadata> metadata_;
};

/// A Source seen through a Projection.
class ProjectedSource final : public SourceView {
 public:
  /// `stored` must have the projection's inputs. If nothing is converted, no view is needed, and
  /// this returns just a selection of `stored`.
  static SourcePtr Make(const SourcePtr& stored, Projection projection);

  ProjectedSource(const SourcePtr& inputs, Projection projection)
      : SourceView(inputs, {.reordering = true}), projection_(std::move(projection)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return projection_.schema(); }
  BatchPtr Gather(std::span<const RowRef> rows) const override;
  SourcePtr Select(const std::vector<std::string>& columns) const override;
  SourcePtr WithMember(const std::string& name) const override;
  Description Describe() const override;
  Layer TopLayer() const override { return {.base = base(), .projection = &projection_}; }

 private:
  SourcePtr Over(const SourcePtr& inputs) const override {
    return std::make_shared<ProjectedSource>(inputs, projection_);
  }

  Projection projection_;
};

}  // namespace recordmill

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "columns/types.h"
#include "recordmill/options.h"

namespace recordmill {

/// Turns a stored column into what a Feature declares: decodes, casts, reshapes, and fills in the
/// default. Immutable and thread-safe.
class Conversion {
 public:
  /// Gives the stored column of a row that has a value, or null. Called only where the declared
  /// shape leaves open something that an encoded value has to settle.
  using Sample = std::function<ArrayPtr()>;

  /// Throws Error if no value of the stored type could ever fit the feature.
  Conversion(const std::string& name, Feature feature, const arrow::Field& stored,
             const Sample& sample = {});

  const std::shared_ptr<arrow::Field>& field() const { return field_; }
  /// With dtype and shape settled.
  const Feature& feature() const { return feature_; }
  /// The result may share buffers with `stored`. Throws BadRow.
  ArrayPtr Apply(const ArrayPtr& stored) const;

 private:
  ArrayPtr Convert(const ArrayPtr& stored) const;

  Feature feature_;
  std::shared_ptr<arrow::Field> field_;
  ArrayPtr default_row_;
};

}  // namespace recordmill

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
  /// Returns one row of the stored column that has a value, or null if there is none. It is called
  /// only if the feature leaves out a dtype or shape that an encoded value has to supply.
  using Sample = std::function<ArrayPtr()>;

  /// Throws Error if no value of the stored type could ever fit the feature.
  Conversion(const std::string& name, Feature feature, const arrow::Field& stored,
             const Sample& sample = {});

  const std::shared_ptr<arrow::Field>& field() const { return field_; }
  /// The *resolved* feature: the declared one, with its dtype and shape filled in from the data.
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

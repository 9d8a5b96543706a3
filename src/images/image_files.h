#pragma once

#include <cstdint>

#include "columns/types.h"

namespace recordmill {

/// The type that holds an image's file: `element` itself or, where that is a struct as Hugging Face
/// stores images, its member `bytes`.
TypePtr ImageFileType(const TypePtr& element);

/// The files in a flat array of bytes, or of Hugging Face's structs.
class ImageFiles {
 public:
  explicit ImageFiles(ArrayPtr values);

  int64_t size() const { return values_->length; }
  /// Throws BadData if that value holds no file.
  Bytes At(int64_t index) const;

 private:
  /// Null unless the values are structs with this member.
  ArrayPtr Member(const std::string& name) const;

  ArrayPtr values_;
  ArrayPtr files_;
};

}  // namespace recordmill

#include "images/image_files.h"

#include "base/fail.h"

namespace recordmill {
namespace {

/// The position of a struct's member, or -1.
int MemberIndex(const arrow::DataType& type, const std::string& name) {
  if (type.id() != arrow::Type::STRUCT) return -1;
  return static_cast<const arrow::StructType&>(type).GetFieldIndex(name);
}

}  // namespace

TypePtr ImageFileType(const TypePtr& element) {
  const int member = MemberIndex(*element, "bytes");
  return member >= 0 ? element->field(member)->type() : element;
}

ImageFiles::ImageFiles(ArrayPtr values) : values_(std::move(values)), files_(Member("bytes")) {
  if (!files_) files_ = values_;
}

Bytes ImageFiles::At(int64_t index) const {
  if (values_->IsNull(index)) throw BadData(Kind::kSchema, "an item of its list has no image");
  if (files_->IsValid(index)) return BytesAt(*files_, index);

  const ArrayPtr paths = Member("path");
  if (!paths || !arrow::is_base_binary_like(paths->type->id()) || paths->IsNull(index)) {
    throw BadData(Kind::kSchema, "an image has neither bytes nor a path");
  }
  // A data set must not be able to make its reader open other files.
  throw BadData(Kind::kSchema,
                fmt::format("an image has the path '{}' but no bytes, and paths are not followed; "
                            "embed the files, as save_to_disk() of `datasets` does, or select "
                            "the member `path` and open them in a transform",
                            AsText(BytesAt(*paths, index)).substr(0, 200)));
}

ArrayPtr ImageFiles::Member(const std::string& name) const {
  const int member = MemberIndex(*values_->type, name);
  if (member < 0) return nullptr;
  return values_->child_data[member]->Slice(values_->offset, values_->length);
}

}  // namespace recordmill

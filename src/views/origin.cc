#include "views/origin.h"

#include <arrow/array/array_base.h>
#include <arrow/pretty_print.h>
#include <arrow/type.h>

#include "base/checksum.h"
#include "base/status.h"
#include "contracts/format.h"
#include "contracts/origin.h"
#include "index/index_cache.h"
#include "views/source_view.h"

namespace recordmill {
namespace {

class SourceWithOrigin final : public SourceView {
 public:
  SourceWithOrigin(const SourcePtr& source, std::shared_ptr<const Origin> origin)
      : SourceView(source, {.members = true, .reordering = true}) {
    set_origin(std::move(origin));
  }

  bool vouched() const override { return base()->vouched(); }
  std::shared_ptr<const FlatLists> Flat(const std::string& column) const override {
    return base()->Flat(column);
  }

 private:
  SourcePtr Over(const SourcePtr& other) const override {
    return std::make_shared<SourceWithOrigin>(other, origin());
  }
};

/// Hashes every setting that can change a value, or its number of items, without changing its type.
uint64_t HashFeatures(uint64_t hash, const Features& features) {
  for (const auto& [name, feature] : features) {
    hash = HashText(HashText(hash, name), feature.key);
    for (const std::string& key : feature.keys) hash = HashText(hash, key);
    for (const int64_t size : feature.shape.value_or(std::vector<int64_t>())) {
      hash = HashCombine(hash, size);
    }
    hash = HashCombine(hash, static_cast<uint64_t>(feature.encoding));
    hash = HashCombine(hash, feature.buckets);
    hash = HashCombine(hash, (feature.optional ? 1 : 0) + (feature.sparse ? 2 : 0));
    if (!feature.default_value) continue;
    arrow::PrettyPrintOptions every_value;
    every_value.window = INT32_MAX / 4;
    every_value.element_size_limit = INT32_MAX / 4;
    std::string text;
    Check(arrow::PrettyPrint(*feature.default_value, every_value, &text));
    hash = HashText(hash, text);
  }
  return hash;
}

}  // namespace

SourcePtr WithOrigin(SourcePtr source, const Layout& layout, const OpenOptions& options) {
  std::string folder = IndexFolder(options);
  if (folder.empty()) return source;
  uint64_t hash = HashText(HashText(0, layout.format->traits().name), options.payload);
  for (const auto& [key, value] : options.options) hash = HashText(HashText(hash, key), value);
  hash = HashFeatures(HashFeatures(hash, layout.features), options.features);
  for (const Shard& shard : layout.shards) {
    hash = HashText(HashText(hash, BaseName(shard.path)), shard.file->info().version);
    hash = HashCombine(hash, shard.file->size());
    for (const Companion& one : shard.companions) hash = HashText(hash, one.file->info().version);
  }
  auto origin = std::make_shared<const Origin>(hash, std::move(folder), options.storage);
  return std::make_shared<SourceWithOrigin>(source, std::move(origin));
}

}  // namespace recordmill

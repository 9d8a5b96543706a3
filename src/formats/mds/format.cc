#include "formats/mds/format.h"

#include "base/fail.h"
#include "formats/mds/framing.h"
#include "formats/mds/header.h"
#include "formats/mds/index.h"
#include "formats/mds/listed_shard.h"
#include "formats/mds/payload.h"
#include "io/output.h"

namespace recordmill {
namespace mds {
namespace {

/// Holds the records back, since their offsets come before them in a shard.
class ShardCopier final : public FrameCopier {
 public:
  ShardCopier(std::string path, Output& out) : path_(std::move(path)), out_(out) {}

  void Add(Bytes frame, uint64_t offset, std::span<const Bytes> /*payloads*/) override {
    if (offset == 0) {
      declaration_ = ParseHeader(frame).declaration;
      return;
    }
    records_.Append(frame);
    ends_.push_back(records_.size());
  }

  void Finish() override {
    if (declaration_.empty()) {
      Fail(Kind::kCorrupt, {path_, 0},
           "no record can be recovered: the shard's header is unreadable, or it is not the shard "
           "that index.json describes");
    }
    const uint64_t first = (ends_.size() + 2) * sizeof(uint32_t) + declaration_.size();
    std::string header;
    AppendFixed<uint32_t>(header, ends_.size());
    AppendFixed<uint32_t>(header, first);
    for (const uint64_t end : ends_) AppendFixed<uint32_t>(header, first + end);
    out_.Write(AsBytes(header + declaration_));
    out_.Write(records_.bytes());
  }

 private:
  std::string path_;
  Output& out_;
  std::string declaration_;
  Buffer records_;
  std::vector<uint64_t> ends_;  // Of each record, within records_.
};

class Mds final : public RecordFormat {
 public:
  Mds()
      : RecordFormat({.name = "mds",
                      .extensions = {".mds"},
                      .conventions = {{.markers = {kIndexName},
                                       .read = ReadIndex,
                                       .in_split_folders = true}},
                      .unmarked_codecs = {{".br", Compression::kBrotli},
                                          {".bz2", Compression::kBzip2},
                                          {".snappy", Compression::kSnappy}},
                      .own_schema = true}) {}

  Match Detect(Bytes head, bool /*whole*/) const override {
    return StartsWithHeader(head) ? Match::kYes : Match::kNo;
  }

  // Detect() never sees the content of these files, so their names have to tell.
  std::optional<std::string> DataFileOf(const std::string& path,
                                        const OpenOptions& /*options*/) const override {
    for (const auto& [ending, compression] : traits().unmarked_codecs) {
      if (path.ends_with(".mds" + ending)) return path;
    }
    return std::nullopt;
  }

  bool HasChecksums(const Shard& shard) const override {
    const auto* listed = shard.ContextAs<ListedShard>();
    return listed != nullptr && !listed->digests.empty();
  }

  std::unique_ptr<Framing> MakeFraming(const Shard& shard,
                                       const OpenOptions& /*options*/) const override {
    return mds::MakeFraming(shard);
  }

  std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions& /*options*/) const override {
    return mds::MakePayload();
  }

  std::unique_ptr<Locator> MakeLocator(const Shard& shard,
                                       const OpenOptions& /*options*/) const override {
    return mds::MakeLocator(shard);
  }

  std::unique_ptr<FrameCopier> MakeCopier(const Shard& shard, Output& out) const override {
    return std::make_unique<ShardCopier>(shard.path, out);
  }
};

}  // namespace
}  // namespace mds

const RecordFormat& MdsFormat() {
  static const mds::Mds format;
  return format;
}

}  // namespace recordmill

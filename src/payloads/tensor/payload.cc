#include "payloads/tensor/payload.h"

#include "base/fail.h"
#include "payloads/raw/payload.h"
#include "payloads/tensor/decoder.h"

namespace recordmill::tensor {
namespace {

class TensorPayload final : public PayloadFormat {
 public:
  explicit TensorPayload(DescribeShards describe) : describe_(describe) {}

  std::unique_ptr<Survey> MakeSurvey(const Shard&, const OpenOptions& options) const override {
    return MakeTensorSurvey(options.payload);
  }
  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    Findings found;
    for (const SurveyedShard& shard : setup.shards) {
      try {
        found.Merge(shard.findings);
      } catch (const BadData& bad) {
        throw Error(bad.kind(), {shard.shard->path}, bad.what());
      }
    }
    const bool described = describe_ != nullptr && setup.complete;
    const std::string metadata = described ? describe_(setup.shards) : "{}";
    if (found.opaque || found.records == 0) return MakeRawDecoder(metadata);
    return MakeTensorDecoder(found, {.metadata = metadata});
  }
  std::string IndexVariant(const OpenOptions&) const override { return "1"; }

 private:
  DescribeShards describe_;
};

}  // namespace

std::unique_ptr<PayloadFormat> MakePayload(DescribeShards describe) {
  return std::make_unique<TensorPayload>(describe);
}

}  // namespace recordmill::tensor

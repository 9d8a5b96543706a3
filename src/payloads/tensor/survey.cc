#include "payloads/tensor/survey.h"

#include "base/checksum.h"
#include "base/limits.h"
#include "base/wire.h"
#include "payloads/raw/payload.h"
#include "payloads/tensor/tensor_list.h"
#include "recordmill/options.h"

namespace recordmill::tensor {
namespace {

class TensorSurvey final : public Survey {
 public:
  explicit TensorSurvey(std::string_view payload)
      : only_tensors_(payload == "tensors"), found_{.opaque = payload == kRawPayload} {}

  Tally Add(Bytes payload, uint64_t /*offset*/, int64_t /*record*/) override {
    if (!found_.opaque) AddTensors(payload);
    ++found_.records;
    return {};
  }

  std::string Findings() const override {
    std::string out;
    AppendVarint(out, found_.records);
    AppendVarint(out, found_.opaque);
    for (const auto& [kind, figures] : found_.tensors) {
      for (const uint64_t number : {kind.position, kind.type_id, kind.rank, figures.records}) {
        AppendVarint(out, number);
      }
      AppendVarint(out, figures.lod);
      for (const int64_t size : figures.shape) AppendVarint(out, size);
    }
    return out;
  }

  uint64_t Revision() const override {
    uint64_t hash = found_.opaque;
    for (const auto& [kind, figures] : found_.tensors) {
      hash = HashCombine(HashCombine(hash, figures.lod), figures.records == found_.records);
      for (const int64_t size : figures.shape) hash = HashCombine(hash, size);
    }
    return hash;
  }

 private:
  void AddTensors(Bytes payload) {
    std::vector<Tensor> tensors;
    try {
      tensors = ParseTensorList(payload);
    } catch (const BadData& bad) {
      if (only_tensors_) {
        throw BadData(bad.kind(), fmt::format("not a Fluid tensor list: {}", bad.what()));
      }
      found_.opaque = true;
      found_.tensors.clear();
    }
    for (uint64_t position = 0; position < tensors.size(); ++position) {
      Tensor& tensor = tensors[position];
      const TensorKind kind{position, tensor.type_id, tensor.dims.size()};
      found_.Add(kind, {1, std::move(tensor.dims), !tensor.lod.empty()});
    }
  }

  bool only_tensors_;
  tensor::Findings found_;
};

}  // namespace

void Findings::Add(const TensorKind& kind, const TensorFigures& more) {
  const auto [at, fresh] = tensors.try_emplace(kind, more);
  if (fresh) return kMaxColumns.Check("a column count", tensors.size());
  TensorFigures& figures = at->second;
  figures.records += more.records;
  figures.lod |= more.lod;
  for (size_t axis = 0; axis < kind.rank; ++axis) {
    if (figures.shape[axis] != more.shape[axis]) figures.shape[axis] = Feature::kVarying;
  }
}

void Findings::Merge(std::string_view encoded) {
  ByteReader in(AsBytes(encoded));
  records += in.Varint();
  opaque |= in.Varint() != 0;
  while (!in.done()) {
    const TensorKind kind{in.Varint(), in.Varint(), in.Varint()};
    TensorFigures figures{.records = in.Varint(), .lod = in.Varint() != 0};
    while (figures.shape.size() < kind.rank) {
      figures.shape.push_back(static_cast<int64_t>(in.Varint()));
    }
    const auto impossible = [](int64_t size) { return size < Feature::kVarying; };
    if (ElementTypeOf(kind.type_id) == nullptr || std::ranges::any_of(figures.shape, impossible)) {
      Corrupt("its index lists an impossible tensor");
    }
    Add(kind, figures);
  }
}

std::unique_ptr<Survey> MakeTensorSurvey(std::string_view payload) {
  return std::make_unique<TensorSurvey>(payload);
}

}  // namespace recordmill::tensor

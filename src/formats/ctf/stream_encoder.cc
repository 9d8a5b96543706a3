#include "formats/ctf/stream_encoder.h"

#include <charconv>
#include <cmath>

namespace recordmill::ctf {
namespace {

// The shortest text that reads back as the same number.
template <typename T>
void AppendNumber(const LeafColumn& column, char lead, T number, Buffer& out) {
  constexpr size_t kRoom = 32;
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(number)) column.Refuse(fmt::format("CNTK text cannot hold {}", number));
  }
  char* const start = reinterpret_cast<char*>(out.Room(kRoom));
  *start = lead;
  out.Advance(std::to_chars(start + 1, start + kRoom, number).ptr - start);
}

}  // namespace

StreamEncoder::StreamEncoder(const LeafColumn& values, const LeafColumn* indices, int64_t rows,
                             const std::optional<StreamShape>& before, bool sequence)
    : values_(values), indices_(indices), name_(values.whole_name()) {
  const auto plain = [](char letter) { return letter > ' ' && letter < 127 && letter != '|'; };
  if (name_.empty() || name_[0] == '#' || !std::ranges::all_of(name_, plain)) {
    values.Refuse("a stream's name is ASCII with no blank or '|', and does not start with '#'");
  }
  if (values.content() == LeafColumn::Content::kBytes) {
    values.Refuse("CNTK text holds only numbers, not bytes or text");
  }
  shape_ = before.value_or(StreamShape{.sparse = indices != nullptr});
  if (values.content() == LeafColumn::Content::kNothing && values.depth() == 0) return;
  if (before && before->sparse != (indices != nullptr)) {
    values.Refuse("it is sparse in some rows and dense in others");
  }
  if (values.depth() != 1) {
    shape_.steps = values.depth() > 1;
  } else if (shape_.dimension) {
    shape_.steps = shape_.dimension == 1;
  } else {
    shape_.steps = sequence || LengthsDiffer(rows);
  }
  for (int64_t row = 0; row < rows && !shape_.dimension && !shape_.sparse; ++row) {
    const Run samples = Samples(row);
    if (samples.size() > 0) shape_.dimension = values.Values(shape_.steps, samples.begin).size();
  }
}

bool StreamEncoder::NeedsMoreThanFloat32(int64_t rows) const {
  if (values_.content() != LeafColumn::Content::kInteger) return false;
  bool rounds = false;
  for (int64_t row = 0; row < rows && !rounds; ++row) {
    if (values_.IsNull(0, row)) continue;
    values_.VisitNumbers(values_.Values(0, row), [&](auto numbers) {
      for (const auto number : numbers) {
        rounds |= static_cast<float>(number) != static_cast<long double>(number);
      }
    });
  }
  return rounds;
}

bool StreamEncoder::LengthsDiffer(int64_t rows) const {
  std::optional<int64_t> first;
  for (int64_t row = 0; row < rows; ++row) {
    if (values_.IsNull(0, row)) continue;
    const int64_t length = values_.Inside(0, {row, row + 1}).size();
    if (length == 0 || length != first.value_or(length)) return true;
    first = length;
  }
  return false;
}

Run StreamEncoder::Samples(int64_t row) const {
  if (values_.IsNull(0, row)) return {};
  return shape_.steps ? values_.Inside(0, {row, row + 1}) : Run{row, row + 1};
}

void StreamEncoder::AppendSample(int64_t sample, Buffer& out) const {
  out.Append(AsBytes(" |"));
  out.Append(AsBytes(name_));
  const Run run = values_.Values(shape_.steps, sample);
  if (indices_ != nullptr) {
    indices_->CheckSparseIndices(indices_->Values(1, sample));
    for (int64_t at = run.begin; at < run.end; ++at) {
      const Run one{at, at + 1};
      indices_->VisitNumbers(one, [&](auto index) { AppendNumber(*indices_, ' ', index[0], out); });
      values_.VisitNumbers(one, [&](auto value) { AppendNumber(values_, ':', value[0], out); });
    }
    return;
  }
  // A reader would pad a short sample with zeros, and say nothing.
  if (run.size() != shape_.dimension) {
    values_.Refuse(fmt::format(
        "a sample has {} values, but earlier ones have {}{}", run.size(), *shape_.dimension,
        values_.depth() != 1
            ? ""
            : "; for a sequence of single numbers, name it in option 'sequences'"));
  }
  values_.VisitNumbers(run, [&](auto numbers) {
    for (const auto number : numbers) AppendNumber(values_, ' ', number, out);
  });
}

}  // namespace recordmill::ctf

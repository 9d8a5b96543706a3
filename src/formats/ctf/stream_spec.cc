#include "formats/ctf/stream_spec.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/limits.h"
#include "base/text.h"
#include "contracts/format.h"
#include "features/matrix.h"

namespace recordmill::ctf {
namespace {

std::string NameInFile(const std::pair<std::string, Feature>& feature) {
  return feature.second.key.empty() ? feature.first : feature.second.key;
}

TypePtr DefaultElement(const FormatOptions& options, bool past_float) {
  const std::string precision = TextOption(options, "precision", past_float ? "double" : "float");
  if (precision == "float") return arrow::float32();
  if (precision == "double") return arrow::float64();
  WrongCall("option 'precision' must be 'float' or 'double', not '{}'", precision);
}

// The type to parse into, from which the cast to `declared` loses nothing that it could keep.
TypePtr ElementFor(const std::string& name, const TypePtr& declared) {
  const arrow::Type::type id = declared->id();
  if (id == arrow::Type::DOUBLE || id == arrow::Type::UINT64) return declared;
  if (arrow::is_floating(id)) return arrow::float32();
  if (arrow::is_integer(id) || id == arrow::Type::BOOL) return arrow::int64();
  WrongCall("feature '{}' is declared as {}, but CNTK text holds numbers", name,
            TypeName(declared));
}

void InferLayout(const StreamFigures& figures, StreamSpec& spec) {
  spec.dimension = figures.dimension();
  spec.inferred = true;
  spec.layout = figures.sparse()                       ? StreamSpec::kSparse
                : figures.samples == figures.sequences ? StreamSpec::kOneSample
                                                       : StreamSpec::kSamples;
}

void DeclareLayout(const std::string& name, const Feature& feature, StreamSpec& spec) {
  std::span<const int64_t> shape = *feature.shape;
  if (feature.sparse) {
    if (shape.empty() || shape.back() < 0) {
      WrongCall("the shape of the sparse feature '{}' must end in its dimension", name);
    }
    if (shape.size() > 2 || (shape.size() == 2 && shape[0] > 1)) {
      WrongCall("the sparse feature '{}' is a list of vectors; declare it as (None, dimension)",
                name);
    }
    spec.layout = StreamSpec::kSparse;
    spec.dimension = shape.back();
    return;
  }
  const bool sequence = !shape.empty() && shape[0] == Feature::kVarying;
  if (sequence) shape = shape.subspan(1);
  if (std::ranges::count(shape, Feature::kVarying) > 0) {
    spec.layout = sequence ? StreamSpec::kUneven : StreamSpec::kFlat;
  } else if (sequence ? shape.empty() : shape.size() > 1) {
    spec.layout = StreamSpec::kFlat;
  } else {
    spec.layout = sequence ? StreamSpec::kSamples : StreamSpec::kOneSample;
    spec.dimension = 1;
    for (const int64_t axis : shape) {
      if (__builtin_mul_overflow(spec.dimension, axis, &spec.dimension)) spec.dimension = INT64_MAX;
    }
  }
}

void MakeField(StreamSpec& spec) {
  // Arrow's names are UTF-8.
  std::string name = IsUtf8(spec.name) ? spec.name : Printable(spec.name);
  const auto dimension = static_cast<int64_t>(spec.dimension);
  if (spec.layout == StreamSpec::kSparse) {
    spec.field = SparseField(std::move(name), spec.element, dimension, !spec.required);
    return;
  }
  if (spec.dimension > std::min<uint64_t>(INT32_MAX, kMaxRecordBytes.value() / sizeof(double))) {
    Fail(Kind::kLimit, {}, "a sample of '{}' with {} values is larger than {} allows", name,
         dimension, kMaxRecordBytes.variable);
  }
  std::vector<int64_t> shape;
  if (spec.layout != StreamSpec::kOneSample) shape.push_back(Feature::kVarying);
  if (spec.layout == StreamSpec::kUneven) shape.push_back(Feature::kVarying);
  if (spec.dimension > 1) shape.push_back(dimension);
  spec.field = arrow::field(std::move(name), ShapedType(spec.element, shape), !spec.required);
}

StreamSpec Declare(const std::pair<std::string, Feature>& declared, const OpenOptions& options,
                   const std::vector<StreamFigures>& found) {
  const auto& [name, feature] = declared;
  StreamSpec spec{.name = NameInFile(declared),
                  .required = !feature.optional && (feature.sparse || !feature.default_value)};
  const auto figures = std::ranges::find(found, spec.name, &StreamFigures::name);
  const bool past_float = figures != found.end() && figures->past_float;
  spec.element = feature.buckets != 0 ? arrow::int64()
                 : feature.dtype      ? ElementFor(name, feature.dtype)
                                      : DefaultElement(options.options, past_float);
  if (feature.shape) {
    if (std::ranges::count(*feature.shape, 0) > 0)
      WrongCall("feature '{}' has an empty axis", name);
    DeclareLayout(name, feature, spec);
  } else if (figures != found.end()) {
    InferLayout(*figures, spec);
  } else {
    std::vector<std::string> names;
    for (const StreamFigures& stream : found) names.push_back(stream.name);
    WrongCall("feature '{}' has no shape, and the text has no stream '{}' to tell it; it has: {}",
              name, spec.name, ListNames(names));
  }
  return spec;
}

}  // namespace

bool NeedsInference(const OpenOptions& options) {
  return options.features.empty() || std::ranges::any_of(options.features, [](const auto& one) {
           return NameInFile(one) != kKeyColumn &&
                  (!one.second.shape || !one.second.dtype || MayBeMatrix(one.second));
         });
}

std::vector<StreamSpec> ResolveStreams(const OpenOptions& options,
                                       const std::vector<StreamFigures>& found, uint64_t rows) {
  std::vector<StreamSpec> specs;
  std::set<std::string> names;
  std::vector<std::string> in_text;
  for (const StreamFigures& stream : found) in_text.push_back(stream.name);
  Features members;  // Of matrices, which themselves deal with absent streams and values.
  for (const auto& feature : options.features) {
    const std::vector<std::string> keys = MatrixKeys(feature.second, in_text);
    for (const std::string& key : keys) {
      if (std::ranges::count(in_text, key) == 0) continue;
      members.emplace_back(key, Feature{.dtype = feature.second.dtype,
                                        .optional = true,
                                        .buckets = feature.second.buckets});
    }
    const std::string name = NameInFile(feature);
    if (name == kKeyColumn || !keys.empty()) continue;
    if (!names.insert(name).second) WrongCall("two features read the stream '{}'", name);
    specs.push_back(Declare(feature, options, found));
  }
  for (const auto& member : members) {
    if (names.insert(member.first).second) specs.push_back(Declare(member, options, found));
  }
  const bool strict = BoolOption(options.options, "strict", false);
  for (size_t i = 0; options.features.empty() && i < found.size(); ++i) {
    const StreamFigures& figures = found[i];
    if (figures.name == kKeyColumn) {
      Fail(Kind::kSchema, {}, "a stream is named '{}', as the column of keys is", kKeyColumn);
    }
    StreamSpec& spec = specs.emplace_back(
        StreamSpec{.name = figures.name,
                   .element = DefaultElement(options.options, figures.past_float),
                   .required = strict || figures.sequences >= rows});
    InferLayout(figures, spec);
  }
  std::ranges::for_each(specs, MakeField);
  return specs;
}

}  // namespace recordmill::ctf

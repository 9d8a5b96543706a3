#include "payloads/tfds/features.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <map>

#include "base/limits.h"
#include "base/text.h"
#include "payloads/tfds/json.h"

namespace recordmill {
namespace {

using namespace tfds_json;
using Encoding = Feature::Encoding;

constexpr size_t kMaxNameBytes = 4 * kKiB;

/// Null for a type that Arrow lacks.
TypePtr TypeOf(const std::string& name) {
  static const std::map<std::string, TypePtr> types = {
      {"bool", arrow::boolean()},        {"int8", arrow::int8()},
      {"int16", arrow::int16()},         {"int32", arrow::int32()},
      {"int64", arrow::int64()},         {"uint8", arrow::uint8()},
      {"uint16", arrow::uint16()},       {"uint32", arrow::uint32()},
      {"uint64", arrow::uint64()},       {"float16", arrow::float16()},
      {"float32", arrow::float32()},     {"float64", arrow::float64()},
      {"string", arrow::large_binary()}, {"object", arrow::large_binary()},
      {"str", arrow::large_binary()}};
  const auto found = types.find(name);
  return found == types.end() ? nullptr : found->second;
}

int64_t Dimension(const Json& value, const char* what) {
  const int64_t size = Integer(value, what, Feature::kVarying);
  if (size < Feature::kVarying || size > INT32_MAX) Corrupt("'{}' cannot be {}", what, size);
  return size;
}

/// A plain list in older files, and a message in newer ones.
std::vector<int64_t> ReadShape(const Json& content) {
  const Json& shape = Member(content, "shape");
  if (!shape.is_null() && !shape.is_structured()) Corrupt("'shape' is not a list");
  std::vector<int64_t> sizes;
  for (const Json& size : shape.is_array() ? shape : List(shape, "dimensions")) {
    sizes.push_back(Dimension(size, "shape"));
  }
  return sizes;
}

/// Walks the tree. The leaf that is passed down holds what the nodes above have settled.
class TreeReader {
 public:
  std::vector<TfdsLeaf> Read(const Json& root) {
    Node(root, {});
    if (leaves_.empty()) Corrupt("it declares no feature");
    std::ranges::sort(leaves_, {}, &TfdsLeaf::name);
    const auto twin = std::ranges::adjacent_find(leaves_, {}, &TfdsLeaf::name);
    if (twin != leaves_.end()) Corrupt("two features are named '{}'", twin->name);
    const bool rlds = std::ranges::any_of(leaves_, [](const TfdsLeaf& leaf) {
      return leaf.name == kRldsStepKey && leaf.in_rlds_steps && leaf.sequence.size() == 1 &&
             leaf.shape.empty() && !leaf.optional;
    });
    for (TfdsLeaf& leaf : leaves_) leaf.in_rlds_steps &= rlds;
    return std::move(leaves_);
  }

 private:
  using Reader = void (TreeReader::*)(const Json&, TfdsLeaf);
  struct NodeKind {
    const char* member;
    std::vector<std::string_view> classes;
    Reader read;
  };

  static const std::vector<NodeKind>& Kinds() {
    static const std::vector<NodeKind> kinds = {
        {"featuresDict", {"FeaturesDict"}, &TreeReader::Dictionary},
        {"sequence", {"Sequence", "Dataset"}, &TreeReader::Sequence},
        {"tensor", {"Tensor", "Scalar"}, &TreeReader::Tensor},
        {"text", {"Text"}, &TreeReader::Words},
        {"image", {"Image", "LabeledImage"}, &TreeReader::Image},
        {"classLabel", {"ClassLabel"}, &TreeReader::Label},
        {"video", {"Video"}, &TreeReader::Video},
        {"audio", {"Audio"}, &TreeReader::Audio},
        {"boundingBox", {"BBoxFeature"}, &TreeReader::Box},
        {"translation", {"Translation"}, &TreeReader::Translation},
        {"translation", {"TranslationVariableLanguages"}, &TreeReader::Translations}};
    return kinds;
  }

  void Node(const Json& node, TfdsLeaf leaf) {
    if (!node.is_object()) Corrupt("feature '{}' is not an object", leaf.name);
    if (++depth_ > max_depth_) kMaxNesting.Refuse("a feature tree's depth", depth_);
    if (node.contains("type")) {
      ByClass(Text(node, "type"), Member(node, "content"), !Text(node, "proto_cls").empty(),
              std::move(leaf));
    } else if (const auto kind = std::ranges::find_if(
                   Kinds(), [&](const NodeKind& each) { return node.contains(each.member); });
               kind != Kinds().end()) {
      message_ = true;
      (this->*kind->read)(Member(node, kind->member), std::move(leaf));
    } else {
      ByClass(Text(node, "pythonClassName"), Member(Member(node, "jsonFeature"), "json"), false,
              std::move(leaf));
    }
    --depth_;
  }

  void ByClass(const std::string& path, const Json& content, bool message, TfdsLeaf leaf) {
    const std::string name = path.substr(path.rfind('.') + 1);
    const auto kind = std::ranges::find_if(
        Kinds(), [&](const NodeKind& each) { return std::ranges::count(each.classes, name) > 0; });
    if (kind == Kinds().end() || !path.starts_with("tensorflow_datasets.")) {
      return GiveUp(std::move(leaf), fmt::format("only its class, {}, can decode it", path));
    }
    message_ = message;
    if (!content.is_string()) return (this->*kind->read)(content, std::move(leaf));
    (this->*kind->read)(Parse(content.get_ref<const std::string&>()), std::move(leaf));
  }

  static TfdsLeaf Child(TfdsLeaf leaf, std::string name) {
    leaf.name += leaf.name.empty() ? name : "/" + name;
    if (leaf.name.size() > kMaxNameBytes) Corrupt("the name '{:.40}...' is too long", leaf.name);
    std::ranges::replace(name, '/', '.');
    leaf.labels_file += leaf.labels_file.empty() ? name : "-" + name;
    return leaf;
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): every reader has this signature.
  void Dictionary(const Json& content, TfdsLeaf leaf) {
    const Json& children = message_ ? Member(content, "features") : content;
    if (!children.is_object() && !children.is_null()) Corrupt("'features' is not an object");
    for (const auto& child : children.items()) Node(child.value(), Child(leaf, child.key()));
  }

  void Sequence(const Json& content, TfdsLeaf leaf) {
    const Json& length = Member(content, "length");
    leaf.in_rlds_steps |= leaf.name == "steps" && leaf.sequence.empty();
    leaf.sequence.push_back(message_ && length.is_null() ? 0 : Dimension(length, "length"));
    Node(Member(content, "feature"), std::move(leaf));
  }

  void Tensor(const Json& content, TfdsLeaf leaf) {
    const std::string dtype = Text(content, "dtype", "int64");
    const std::string encoding = Lowercase(Text(content, "encoding", "none"));
    leaf.shape = ReadShape(content);
    leaf.optional = Flag(content, "optional");
    leaf.encoding = encoding == "bytes"  ? Encoding::kRaw
                    : encoding == "zlib" ? Encoding::kZlib
                                         : Encoding::kNone;
    const bool plain = leaf.encoding == Encoding::kNone;
    leaf.dtype = plain && dtype == "bfloat16" ? arrow::float32() : TypeOf(dtype);
    if (!leaf.dtype || (plain ? encoding != "none" : !arrow::is_primitive(leaf.dtype->id()))) {
      return GiveUp(std::move(leaf),
                    fmt::format("{} in the encoding '{}' is not supported", dtype, encoding));
    }
    // Only one length can be divided out of a count, and ragged rows have used that up.
    const auto unknown = std::ranges::count(leaf.shape, Feature::kVarying);
    const bool divided =
        leaf.sequence.size() > 1 || leaf.sequence == std::vector{Feature::kVarying};
    if (plain && unknown + (divided ? 1 : 0) > 1) {
      return GiveUp(std::move(leaf), "the lengths of its axes are not stored");
    }
    Add(std::move(leaf));
  }

  void Words(const Json& content, TfdsLeaf leaf) {
    if (Flag(content, "use_encoder")) return GiveUp(std::move(leaf), "it needs a text encoder");
    leaf.dtype = arrow::large_utf8();
    Add(std::move(leaf));
  }

  void Label(const Json& /*content*/, TfdsLeaf leaf) {
    leaf.dtype = arrow::int64();
    Add(std::move(leaf), /*labelled=*/true);
  }

  void Box(const Json& /*content*/, TfdsLeaf leaf) {
    leaf.dtype = arrow::float32();
    leaf.shape = {4};
    Add(std::move(leaf));
  }

  void Image(const Json& content, TfdsLeaf leaf) {
    leaf.shape = ReadShape(content);
    Frames(content, std::move(leaf));
  }

  void Video(const Json& content, TfdsLeaf leaf) {
    leaf.shape = ReadShape(content);
    leaf.sequence.push_back(leaf.shape.empty() ? Feature::kVarying : leaf.shape.front());
    if (!leaf.shape.empty()) leaf.shape.erase(leaf.shape.begin());
    Frames(content, std::move(leaf));
  }

  void Frames(const Json& content, TfdsLeaf leaf) {
    const std::string dtype = Text(content, "dtype", "uint8");
    if (leaf.shape.empty()) leaf.shape = {Feature::kVarying, Feature::kVarying, 3};
    // TFDS gives each such image the channels of its file. A column needs one count, so it is RGB.
    if (leaf.shape.back() == Feature::kVarying) leaf.shape.back() = dtype == "float32" ? 1 : 3;
    const int64_t channels = leaf.shape.back();
    const int64_t most = dtype == "uint8" || dtype == "uint16" ? 4 : dtype == "float32" ? 1 : 0;
    if (leaf.shape.size() != 3 || channels < 1 || channels > most ||
        std::ranges::count(leaf.shape, 0) > 0) {
      return AsFile(std::move(leaf), "images of its shape and type are not supported");
    }
    leaf.dtype = TypeOf(dtype);
    leaf.encoding = Encoding::kImage;
    Add(std::move(leaf), /*labelled=*/true);
  }

  void Audio(const Json& content, TfdsLeaf leaf) {
    if (Flag(content, "lazyDecode") || Flag(content, "lazy_decode")) {
      return AsFile(std::move(leaf), "audio files are not decoded");
    }
    Tensor(content, std::move(leaf));
  }

  void Translation(const Json& content, TfdsLeaf leaf) {
    if (Flag(content, "variableLanguagesPerExample")) return Translations(content, std::move(leaf));
    for (const Json& language : List(content, "languages")) {
      if (!language.is_string()) Corrupt("'languages' holds something other than names");
      Words(content, Child(leaf, language.get<std::string>()));
    }
  }

  void Translations(const Json& content, TfdsLeaf leaf) {
    leaf.sequence.push_back(Feature::kVarying);
    for (const char* name : {"language", "translation"}) Words(content, Child(leaf, name));
  }

  void AsFile(TfdsLeaf leaf, std::string why) {
    Add({.name = std::move(leaf.name),
         .sequence = std::move(leaf.sequence),
         .dtype = arrow::large_binary(),
         .undecodable = std::move(why)});
  }

  void GiveUp(TfdsLeaf leaf, std::string why) {
    Add({.name = std::move(leaf.name), .undecodable = std::move(why)});
  }

  void Add(TfdsLeaf leaf, bool labelled = false) {
    if (leaves_.size() == max_leaves_) kMaxColumns.Refuse("a feature count", leaves_.size() + 1);
    if (leaf.shape.size() > max_depth_) kMaxNesting.Refuse("a shape's rank", leaf.shape.size());
    int64_t elements = 1;
    for (const auto* axes : {&leaf.sequence, &leaf.shape}) {
      for (const int64_t size : *axes) {
        if (__builtin_mul_overflow(elements, std::max<int64_t>(size, 1), &elements) ||
            elements > int64_t{1} << 40) {
          Corrupt("feature '{}' declares more values than a record can hold", leaf.name);
        }
      }
    }
    leaf.labels_file = labelled ? leaf.labels_file + ".labels.txt" : "";
    leaves_.push_back(std::move(leaf));
  }

  const uint64_t max_depth_ = kMaxNesting.value();
  const uint64_t max_leaves_ = kMaxColumns.value();
  uint64_t depth_ = 0;
  bool message_ = false;  // Whether the content at hand is a protobuf message, or the older form.
  std::vector<TfdsLeaf> leaves_;
};

}  // namespace

bool TfdsLeaf::has_stored_shape() const {
  return (encoding == Encoding::kRaw || encoding == Encoding::kZlib) &&
         std::ranges::count(shape, Feature::kVarying) > 1;
}

std::vector<TfdsLeaf> ParseTfdsFeatures(std::string_view json) {
  return TreeReader().Read(Parse(json));
}

}  // namespace recordmill

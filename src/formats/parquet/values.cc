#include "formats/parquet/values.h"

#include <parquet/encoding.h>
#include <parquet/schema.h>

#include "base/fail.h"
#include "base/limits.h"

namespace recordmill::pq {
namespace {

using Physical = Leaf::Physical;

[[noreturn]] void TooFewValues() { Corrupt("the page has fewer values than its header says"); }

template <typename Type>
void DecodeAll(parquet::Decoder& decoder, void* out, size_t count) {
  auto& typed = dynamic_cast<parquet::TypedDecoder<Type>&>(decoder);
  const int decoded =
      typed.Decode(static_cast<typename Type::c_type*>(out), static_cast<int>(count));
  if (std::cmp_not_equal(decoded, count)) TooFewValues();
}

}  // namespace

bool UsesDictionary(int encoding) {
  return encoding == parquet::Encoding::RLE_DICTIONARY ||
         encoding == parquet::Encoding::PLAIN_DICTIONARY;
}

ValueDecoder::ValueDecoder(const Leaf& leaf) : leaf_(leaf), most_bytes_(kMaxRecordBytes.value()) {}

ValueDecoder::~ValueDecoder() = default;

uint8_t* ValueDecoder::Extend(Buffer& buffer, uint64_t size) const {
  if (buffer.size() + size > most_bytes_) {
    kMaxRecordBytes.Refuse("a decoded column", buffer.size() + size);
  }
  return buffer.Extend(size);
}

void ValueDecoder::Start(int encoding, Bytes encoded, size_t count, const Values* dictionary) {
  dictionary_ = nullptr;
  if (count == 0) return;
  if (UsesDictionary(encoding)) {
    if (dictionary == nullptr) Corrupt("the page needs a dictionary, and the column has none");
    if (encoded.empty()) TooFewValues();
    dictionary_ = dictionary;
    indices_ = RunReader(encoded.subspan(1), encoded[0]);
    indices_read_ = 0;
  } else if (encoding != parquet::Encoding::PLAIN || leaf_.physical == Physical::kBoolean) {
    DecodeWithLibrary(encoding, encoded, count);
  } else if (leaf_.physical == Physical::kBytes) {
    SplitPlainStrings(encoded, count);
  } else {
    if (count * leaf_.width > encoded.size()) TooFewValues();
    fixed_ = encoded;
  }
}

void ValueDecoder::SplitPlainStrings(Bytes encoded, size_t count) {
  if (count * sizeof(uint32_t) > encoded.size()) TooFewValues();
  strings_.resize(count);
  for (Bytes& string : strings_) {
    const uint64_t size = Load<uint32_t>(encoded.data());
    if (sizeof(uint32_t) + size > encoded.size()) TooFewValues();
    string = encoded.subspan(sizeof(uint32_t), size);
    encoded = encoded.subspan(sizeof(uint32_t) + size);
  }
}

void ValueDecoder::DecodeWithLibrary(int encoding, Bytes encoded, size_t count) {
  if (encoding < 0 || encoding >= parquet::Encoding::UNDEFINED) {
    throw BadData(Kind::kUnsupported, fmt::format("the page has unknown encoding {}", encoding));
  }
  const auto type = static_cast<parquet::Type::type>(leaf_.physical);
  if (!descriptor_) {
    descriptor_ = std::make_unique<parquet::ColumnDescriptor>(
        parquet::schema::PrimitiveNode::Make("", parquet::Repetition::REQUIRED, type,
                                             parquet::ConvertedType::NONE,
                                             static_cast<int>(leaf_.width)),
        0, 0);
  }
  library_ = parquet::MakeDecoder(type, static_cast<parquet::Encoding::type>(encoding),
                                  descriptor_.get(), ArrowPool());
  library_->SetData(static_cast<int>(count), encoded.data(), static_cast<int>(encoded.size()));

  decoded_.Resize(0);
  uint8_t* out = Extend(decoded_, count * leaf_.width);
  fixed_ = decoded_.bytes();
  switch (leaf_.physical) {
    case Physical::kBoolean:
      return DecodeAll<parquet::BooleanType>(*library_, out, count);
    case Physical::kInt32:
      return DecodeAll<parquet::Int32Type>(*library_, out, count);
    case Physical::kInt64:
      return DecodeAll<parquet::Int64Type>(*library_, out, count);
    case Physical::kInt96:
      return DecodeAll<parquet::Int96Type>(*library_, out, count);
    case Physical::kFloat:
      return DecodeAll<parquet::FloatType>(*library_, out, count);
    case Physical::kDouble:
      return DecodeAll<parquet::DoubleType>(*library_, out, count);
    case Physical::kBytes:
    case Physical::kFixedBytes:
      break;
  }
  Buffer views;
  Extend(views, count * sizeof(parquet::ByteArray));
  if (leaf_.physical == Physical::kBytes) {
    DecodeAll<parquet::ByteArrayType>(*library_, views.data(), count);
    strings_.clear();
    for (const auto& view : std::span(views.as<parquet::ByteArray>(), count)) {
      strings_.emplace_back(view.ptr, view.len);
    }
  } else {
    DecodeAll<parquet::FLBAType>(*library_, views.data(), count);
    for (const auto& view : std::span(views.as<parquet::FLBA>(), count)) {
      out = std::copy_n(view.ptr, leaf_.width, out);
    }
  }
}

template <typename Visit>
void ValueDecoder::ForEachIndex(size_t count, const Visit& visit) {
  const size_t entries = dictionary_->count;
  const auto checked = [entries](uint64_t index) {
    if (index >= entries) Corrupt("a value is entry {} of a dictionary of {}", +index, +entries);
    return index;
  };
  for (size_t at = 0; at < count;) {
    const RunReader::Span span = indices_.Next(count - at);
    if (span.packed != nullptr) {
      indices_.Unpack(span, [=](size_t i, uint64_t index) { visit(at + i, checked(index)); });
    } else {
      const uint64_t index = checked(span.repeated);
      for (size_t i = 0; i < span.count; ++i) visit(at + i, index);
    }
    at += span.count;
  }
}

template <typename T>
void ValueDecoder::LookUp(size_t count, uint8_t* out) {
  const auto* entries = reinterpret_cast<const T*>(dictionary_->data.data());
  auto* values = reinterpret_cast<T*>(out);
  ForEachIndex(count, [=](size_t i, uint64_t index) { values[i] = entries[index]; });
}

void ValueDecoder::AppendFromDictionary(size_t count, Values& out) {
  const uint8_t* entries = dictionary_->data.data();
  const size_t width = leaf_.width;
  if (leaf_.physical == Physical::kBytes) {
    // In steps, since a few bytes of indices can stand for any number of strings.
    constexpr size_t kStep = 4096;
    const auto* offsets = reinterpret_cast<const int64_t*>(dictionary_->offsets.data());
    for (size_t left = count; left > 0; left -= strings_.size()) {
      strings_.resize(std::min(left, kStep));
      ForEachIndex(strings_.size(), [=, strings = strings_.data()](size_t i, uint64_t index) {
        strings[i] = {entries + offsets[index], entries + offsets[index + 1]};
      });
      AppendStrings(strings_, out);
    }
    return;
  }
  uint8_t* to = Extend(out.data, count * width);
  if (width == sizeof(uint64_t)) return LookUp<uint64_t>(count, to);
  if (width == sizeof(uint32_t)) return LookUp<uint32_t>(count, to);
  ForEachIndex(count, [=](size_t i, uint64_t index) {
    std::memcpy(to + i * width, entries + index * width, width);
  });
}

void ValueDecoder::AppendStrings(std::span<const Bytes> strings, Values& out) const {
  uint64_t total = 0;
  for (const Bytes string : strings) total += string.size();
  auto end = static_cast<int64_t>(out.data.size());
  uint8_t* to = Extend(out.data, total);
  auto* offsets = reinterpret_cast<int64_t*>(Extend(out.offsets, strings.size() * sizeof(int64_t)));
  for (const Bytes string : strings) {
    to = std::copy(string.begin(), string.end(), to);
    end += std::ssize(string);
    *offsets++ = end;
  }
}

void ValueDecoder::Append(size_t begin, size_t end, Values& out) {
  const size_t count = end - begin;
  if (count == 0) return;
  if (dictionary_ != nullptr) {
    indices_.Skip(begin - std::exchange(indices_read_, end));
    AppendFromDictionary(count, out);
  } else if (leaf_.physical == Physical::kBytes) {
    AppendStrings(std::span(strings_).subspan(begin, count), out);
  } else {
    const size_t size = count * leaf_.width;
    std::memcpy(Extend(out.data, size), fixed_.data() + begin * leaf_.width, size);
  }
  out.count += count;
}

}  // namespace recordmill::pq

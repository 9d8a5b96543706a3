#include "formats/mxnet/framing.h"

#include "base/wire.h"
#include "formats/mxnet/layout.h"
#include "formats/mxnet/sagemaker.h"

namespace recordmill::mxnet {
namespace {

struct Part {
  uint32_t kind;
  uint32_t length;

  uint64_t size() const { return kPartHeaderSize + Padded(length); }
  bool ends_record() const { return kind == kWhole || kind == kLast; }
};

Part ReadPartHeader(const uint8_t* header, bool starts_record) {
  if (Load<uint32_t>(header) != kMagic) {
    Corrupt("a {} does not start with the magic number", starts_record ? "record" : "part");
  }
  const auto word = Load<uint32_t>(header + sizeof(kMagic));
  const Part part{word >> kLengthBits, word & kMaxLength};
  if (part.kind > kLast) Corrupt("a part has the unknown kind {}", part.kind);
  if (starts_record && part.kind > kFirst) Corrupt("a record lacks its first part");
  if (!starts_record && part.kind <= kFirst) Corrupt("a record lacks its last part");
  return part;
}

// Calls visit(data, is the last) for each part of a record that fills `frame`.
template <typename Visit>
void ForEachPart(Bytes frame, Visit&& visit) {
  ByteReader in(frame);
  for (bool first = true, last = false; !last; first = false) {
    const Part part = ReadPartHeader(in.Take(kPartHeaderSize).data(), first);
    last = part.ends_record();
    visit(in.Take(Padded(part.length)).first(part.length), last);
  }
  if (!in.done()) Corrupt("a record ends {} bytes before the next", in.left());
}

// `out` has room for the frame.
Bytes JoinParts(Bytes frame, Joint joint, uint8_t* out) {
  uint8_t* end = out;
  ForEachPart(frame, [&](Bytes data, bool last) {
    end = std::ranges::copy(data, end).out;
    if (last || joint != Joint::kMagic) return;
    Store(end, kMagic);
    end += sizeof(kMagic);
  });
  return {out, end};
}

// dmlc cuts only at multiples of 4. SageMaker may too, and then only its protobuf can tell.
Joint TellJoint(Bytes frame) {
  bool aligned = true;
  ForEachPart(frame, [&](Bytes data, bool last) { aligned &= last || data.size() % 4 == 0; });
  if (!aligned) return Joint::kPlain;
  Buffer joined(frame.size());
  const bool protobuf = IsSageMakerRecord(JoinParts(frame, Joint::kPlain, joined.data()));
  return protobuf ? Joint::kPlain : Joint::kMagic;
}

// Whether the part at the front is longer than `least`, and for all that `bytes` tell has another
// after it.
bool MayLeadToPart(Bytes bytes, size_t least) {
  if (bytes.size() < kPartHeaderSize) return true;
  const uint64_t size = Part{kWhole, Load<uint32_t>(&bytes[sizeof(kMagic)]) & kMaxLength}.size();
  return size > least &&
         (size + sizeof(kMagic) > bytes.size() || Load<uint32_t>(&bytes[size]) == kMagic);
}

// The first place before `end` at which a record could start, or `end`. Only aligned magic numbers
// are escaped. But lost bytes can shift all that follows, so another counts if a part follows it.
// In a payload it must lead past `end` too, as the records of a file that is stored there do not.
size_t FindRecord(Bytes bytes, size_t end, uint64_t offset, bool in_payload) {
  const std::string_view text = AsText(bytes.first(end));
  constexpr auto kLead = static_cast<char>(kMagic & 0xFF);
  for (size_t at = text.find(kLead); at < end; at = text.find(kLead, at + 1)) {
    const Bytes rest = bytes.subspan(at);
    if (!CouldStartRecord(rest)) continue;
    if ((offset + at) % sizeof(kMagic) == 0 || MayLeadToPart(rest, in_payload ? end - at : 0)) {
      return at;
    }
  }
  return end;
}

}  // namespace

Extent PartFraming::Measure(Bytes bytes, uint64_t offset, bool /*final*/) {
  if (bytes.size() < kPartHeaderSize) {
    if (!CouldStartRecord(bytes)) Corrupt("a record does not start with the magic number");
    return {Extent::kIncomplete, 0};
  }
  const Part part = ReadPartHeader(bytes.data(), true);
  if (part.kind != kWhole) return MeasureParts(bytes, offset);
  if (part.length > max_bytes_) kMaxRecordBytes.Refuse("a record size", part.length);
  if (part.size() > bytes.size()) return {Extent::kIncomplete, part.size()};
  // With no checksum, a length that damage has raised shows only by where it leads.
  if (const Bytes rest = bytes.subspan(part.size()); !rest.empty() && !CouldStartRecord(rest)) {
    const size_t padded = part.size() - kPartHeaderSize;
    if (FindRecord(bytes.subspan(kPartHeaderSize), padded, 0, true) < padded) {
      Corrupt("a record's length runs over the next one");
    }
  }
  return {Extent::kFrame, part.size()};
}

Extent PartFraming::MeasureParts(Bytes bytes, uint64_t offset) {
  uint64_t size = offset == unfinished_offset_ ? unfinished_size_ : 0;
  for (bool last = false; !last;) {
    unfinished_offset_ = offset;
    unfinished_size_ = size;
    if (size + kPartHeaderSize > bytes.size()) return {Extent::kIncomplete, 0};
    const Part part = ReadPartHeader(&bytes[size], size == 0);
    size += part.size();
    last = part.ends_record();
    if (size > max_bytes_) kMaxRecordBytes.Refuse("a record size", size);
  }
  if (size > bytes.size()) return {Extent::kIncomplete, size};

  if (joint_ == Joint::kTell) {
    const Joint told = TellJoint(bytes.first(size));
    if (first_told_ == Joint::kTell) first_told_ = told;
    if (told != first_told_) {
      Corrupt(
          "this file has records cut as dmlc does and others cut as SageMaker does; set the "
          "option parts to 'dmlc' or 'sagemaker'");
    }
  }
  return {Extent::kFrame, size};
}

void PartFraming::Unpack(Bytes frame, uint64_t /*offset*/, Payloads& out) const {
  if (frame.size() >= kPartHeaderSize) {
    const Part part = ReadPartHeader(frame.data(), true);
    if (part.kind == kWhole && part.size() == frame.size()) {
      return out.Add(frame.subspan(kPartHeaderSize, part.length));
    }
  }
  const Joint joint = joint_ == Joint::kTell ? TellJoint(frame) : joint_;
  out.Add(JoinParts(frame, joint, out.Allocate(frame.size())));
}

size_t PartFraming::FindFrame(Bytes bytes, uint64_t offset) const {
  return FindRecord(bytes, bytes.size(), offset, false);
}

}  // namespace recordmill::mxnet

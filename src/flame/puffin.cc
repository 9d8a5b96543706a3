#include "flame/puffin.h"

#include "base/limits.h"
#include "base/text.h"
#include "codecs/compression.h"
#include "codecs/lz4.h"

namespace recordmill {
namespace {

constexpr std::string_view kAnyVersion = "PFD";

enum Method : uint8_t { kStored = 0, kLz4 = 1, kZstd = 2 };

// The primitives of bincode's variable-width mode.

uint64_t ReadUnsigned(ByteReader& in) {
  switch (const auto first = in.Fixed<uint8_t>()) {
    case 251:
      return in.Fixed<uint16_t>();
    case 252:
      return in.Fixed<uint32_t>();
    case 253:
      return in.Fixed<uint64_t>();
    case 254:
    case 255:
      Corrupt("a number in the flame frame starts with the byte {}", first);
    default:
      return first;
  }
}

int64_t ReadSigned(ByteReader& in) {
  const uint64_t zigzag = ReadUnsigned(in);
  return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
}

bool ReadPresence(ByteReader& in) {
  const auto flag = in.Fixed<uint8_t>();
  if (flag > 1) Corrupt("an optional value in the flame frame starts with the byte {}", flag);
  return flag == 1;
}

std::string_view ReadText(ByteReader& in) {
  const std::string_view text = AsText(in.Take(ReadUnsigned(in)));
  if (!IsUtf8(text)) Corrupt("a name in the flame frame is not UTF-8");
  return text;
}

/// A scope's data is cut at a byte count, which can fall inside a character.
std::string_view ValidPrefix(std::string_view text) {
  while (!text.empty() && !IsUtf8(text)) text.remove_suffix(1);
  return text;
}

void Expect(ByteReader& in, char bracket) {
  if (in.Fixed<char>() != bracket) Corrupt("a flame scope lacks its '{}'", bracket);
}

/// A zstd stream need not say how large it is, so the buffer grows with what comes out.
void DecodeZstd(Bytes packed, Buffer& out) {
  out.Resize(0);
  const auto check_size = [&](size_t) { kMaxRecordBytes.Check("a flame frame", out.size()); };
  if (!DecompressBlock(Compression::kZstd, packed, out, check_size)) {
    Corrupt("the flame frame's zstd stream is broken");
  }
}

}  // namespace

bool PuffinDecoder::Recognises(std::string_view head) {
  return head.starts_with(kFileMagic) || head.starts_with(kAnyVersion);
}

std::span<Scope> PuffinDecoder::Decode(ByteReader& in) {
  const std::string_view magic = AsText(in.Take(kFrameMagic.size()));
  if (!magic.starts_with(kAnyVersion)) Corrupt("a flame frame does not start with {}", kFrameMagic);
  if (magic != kFrameMagic) {
    throw BadData(Kind::kUnsupported,
                  fmt::format("flame frames of version {} are unsupported; only {} can be read",
                              magic, kFrameMagic));
  }
  ByteReader meta(in.Take(in.Fixed<uint32_t>()));
  const auto frame = static_cast<int64_t>(ReadUnsigned(meta));
  const auto packed_size = in.Fixed<uint32_t>();
  const auto method = in.Fixed<uint8_t>();
  const Bytes packed = in.Take(packed_size);
  MergeSites(in.Take(in.Fixed<uint32_t>()));

  scopes_.clear();
  placeholders_.clear();
  ByteReader threads(Decompress(method, packed));
  for (uint64_t count = ReadUnsigned(threads); count > 0; --count) ReadThread(threads, frame);
  return scopes_;
}

void PuffinDecoder::MergeSites(Bytes table) {
  ByteReader in(table);
  for (uint64_t count = ReadUnsigned(in); count > 0; --count) {
    const bool has_id = ReadPresence(in);
    const uint64_t id = has_id ? ReadUnsigned(in) : 0;
    const bool has_name = ReadPresence(in);
    const std::string_view name = has_name ? ReadText(in) : "";
    const std::string_view function = ReadText(in);
    const std::string_view file = ReadText(in);
    const auto line = static_cast<int64_t>(ReadUnsigned(in));
    if (has_id && !sites_.contains(id)) {
      sites_[id] = {std::string(has_name ? name : function), std::string(file), line};
    }
  }
}

Bytes PuffinDecoder::Decompress(uint8_t method, Bytes packed) {
  switch (method) {
    case kStored:
      return packed;
    case kLz4: {
      ByteReader in(packed);
      const auto size = in.Fixed<uint32_t>();
      if (!Lz4SizesAgree(in.left(), size)) {
        Corrupt("a flame frame of {} bytes cannot unpack to {}", in.left(), size);
      }
      kMaxRecordBytes.Check("a flame frame", size);
      block_.Resize(size);
      if (!DecodeLz4(in.rest(), {block_.data(), size})) {
        Corrupt("the flame frame's LZ4 block is broken");
      }
      return block_.bytes();
    }
    case kZstd:
      DecodeZstd(packed, block_);
      return block_.bytes();
    default:
      Corrupt("the flame frame has the unknown compression {}", method);
  }
}

void PuffinDecoder::ReadThread(ByteReader& in, int64_t frame) {
  const int64_t born = ReadPresence(in) ? ReadSigned(in) : 0;
  const std::string_view name = ReadText(in);
  const auto next = static_cast<int32_t>(threads_.size());
  const int32_t id = threads_.try_emplace({born, std::string(name)}, next).first->second;
  ReadScopes(in.Take(ReadUnsigned(in)), {.frame = frame, .thread = name, .thread_id = id});
  // The count, the depth and the two ends of the range all follow from the scopes.
  for (int i = 0; i < 4; ++i) ReadUnsigned(in);
}

void PuffinDecoder::ReadScopes(Bytes stream, const Scope& common) {
  // Nesting has no bound, so the scopes that are open are kept here, not on the call stack.
  struct Open {
    size_t scope;
    ByteReader after;  // What follows its children.
  };
  std::vector<Open> open;
  ByteReader in(stream);
  while (!in.done() || !open.empty()) {
    if (in.done()) {
      in = open.back().after;
      Scope& scope = scopes_[open.back().scope];
      open.pop_back();
      Expect(in, ')');
      if (__builtin_sub_overflow(in.Fixed<int64_t>(), scope.start, &scope.duration) ||
          scope.duration < 0) {
        Corrupt("the flame scope '{}' stops before it starts", scope.name);
      }
      continue;
    }
    Expect(in, '(');
    const auto id = in.Fixed<uint32_t>();
    auto site = sites_.find(id);
    if (site == sites_.end()) {
      site = placeholders_.try_emplace(id, Site{fmt::format("<scope {}>", id), ""}).first;
    }
    Scope& scope = scopes_.emplace_back(common);
    scope.name = site->second.name;
    scope.file = site->second.file;
    scope.line = site->second.line;
    scope.depth = static_cast<int32_t>(open.size());
    scope.start = in.Fixed<int64_t>();
    scope.data = ValidPrefix(AsText(in.Take(in.Fixed<uint8_t>())));
    const auto size = in.Fixed<uint64_t>();
    if (size == UINT64_MAX) Corrupt("the flame scope '{}' was never closed", scope.name);
    const Bytes children = in.Take(size);
    open.push_back({scopes_.size() - 1, in});
    in = ByteReader(children);
  }
}

}  // namespace recordmill

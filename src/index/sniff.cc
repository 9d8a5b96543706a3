#include "index/sniff.h"

namespace recordmill {
namespace {

Sniffed BestMatch(std::span<const Format* const> formats, Bytes head, bool whole) {
  Sniffed best{.empty = head.empty() && whole};
  for (const Format* format : formats) {
    const Match match = head.empty() ? Match::kNo : format->Detect(head, whole);
    if (match > best.match) best = {format, match};
    if (match == Match::kYes) break;
  }
  return best;
}

}  // namespace

Sniffed Sniff(std::span<const Format* const> formats, std::string_view head, bool whole) {
  const Sniffed plain = BestMatch(formats, Buffer::CopyOf(AsBytes(head)).bytes(), whole);
  const Compression compression = SniffCompression(AsBytes(head));
  if (plain.match == Match::kYes || compression == Compression::kNone) return plain;

  Inflater inflater(PrefixedInput(std::string(head)), compression);
  Buffer inflated(Format::kHeadSize);
  size_t size = 0;
  bool ended = false;
  bool broken = false;
  try {
    while (!ended && size < inflated.size()) {
      const size_t got = *inflater.Read({inflated.data() + size, inflated.size() - size});
      size += got;
      ended = got == 0;
    }
  } catch (const BadData& stop) {
    // The head usually ends in mid-stream; what came out before that is judged all the same.
    broken = compression == Compression::kGzip && (whole || stop.kind() != Kind::kTruncated);
    ended = whole && size > 0 && stop.kind() == Kind::kTruncated;
  }
  Sniffed wrapped = BestMatch(formats, inflated.bytes().first(size), ended && whole);
  wrapped.compression = compression;
  wrapped.broken = broken;
  // One in 2,000 plain files starts like a zlib stream, but hardly any like gzip.
  const bool convincing =
      compression == Compression::kGzip || wrapped.empty || wrapped.match >= plain.match;
  return convincing ? wrapped : plain;
}

Compression CompressionOf(const Format& format, const std::string& path, std::string_view head,
                          bool whole) {
  const Format* const only = &format;
  const Sniffed sniffed = Sniff({&only, 1}, head, whole);
  // Without checksums, sound data too can go unrecognised.
  const bool damaged = sniffed.match == Match::kNo && !sniffed.empty && format.traits().checksums;
  return damaged && path.ends_with(".gz") ? Compression::kGzip : sniffed.compression;
}

void RefuseLfsPointer(const std::string& path, std::string_view head) {
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  if (head.starts_with("version https://git-lfs")) {
    Fail(Kind::kUnsupported, {path, 0},
         "this is a Git LFS pointer, not the data; run `git lfs pull` to fetch the data");
  }
}

}  // namespace recordmill

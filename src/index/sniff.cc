#include "index/sniff.h"

#include "base/fail.h"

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

size_t SniffSize(std::string_view head) {
  return (SniffCompression(AsBytes(head)) == Compression::kZstd ? 4 : 1) * Format::kHeadSize;
}

std::string ReadSniffHead(const File& file) {
  std::string head = ReadHead(file, Format::kHeadSize);
  const uint64_t size = std::min<uint64_t>(SniffSize(head), file.size());
  return size > head.size() ? ReadHead(file, size) : head;
}

Sniffed Sniff(std::span<const Format* const> formats, std::string_view head, bool whole) {
  const Buffer start = Buffer::CopyOf(AsBytes(head.substr(0, Format::kHeadSize)));
  const Sniffed plain = BestMatch(formats, start.bytes(), whole && start.size() == head.size());
  const Compression compression = SniffCompression(AsBytes(head));
  if (plain.match == Match::kYes || compression == Compression::kNone) return plain;

  const auto input = MakeDecompressor(PrefixedInput(std::string(head)), compression);
  Buffer inflated(Format::kHeadSize);
  size_t size = 0;
  bool ended = false;
  bool broken = false;
  try {
    while (!ended && size < inflated.size()) {
      const size_t got = *input->Read({inflated.data() + size, inflated.size() - size});
      size += got;
      ended = got == 0;
    }
  } catch (const BadData& stop) {
    // The head usually ends in mid-stream; what came out before that is judged all the same.
    broken = compression != Compression::kZlib && (whole || stop.kind() != Kind::kTruncated);
    ended = whole && size > 0 && stop.kind() == Kind::kTruncated;
  }
  Sniffed wrapped = BestMatch(formats, inflated.bytes().first(size), ended && whole);
  wrapped.compression = compression;
  wrapped.broken = broken;
  // One in 2,000 plain files starts like a zlib stream, but hardly any like gzip or zstd.
  const bool convincing =
      compression != Compression::kZlib || wrapped.empty || wrapped.match >= plain.match;
  return convincing ? wrapped : plain;
}

Compression CompressionOf(const Format& format, const std::string& path, std::string_view head,
                          bool whole) {
  const Format* const only = &format;
  const Sniffed sniffed = Sniff({&only, 1}, head, whole);
  for (const auto& [ending, compression] : format.traits().unmarked_codecs) {
    if (sniffed.match != Match::kYes && path.ends_with(ending)) return compression;
  }
  // Without checksums, sound data too can go unrecognised.
  const bool damaged = sniffed.match == Match::kNo && !sniffed.empty && format.traits().checksums;
  if (!damaged || sniffed.compression == Compression::kZstd) return sniffed.compression;
  return path.ends_with(".gz") ? Compression::kGzip : sniffed.compression;
}

void RefuseLfsPointer(const std::string& path, std::string_view head) {
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  if (head.starts_with("version https://git-lfs")) {
    Fail(Kind::kUnsupported, {path, 0},
         "this is a Git LFS pointer, not the data; run `git lfs pull` to fetch the data");
  }
}

}  // namespace recordmill

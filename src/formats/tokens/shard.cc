#include "formats/tokens/shard.h"

#include <arrow/buffer.h>

#include "base/checksum.h"
#include "base/wire.h"
#include "formats/tokens/dolma.h"
#include "formats/tokens/separators.h"

// What is cached: the number of chunks; each one's documents, tokens and checksum; and, where the
// documents had to be listed, their lengths.

namespace recordmill::tokens {
namespace {

// The order of an epoch depends on these two.
constexpr uint64_t kChunkBytes = kMiB;
constexpr size_t kMostDocumentsPerChunk = 1 << 16;

constexpr int64_t kDocumentsAtOnce = 1 << 17;

uint32_t CrcOf(std::span<const uint64_t> ends) {
  return Crc32c({reinterpret_cast<const uint8_t*>(ends.data()), ends.size_bytes()});
}

/// All that the chunks depend on but for the files' content.
std::string VariantOf(const TokenFile& file) {
  return fmt::format("tokens 1 {} {} {}", file.family, file.type->name(),
                     file.separator ? std::to_string(file.separator->id) : "");
}

}  // namespace

TokenShard::TokenShard(TokenFile file, const SideCache& cache) : file_(std::move(file)) {
  std::vector<const File*> files{file_.data.get()};
  if (file_.companion) files.push_back(file_.companion.get());
  const SideCache::Key key = cache.KeyOf(files, VariantOf(file_));
  if (std::optional<std::string> stored = cache.Find(key); stored && Restore(*std::move(stored))) {
    return;
  }

  for (const File* one : files) one->AwaitStableVersion();
  std::string lengths;
  if (!file_.documents) {
    lengths = ListLengths();
    file_.documents = ListedIndex(lengths);
  }
  CutIntoChunks();
  if (!damage_) CheckEnd();
  if (!damage_ && cache.enabled()) cache.Store(key, Serialize(lengths));
}

uint64_t TokenShard::tokens_present() const {
  const uint64_t bytes = file_.data->size() - std::min(file_.header_size, file_.data->size());
  return std::min<uint64_t>(file_.tokens, bytes / file_.type->byte_width());
}

std::string TokenShard::ListLengths() const {
  return file_.separator ? ScanForSeparators(file_, tokens_present())
                         : ReadDolmaLengths(file_.companion);
}

void TokenShard::CutIntoChunks() {
  const uint64_t chunk_tokens = kChunkBytes / file_.type->byte_width();
  std::vector<uint64_t> ends;  // Of the documents in the chunk that starts at starts_.back().
  const auto end_chunk = [&] {
    if (ends.empty()) return;
    starts_.back().crc = CrcOf(ends);
    starts_.push_back({starts_.back().document + std::ssize(ends), ends.back()});
    ends.clear();
  };
  const int64_t count = file_.documents->size();
  uint64_t token = 0;
  for (int64_t first = 0; first < count && !damage_; first += kDocumentsAtOnce) {
    CheckInterrupt();
    const std::vector<uint64_t> bounds =
        SoundBounds(first, std::min(count, first + kDocumentsAtOnce), token);
    for (const uint64_t end : std::span(bounds).subspan(1)) {
      const bool is_full = ends.size() == kMostDocumentsPerChunk;
      if (is_full || end - starts_.back().token > chunk_tokens) end_chunk();
      ends.push_back(end);
    }
    token = bounds.back();
  }
  end_chunk();
}

/// The bounds of documents [begin, end), of which the first has to lie at token `start`. They stop
/// short at damage.
std::vector<uint64_t> TokenShard::SoundBounds(int64_t begin, int64_t end, uint64_t start) {
  if (begin == end) return {start};
  std::vector<uint64_t> bounds;
  try {
    bounds = file_.documents->Bounds(begin, end);
  } catch (const BadRow& bad) {
    const int64_t document = begin + static_cast<int64_t>(bad.row);
    bounds = SoundBounds(begin, document, start);
    if (!damage_) SetDamage(bad.kind(), document, bounds.back(), bad.what());
    return bounds;
  }
  if (bounds[0] != start) {
    SetDamage(Kind::kCorrupt, begin, start,
              fmt::format("the document is said to start at token {}, not {}", bounds[0], start));
    return {start};
  }
  const uint64_t present = tokens_present();
  for (size_t i = 1; i < bounds.size(); ++i) {
    if (bounds[i - 1] <= bounds[i] && bounds[i] <= present) continue;
    SetDamage(bounds[i] > present ? Kind::kTruncated : Kind::kCorrupt,
              begin + static_cast<int64_t>(i) - 1, bounds[i - 1],
              fmt::format("the document is said to span tokens {} to {}, and the file has {}",
                          bounds[i - 1], bounds[i], present));
    bounds.resize(i);
  }
  return bounds;
}

/// The documents have to cover the file. Bytes left over suggest a wrong width, or another index.
void TokenShard::CheckEnd() {
  const auto [document, token, crc] = starts_.back();
  const uint64_t size = file_.data->size();
  const uint64_t end = file_.ByteOf(token);
  if (tokens_present() < file_.tokens || size < end) {
    SetDamage(Kind::kTruncated, document, token,
              fmt::format("its header counts {} tokens, but the file ends after {}", file_.tokens,
                          tokens_present()));
    return;
  }
  if (size == end) return;
  // Dolma allocates a file in full first, so an interrupted run leaves zeros.
  if (file_.family == "dolma") {
    const auto rest = file_.data->Read(end, std::min(size - end, 4 * kKiB));
    if (std::count(rest->data(), rest->data() + rest->size(), 0) == rest->size()) return;
  }
  const bool inside_token = std::cmp_less(size - end, file_.type->byte_width());
  SetDamage(inside_token ? Kind::kTruncated : Kind::kCorrupt, document, token,
            fmt::format("{} bytes are left after the last document, of {} tokens", size - end,
                        file_.type->name()));
}

void TokenShard::SetDamage(Kind kind, int64_t document, uint64_t token, const std::string& cause) {
  const uint64_t size = file_.data->size();
  const uint64_t offset = std::min(file_.ByteOf(token), size);
  damage_ = {kind, {file_.data->path(), offset, document}, size - offset, {}, cause};
  if (document < file_.documents->size()) {
    damage_->records_lost = file_.documents->size() - document;
  }
  if (file_.companion) damage_->cause += fmt::format(" (by {})", BaseName(file_.companion->path()));
}

std::vector<uint64_t> TokenShard::Bounds(size_t chunk) const {
  const Start& start = starts_[chunk];
  // A remote file is checked after its tokens have been read.
  if (!file_.data->remote() && file_.data->MayHaveChanged() && file_.data->WasReplaced()) {
    Fail(Kind::kChanged, {file_.data->path()}, "the file has changed since it was opened");
  }
  std::vector<uint64_t> bounds;
  try {
    bounds = file_.documents->Bounds(start.document, starts_[chunk + 1].document);
  } catch (const BadRow&) {
    bounds.clear();
  }
  const bool same = !bounds.empty() && bounds[0] == start.token &&
                    CrcOf(std::span(bounds).subspan(1)) == start.crc;
  if (!same) {
    Fail(Kind::kChanged, {(file_.companion ? file_.companion : file_.data)->path()},
         "the file has changed since it was opened");
  }
  return bounds;
}

std::string TokenShard::Serialize(std::string_view lengths) const {
  std::string out;
  AppendVarint(out, starts_.size() - 1);
  for (size_t chunk = 0; chunk + 1 < starts_.size(); ++chunk) {
    AppendVarint(out, starts_[chunk + 1].document - starts_[chunk].document);
    AppendVarint(out, starts_[chunk + 1].token - starts_[chunk].token);
    AppendFixed(out, starts_[chunk].crc);
  }
  return out.append(lengths);
}

bool TokenShard::Restore(std::string stored) try {
  ByteReader in(AsBytes(stored));
  std::vector<Start> starts{Start()};
  for (uint64_t left = in.Varint(); left > 0; --left) {
    const auto documents = static_cast<int64_t>(in.Varint());
    const uint64_t tokens = in.Varint();
    starts.back().crc = in.Fixed<uint32_t>();
    starts.push_back({starts.back().document + documents, starts.back().token + tokens});
  }
  stored.erase(0, stored.size() - in.left());
  auto documents = file_.documents ? file_.documents : ListedIndex(std::move(stored));
  if (documents->size() != starts.back().document) return false;
  file_.documents = std::move(documents);
  starts_ = std::move(starts);
  return true;
} catch (const BadData&) {
  return false;
}

}  // namespace recordmill::tokens

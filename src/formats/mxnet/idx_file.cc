#include "formats/mxnet/idx_file.h"

#include <algorithm>
#include <tuple>

#include "base/limits.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "formats/mxnet/layout.h"

namespace recordmill::mxnet {
namespace {

struct Entry {
  std::string_view key;
  uint64_t offset;
  uint64_t line;
  uint64_t line_offset;
};

std::optional<int64_t> NumericKey(std::string_view key) {
  if ((key.starts_with('0') && key.size() > 1) || key.starts_with("-0")) return std::nullopt;
  return ParseNumber<int64_t>(key);
}

bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

std::string DescribeLine(std::string_view line) {
  if (line.find('\0') != line.npos) return "UTF-16 or binary data";
  if (line.find('\r') != line.npos) return "lines that end in a lone CR";
  return fmt::format("'{}'", line.substr(0, 60));
}

// Calls visit(line, its offset) for each line.
template <typename Visit>
void ForEachLine(const File& file, bool growing, Visit&& visit) {
  std::string text;  // From the start of the line that is next.
  uint64_t offset = 0;
  for (uint64_t read = 0; read < file.size();) {
    CheckInterrupt();
    const size_t kept = text.size();
    const size_t step = std::min(file.size() - read, kMiB);
    text.resize(kept + step);
    file.ReadAt(read, {reinterpret_cast<uint8_t*>(&text[kept]), step});
    read += step;
    size_t begin = 0;
    for (size_t end = text.find('\n', kept); end != text.npos; end = text.find('\n', begin)) {
      visit(std::string_view(text).substr(begin, end - begin), offset + begin);
      begin = end + 1;
    }
    text.erase(0, begin);
    offset += begin;
    if (text.size() > kMaxLineBytes.value()) {
      Fail(Kind::kLimit, {file.path(), offset}, "a line is longer than {} allows",
           kMaxLineBytes.variable);
    }
  }
  if (!growing) visit(text, offset);
}

// Gives the first line that is no entry.
template <typename Visit>
std::optional<Damage> ForEachEntry(const File& idx, bool growing, Visit&& visit) {
  std::optional<Damage> flaw;
  uint64_t number = 0;
  ForEachLine(idx, growing, [&](std::string_view line, uint64_t at) {
    ++number;
    if (at == 0 && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    line = Trim(line);
    if (line.empty()) return;
    size_t cut = line.size();
    while (cut > 0 && !IsBlank(line[cut - 1])) --cut;
    const auto offset = ParseNumber<uint64_t>(line.substr(cut));
    const std::string_view key = Trim(line.substr(0, cut));
    if (offset && !key.empty() && key.find_first_of("\t\r") == key.npos) {
      visit(Entry{key, *offset, number, at});
    } else if (!flaw) {
      flaw = {Kind::kCorrupt,
              {idx.path(), at},
              line.size(),
              0,
              fmt::format("line {}: expected a key, a tab and a byte offset, found {}; the option "
                          "idx=false reads the records without this file",
                          number, DescribeLine(line))};
    }
  });
  return flaw;
}

bool StartsRecord(const File& rec, uint64_t offset) {
  uint8_t header[kPartHeaderSize];
  if (offset + sizeof(header) > rec.size()) return false;
  rec.ReadAt(offset, header);
  return CouldStartRecord(header);
}

}  // namespace

IdxFile::IdxFile(const File& idx, const std::optional<OffsetDigest>& records, bool growing) {
  OffsetDigest listed;
  bool ascending = true;
  flaw_ = ForEachEntry(idx, growing, [&](const Entry& entry) {
    const std::optional<int64_t> key = NumericKey(entry.key);
    numeric_ &= key.has_value();
    if (numeric_) AddNumber(listed.count, *key);
    ascending &= entry.offset >= listed.largest;
    listed.Add(entry.offset);
  });
  size_ = listed.count;
  matches_ = listed == records;
  if (!matches_ || !ascending || !numeric_) KeepEveryEntry(idx, growing);
  falls_short_ = records && records->count > 0 &&
                 (listed.count < records->count || !Find(records->count - 1, records->largest));
}

void IdxFile::AddNumber(size_t entry, int64_t key) {
  // Unsigned, so that it wraps as Number() does.
  const bool continues =
      !runs_.empty() && static_cast<uint64_t>(key) - runs_.back().key == entry - runs_.back().entry;
  if (!continues) runs_.push_back({entry, key});
}

void IdxFile::KeepEveryEntry(const File& idx, bool growing) {
  std::string keys;
  std::vector<std::tuple<uint64_t, size_t, size_t>> entries;  // Offset; the key's start and size.
  ForEachEntry(idx, growing, [&](const Entry& entry) {
    entries.emplace_back(entry.offset, keys.size(), entry.key.size());
    keys += entry.key;
    numeric_ &= NumericKey(entry.key).has_value();
  });
  std::ranges::sort(entries);
  runs_ = {};
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    const auto [offset, begin, size] = entries[entry];
    const std::string_view key = std::string_view(keys).substr(begin, size);
    if (!matches_) offsets_.push_back(offset);
    if (numeric_) {
      AddNumber(entry, *NumericKey(key));
    } else {
      utf8_ &= IsUtf8(key);
      names_ += key;
      name_ends_.push_back(names_.size());
    }
  }
}

std::optional<size_t> IdxFile::Find(uint64_t number, uint64_t offset) const {
  if (matches_) return number;
  if (number < offsets_.size() && offsets_[number] == offset) return number;
  const auto found = std::ranges::lower_bound(offsets_, offset);
  if (found == offsets_.end() || *found != offset) return std::nullopt;
  return found - offsets_.begin();
}

int64_t IdxFile::Number(size_t entry) const {
  const Run& run = *std::prev(std::ranges::upper_bound(runs_, entry, {}, &Run::entry));
  return static_cast<int64_t>(run.key + (entry - run.entry));
}

std::string IdxFile::Text(size_t entry) const {
  if (numeric_) return std::to_string(Number(entry));
  return names_.substr(name_ends_[entry], name_ends_[entry + 1] - name_ends_[entry]);
}

Damage ExplainMismatch(const File& idx, const File* rec, const OffsetDigest& records) {
  // Offsets count uncompressed bytes, and a remote read is slow: those files are not probed.
  const bool probe = rec != nullptr && !rec->remote() && StartsRecord(*rec, 0);
  Damage damage{.where = {idx.path()}, .size = idx.size(), .records_lost = 0};
  uint64_t listed = 0;
  ForEachEntry(idx, false, [&](const Entry& entry) {
    ++listed;
    if (!damage.cause.empty()) return;
    if (records.count == 0 || entry.offset > records.largest || entry.offset % 4 != 0 ||
        (probe && !StartsRecord(*rec, entry.offset))) {
      damage.where.byte_offset = entry.line_offset;
      damage.size -= entry.line_offset;
      damage.cause = fmt::format("line {} puts the key '{}' at byte {}, where no record starts",
                                 entry.line, entry.key.substr(0, 60), entry.offset);
    }
  });
  if (damage.cause.empty()) {
    damage.cause = listed == records.count
                       ? "it repeats or misplaces an offset"
                       : fmt::format("it lists {} records, not {}", listed, records.count);
  }
  damage.cause = fmt::format(
      "the .idx does not match {}: {}; the option idx=false reads the records without it",
      rec != nullptr ? BaseName(rec->path()) : "its records", damage.cause);
  return damage;
}

}  // namespace recordmill::mxnet

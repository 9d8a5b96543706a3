#include "formats/tokens/token_file.h"

#include "base/checksum.h"
#include "base/fail.h"
#include "contracts/format.h"
#include "formats/tokens/dolma.h"
#include "formats/tokens/headers.h"
#include "formats/tokens/megatron.h"

namespace recordmill::tokens {
namespace {

constexpr uint64_t kHeadSize = 16 * kKiB;

/// Vocabularies have under 2^20 ids, so in 32-bit tokens every second 16 bits are below 16.
bool LooksLike32Bits(Bytes head) {
  bool low_halves_vary = false;
  for (size_t at = 0; at + 4 <= head.size(); at += 4) {
    if (Load<uint16_t>(&head[at + 2]) >= 16) return false;
    low_halves_vary |= Load<uint16_t>(&head[at]) >= 16;
  }
  return low_halves_vary && head.size() >= 64;
}

/// Null unless `bytes` is 2 or 4 times `tokens`.
TypePtr TypeByRatio(uint64_t bytes, uint64_t tokens) {
  if (bytes % 2 == 0 && bytes / 2 == tokens) return arrow::uint16();
  return bytes % 4 == 0 && bytes / 4 == tokens ? arrow::uint32() : nullptr;
}

/// The first line of datatrove's `.ds.metadata` ends in "|" and the width.
TypePtr TypeInMetadata(const File& metadata) {
  const std::string text = ReadHead(metadata, kHeadSize);
  const std::string line = text.substr(0, text.find_first_of("\r\n"));
  if (line.ends_with("|2")) return arrow::uint16();
  return line.ends_with("|4") ? arrow::uint32() : nullptr;
}

class Opener {
 public:
  Opener(std::shared_ptr<const File> data, const TokenOptions& options,
         const StorageOptions& storage)
      : options_(options), storage_(storage), file_{.data = std::move(data)} {}

  TokenFile Open() && {
    try {
      if (!OpenMegatron() && !OpenDatatrove()) OpenByHead();
    } catch (const BadData& bad) {
      throw Error(bad.kind(), {file_.companion ? file_.companion->path() : path(), 0}, bad.what());
    }
    return std::move(file_);
  }

 private:
  const std::string& path() const { return file_.data->path(); }

  /// The file whose name has `other` where this one's ends in `ending`; null if there is none.
  std::shared_ptr<const File> Beside(std::string_view ending, const std::string& other) const {
    if (!path().ends_with(ending)) return nullptr;
    return OpenIfPresent(path().substr(0, path().size() - ending.size()) + other, storage_);
  }

  /// Takes the type that the files state, which may be null, or else the user's.
  void SetType(const TypePtr& stated) {
    if (stated && options_.type && !stated->Equals(options_.type)) {
      Fail(Kind::kInvalidArgument, {path()}, "its tokens are {}, but the option 'dtype' says {}",
           stated->name(), options_.type->name());
    }
    file_.type = stated ? stated : options_.type;
    if (!file_.type) {
      Fail(Kind::kInvalidArgument, {path()}, "{}",
           AskForType(AsBytes(ReadHead(*file_.data, kHeadSize))));
    }
    file_.tokens = file_.data->size() / file_.type->byte_width();
  }

  /// Prefers the user's type to one that follows from sizes, since a file may have been cut.
  void SetTypeBySize(uint64_t tokens) {
    SetType(options_.type ? nullptr : TypeByRatio(file_.data->size(), tokens));
  }

  bool OpenMegatron() {
    file_.companion = Beside(".bin", ".idx");
    if (!file_.companion) return false;
    file_.family = "megatron";
    MegatronIndex index = OpenMegatronIndex(file_.companion);
    file_.documents = std::move(index.documents);
    SetType(index.type);
    return true;
  }

  TypePtr DatatroveType() const {
    const auto metadata = Beside(".ds", ".ds.metadata");
    return metadata ? TypeInMetadata(*metadata) : nullptr;
  }

  bool OpenDatatrove() {
    file_.companion = Beside(".ds", ".ds.index");
    if (!file_.companion) return false;
    file_.family = "datatrove";
    if (file_.companion->size() % sizeof(uint64_t) != 0) {
      throw BadData(Kind::kTruncated, "it ends inside an entry");
    }
    file_.documents = EndsIndex(file_.companion);
    const int64_t count = file_.documents->size();
    if (const TypePtr stated = DatatroveType()) {
      SetType(stated);
    } else {
      SetTypeBySize(count == 0 ? 0 : file_.documents->Bounds(count - 1, count)[1]);
    }
    return true;
  }

  bool OpenDolma() {
    file_.companion = Beside(".npy", ".csv.gz");
    if (!file_.companion) return false;
    file_.family = "dolma";
    if (options_.type) {
      SetType(nullptr);
      return true;
    }
    // The width follows only from the end of the list.
    file_.documents = ListedIndex(ReadDolmaLengths(file_.companion));
    const int64_t count = file_.documents->size();
    SetTypeBySize(count == 0 ? 0 : file_.documents->Bounds(count - 1, count)[1]);
    return true;
  }

  void OpenByHead() {
    const std::string head = ReadHead(*file_.data, kHeadSize);
    const std::optional<Header> header = ReadHeader(AsBytes(head));
    if (!header && OpenDolma()) return;
    file_.head_hash = Crc32c(AsBytes(head));
    file_.family = header ? header->family : "flat";
    SetType(header ? header->type : DatatroveType());
    if (header) {
      file_.header_size = header->size;
      file_.tokens = header->tokens;
    } else if (file_.type->byte_width() == 2 && LooksLike32Bits(AsBytes(head))) {
      Warn(fmt::format("{}: read as {}, but every second value is tiny, as if it held uint32",
                       path(), file_.type->name()));
    }
    FindDocuments(header.value_or(Header()));
  }

  void FindDocuments(const Header& header) {
    if (options_.separator || header.leading_separator) {
      file_.separator = {options_.separator ? *options_.separator : *header.leading_separator,
                         header.leading_separator.has_value()};
      const int bits = file_.type->bit_width() - (arrow::is_signed_integer(*file_.type) ? 1 : 0);
      if (std::cmp_greater(std::bit_width(file_.separator->id), bits)) {
        Fail(Kind::kInvalidArgument, {path()}, "the separator {} does not fit its {} tokens",
             file_.separator->id, file_.type->name());
      }
      return;
    }
    const uint64_t rows = header.rows.value_or(file_.tokens > 0 ? 1 : 0);
    if (rows > INT64_MAX) Corrupt("its header counts {} rows", rows);
    file_.documents = EvenIndex(static_cast<int64_t>(rows), rows == 0 ? 0 : file_.tokens / rows);
  }

  const TokenOptions& options_;
  const StorageOptions& storage_;
  TokenFile file_;
};

}  // namespace

TokenOptions::TokenOptions(const FormatOptions& options) {
  if (options.contains("separator")) separator = NumberOption(options, "separator", 0);
  if (!options.contains("dtype")) return;
  type = IntegerTypeNamed(options.at("dtype"));
  if (!type) {
    WrongCall("option 'dtype' must name a type of integers, such as uint16 or uint32, not '{}'",
              options.at("dtype"));
  }
}

TokenFile OpenTokenFile(std::shared_ptr<const File> data, const TokenOptions& options,
                        const StorageOptions& storage) {
  return Opener(std::move(data), options, storage).Open();
}

std::string AskForType(Bytes head) {
  return fmt::format(
      "a flat file of tokens does not say how wide they are, so give the option 'dtype', and "
      "'separator' if an id ends each document. Its first bytes suggest "
      "options={{\"dtype\": \"{}\"}}",
      LooksLike32Bits(head) ? "uint32" : "uint16");
}

}  // namespace recordmill::tokens

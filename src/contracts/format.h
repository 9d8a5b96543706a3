#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/format_options.h"
#include "codecs/compression.h"
#include "contracts/framing.h"
#include "contracts/layout.h"
#include "contracts/locator.h"
#include "contracts/payload.h"
#include "contracts/shard.h"
#include "contracts/source.h"
#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill {

class Encoder;
struct EncoderSetup;
class RecordFormat;
class TableFormat;

/// How well the start of a file fits a format.
enum class Match {
  kNo,
  kDamaged,  ///< The start is not sound, but is more likely of this format than of none.
  kYes,
};

/// The facts about a format that the other layers ask for.
struct FormatTraits {
  std::string name{};
  /// Such as ".tfrecord". Writers choose the format by them; readers use them only if a file's
  /// content does not tell its format.
  std::vector<std::string> extensions{};
  /// The files that are found beside each shard, and given to it as Shard::companions.
  std::vector<const CompanionKind*> companions{};
  /// How the names of other files end that lie among the shards and are not data: ".ds.loss", or
  /// "/NAME" for a whole name. A folder of this format passes over them without a warning.
  std::vector<std::string> side_files{};
  /// The folder layouts that are particular to this format.
  std::vector<FolderConvention> conventions{};
  /// Codecs that its writers put around whole files, beyond those that every record format has.
  /// They are not told by a magic number but by these endings of a file's name, such as ".br".
  std::vector<std::pair<std::string, Compression>> unmarked_codecs{};
  /// The values of `payload` that RecordFormat::MakePayload() serves. Every record format also
  /// takes "raw"; list that only to serve it yourself, with columns or metadata of your own.
  std::vector<std::string> payloads{};
  /// The keys that `options` may have.
  std::vector<std::string> options{};
  /// Whether the format has checksums over its records. See also Format::HasChecksums().
  bool checksums = false;
  /// Whether the files or the format fix the columns, so that `features` overrides some of them.
  /// Otherwise `features` is the whole schema.
  bool own_schema = false;
  /// Whether the files are logs. A running or killed writer may leave the last frame cut short,
  /// which is then only a warning. Their folders name runs, not partitions or splits.
  bool open_ended = false;
  /// Whether a file can be cut between any two frames into two files, which together hold its rows
  /// and are sound exactly if it is. Verify() then spreads one file over the cores.
  bool divisible = false;
  /// Whether it overrides Format::MakeEncoder().
  bool writable = false;
  /// Whether such files often lie beside data of another format, as notes or logs do. An extension
  /// of that other format in the same file name then counts for more.
  bool secondary = false;
  /// Whether the format's usual readers pass over files whose names start with an underscore.
  bool hides_underscored = false;
};

/// All that is particular to one file format. One immutable instance of each is listed in
/// formats/registry.cc. A format derives from either RecordFormat or TableFormat.
class Format {
 public:
  static constexpr size_t kHeadSize = 64 * kKiB;

  virtual ~Format() = default;
  const FormatTraits& traits() const { return traits_; }

  /// Exactly one of these two is not null. The two kinds share no way of reading: the layers below
  /// scan a record format, while a table format supplies a whole Source.
  const RecordFormat* records() const { return records_; }
  const TableFormat* table() const { return table_; }

  /// Judges a file by its first 1 to kHeadSize bytes, which kPadding readable bytes follow. `whole`
  /// says that they are the whole file. A stream asks again as more bytes arrive, so return kYes
  /// as early as it is certain. Between equal answers, the format that is listed first wins.
  virtual Match Detect(Bytes head, bool whole) const = 0;

  /// For a format whose data files have no magic number. Returns the data file that `path` stands
  /// for, if the files beside it or the options leave no doubt. `path` may be the data file or a
  /// file that belongs with it. The answer overrules every format's Detect().
  virtual std::optional<std::string> DataFileOf(const std::string& /*path*/,
                                                const OpenOptions& /*options*/) const {
    return std::nullopt;
  }
  /// For a file that no format has recognised. Returns what the user should do if it is of this
  /// format, or "". The text is added to the error message.
  virtual std::string AdviceOn(const std::string& /*path*/, Bytes /*head*/) const { return {}; }

  /// Whether checksums cover this shard's records. Override it if writers may leave them out, or
  /// may add a digest of the whole file. Verify() reports the answer.
  virtual bool HasChecksums(const Shard& /*shard*/) const { return traits_.checksums; }

  /// Throws Error for wrong settings. The default throws that the format cannot be written.
  virtual std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const;

 private:
  friend class RecordFormat;
  friend class TableFormat;
  Format(FormatTraits traits, const RecordFormat* records, const TableFormat* table)
      : traits_(std::move(traits)), records_(records), table_(table) {}

  FormatTraits traits_;
  const RecordFormat* records_;
  const TableFormat* table_;
};

/// A frame's byte offset in a damaged file, and in the copy that Recover() makes.
struct MovedFrame {
  uint64_t from;
  uint64_t to;
};

/// Writes the copy that Recover() makes of a shard, where frames cannot simply be laid end to end.
class FrameCopier {
 public:
  virtual ~FrameCopier() = default;

  /// Called for each sound frame and filler, in order. The spans last only for the call.
  virtual void Add(Bytes frame, uint64_t offset, std::span<const Bytes> payloads) = 0;
  /// Writes whatever is still missing. Throws Error if no sound file can be made.
  virtual void Finish() = 0;
};

/// A container: a format of frames laid end to end, plain or inside gzip, zlib or zstd. It cuts
/// bytes into payloads, and leaves their meaning to a PayloadFormat. The layers below give it the
/// index, random access, streaming, following, verifying, recovering and `payload="raw"`.
class RecordFormat : public Format {
 public:
  explicit RecordFormat(FormatTraits traits) : Format(std::move(traits), this, nullptr) {}

  /// Returns a framing for this shard alone. `shard` lasts only for the call, which may read a
  /// header or a footer from Shard::file, unless that is null.
  virtual std::unique_ptr<Framing> MakeFraming(const Shard& shard,
                                               const OpenOptions& options) const = 0;
  /// `options.payload` is empty or one of FormatTraits::payloads.
  virtual std::unique_ptr<PayloadFormat> MakePayload(const OpenOptions& options) const = 0;

  /// Returns null to have the shard scanned, as a compressed or unfinished file must be. Throwing
  /// BadData has the same effect. Verify() and Recover() never ask, and the shard is scanned
  /// all the same if its survey has to see every payload. Shard::file is not null, and `shard`
  /// outlives the result.
  virtual std::unique_ptr<Locator> MakeLocator(const Shard& /*shard*/,
                                               const OpenOptions& /*options*/) const {
    return nullptr;
  }

  /// A chunk ends before the frame that would take it past this size; 0 makes each frame a chunk.
  /// The order of an epoch depends on it, so it never changes once it is released.
  virtual uint64_t ChunkBytes(const OpenOptions& /*options*/, bool compressed) const {
    return compressed ? 4 * kMiB : kMiB;
  }

  /// Whether a plain file that starts with `head` can be scanned in sections, side by side. From
  /// any byte of such a file, Framing::FindFrame() must lead to the last byte of a frame or filler,
  /// and never to another byte. Chunks end with their section, so the order depends on this too.
  virtual bool HasSections(Bytes /*head*/) const { return false; }

  /// For Recover(). Returns null to have the frames copied byte for byte. Override it if a frame's
  /// bytes depend on its offset, or if the file lists its frames. `out` outlives the result.
  virtual std::unique_ptr<FrameCopier> MakeCopier(const Shard& /*shard*/, Output& /*out*/) const {
    return nullptr;
  }

  /// For Recover(): returns the content of `companion` for a copy of its shard that keeps only
  /// `frames`, which ascend. The default keeps it as it is, so override this if a companion refers
  /// to records by their number or offset.
  virtual std::string RecoverCompanion(const Companion& companion,
                                       std::span<const MovedFrame> /*frames*/) const {
    return ReadHead(*companion.file, companion.file->size());
  }
};

/// How many rows each damaged chunk has lost, by the chunk's first row.
using LostRows = std::map<int64_t, int64_t>;

/// A format that stores columns rather than records, and so implements Source itself. It needs
/// whole files: it cannot be read from a pipe, or from inside gzip.
class TableFormat : public Format {
 public:
  explicit TableFormat(FormatTraits traits) : Format(std::move(traits), nullptr, this) {}

  /// Damage that is seen at open goes to `skip_log`.
  virtual SourcePtr Open(const Layout& layout, const OpenOptions& options,
                         const std::shared_ptr<SkipLog>& skip_log) const = 0;

  /// For Recover(): copies the shard without the `lost` rows, and without encoding the others
  /// anew. Returns false, with nothing written, if it cannot leave out exactly those.
  virtual bool CopyWithout(const Shard& /*shard*/, const LostRows& /*lost*/,
                           Output& /*out*/) const {
    return false;
  }
};

/// Whether reading verifies each record. A format may list the option "checksums" to turn that off.
inline bool ChecksumsInUse(const Format& format, const OpenOptions& options) {
  return format.traits().checksums && BoolOption(options.options, "checksums", true);
}

}  // namespace recordmill

#pragma once

#include <any>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "contracts/decoder.h"
#include "contracts/framing.h"
#include "contracts/layout.h"
#include "contracts/source.h"
#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill {

class Encoder;
struct EncoderSetup;

enum class Match {
  kNo,
  kDamaged,  ///< Not a sound start, but likelier this format than none.
  kYes,
};

/// The facts about a format that the other layers ask for.
struct FormatTraits {
  std::string name{};
  std::vector<std::string> extensions{};  ///< ".tfrecord": a hint for writers and damaged files.
  /// Endings of files that lie beside shards: ".idx", or for a whole name "/_metadata".
  std::vector<std::string> side_files{};
  /// What `payload` may be. Listing "raw" means decoding that too, as a format with keys does.
  std::vector<std::string> payloads{};
  std::vector<std::string> options{};  ///< The keys that `options` may have.
  bool checksums = false;
  /// Whether the files or the format fix the columns, so that `features` overrides some of them.
  /// Otherwise `features` is the whole schema.
  bool own_schema = false;
  /// Whether the last frame may be cut short, as a running or killed writer leaves it. That is
  /// then a warning, not an error.
  bool open_ended = false;
  /// Whether cutting a file between two frames gives two files that hold its rows, and are sound
  /// exactly if it is. Verify() then spreads one file over the cores.
  bool divisible = false;
  bool writable = false;  ///< Whether it has an Encoder.
  /// Whether each file records one run of a program. A stream of several then names each row's.
  bool file_per_run = false;
  /// Whether such files are often logs or notes beside data of another format. They then do not
  /// keep a folder from being read by its metadata.
  bool secondary = false;
  /// Whether values nest freely, so that a front should hand lists and dicts over as JSON text.
  bool takes_json = false;
  /// Whether its other readers pass over files whose names start with an underscore.
  bool hides_underscored = false;
};

/// All that is particular to one format. One immutable instance is listed in formats/registry.cc.
/// A format derives from RecordFormat or from TableFormat.
class Format {
 public:
  static constexpr size_t kHeadSize = 64 * kKiB;

  explicit Format(FormatTraits traits) : traits_(std::move(traits)) {}
  virtual ~Format() = default;
  const FormatTraits& traits() const { return traits_; }

  /// Judges a file by up to kHeadSize bytes of its start, never none; `whole` says that there is
  /// no more. kPadding readable bytes follow. A stream asks again as more bytes come, so say kYes
  /// as early as it is certain. Where two formats say the same, the one listed first wins.
  virtual Match Detect(Bytes head, bool whole) const = 0;

  /// For a format whose data files bear no mark of their own: the data file that `path` stands for,
  /// if the files beside it or the options leave no doubt. `path` may be that file, a companion of
  /// it, or the prefix that they share. The answer overrules every format's Detect().
  virtual std::optional<std::string> DataFileOf(const std::string& /*path*/,
                                                const OpenOptions& /*options*/) const {
    return std::nullopt;
  }
  /// For a file that no format has recognised: what to write if it is of this one, or "".
  virtual std::string AdviceOn(const std::string& /*path*/, Bytes /*head*/) const { return {}; }

  /// The layout of a folder that follows a convention of this format; `entries` is its listing.
  virtual std::optional<Layout> ReadFolder(const std::string& /*folder*/,
                                           const std::vector<FileInfo>& /*entries*/,
                                           const OpenOptions& /*options*/) const {
    return std::nullopt;
  }

  /// Throws Error for wrong settings; by default, because the format is only read.
  virtual std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const;

 private:
  FormatTraits traits_;
};

struct SurveyedShard {
  const Shard* shard;
  std::string_view findings;
  int64_t rows;
};

/// Lasts only for the call that it is passed to.
struct DecoderSetup {
  std::span<const SurveyedShard> shards;
  const OpenOptions& options;
  const std::shared_ptr<SkipLog>& skip_log;
  bool complete;             ///< False in a stream, whose findings cover only the payloads so far.
  bool following = false;    ///< Files, and their side files, may still grow.
  std::any* kept = nullptr;  ///< In a stream: the format's own, from one call to the next.
};

/// A format of frames laid end to end, plain or inside gzip, zlib or zstd. It gets the index,
/// random access, streaming, following, verifying, recovering and `payload="raw"` from the layers
/// below.
class RecordFormat : public Format {
 public:
  using Format::Format;

  virtual std::unique_ptr<Framing> MakeFraming(const OpenOptions& options) const = 0;
  virtual std::unique_ptr<Survey> MakeSurvey(const OpenOptions& options) const = 0;
  /// Merges the files' findings into one schema. Throws Error where they clash.
  virtual std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) const = 0;

  /// The index is cached by `payload` and `options`. Return here whatever else the framing or the
  /// survey depends on, and a version of the findings' layout.
  virtual std::string IndexVariant(const OpenOptions& options) const = 0;
  /// Where `features` change that: whether these findings, made without them on a sound file, will
  /// do with them too.
  virtual bool ServesFeatures(std::string_view /*findings*/) const { return false; }
  /// A chunk ends before the frame that would take it past this size; 0 makes each frame a chunk.
  /// The order of an epoch depends on it.
  virtual uint64_t ChunkBytes(const OpenOptions& /*options*/, bool compressed) const {
    return compressed ? 4 * kMiB : kMiB;
  }

  /// Whether a plain file that starts with `head` can be indexed in sections, side by side. From
  /// any byte of such a file, Framing::FindFrame() must lead to the last byte of a frame or filler,
  /// and never to another. Chunks end with their section, so the order of an epoch depends on it.
  virtual bool HasSections(Bytes /*head*/) const { return false; }
  /// The findings of such a file, from those of its sections in order.
  virtual std::string JoinFindings(std::span<const std::string> /*sections*/) const { return {}; }
};

/// A format that keeps its own index, and is read only from whole files.
class TableFormat : public Format {
 public:
  using Format::Format;

  /// Damage that is seen at open goes to `skip_log`.
  virtual SourcePtr Open(const Layout& layout, const OpenOptions& options,
                         const std::shared_ptr<SkipLog>& skip_log) const = 0;
};

/// Whether reading verifies each record. A format may list the option "checksums" to turn that off.
bool ChecksumsInUse(const Format& format, const OpenOptions& options);

/// Typed reads of OpenOptions::options. They throw kInvalidArgument for a value of another type.
bool BoolOption(const FormatOptions& options, const std::string& key, bool fallback);
uint64_t NumberOption(const FormatOptions& options, const std::string& key, uint64_t fallback);
std::string TextOption(const FormatOptions& options, const std::string& key, std::string fallback);

}  // namespace recordmill

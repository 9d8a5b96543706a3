#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "contracts/decoder.h"
#include "contracts/shard.h"
#include "recordmill/options.h"

namespace recordmill {

class SkipLog;

struct SurveyedShard {
  const Shard* shard;
  /// From Survey::Findings(). Empty if a Locator indexed the shard, and no survey was needed.
  std::string_view findings;
  int64_t rows;
};

/// What a decoder is made from. It lasts only for the call that it is passed to.
struct DecoderSetup {
  std::span<const SurveyedShard> shards;
  const OpenOptions& options;
  const std::shared_ptr<SkipLog>& skip_log;
  /// False in a stream, whose findings cover only the shards and payloads that it has met so far.
  bool complete = true;
  /// In a stream: whether shards and their companions may still grow.
  bool following = false;
  /// In a stream: whether it has more than one shard, or may come to have.
  bool several_shards = false;
};

/// What the bytes of a record mean: an Example, a JSON object, a list of tensors. It knows nothing
/// of the container that cut them out of a file, so it can serve any container.
///
/// Each open data set and each pass of a stream has an instance of its own, and always passes it
/// the same options. The const functions are thread-safe.
class PayloadFormat {
 public:
  virtual ~PayloadFormat() = default;

  /// `shard` lasts only for the call.
  virtual std::unique_ptr<Survey> MakeSurvey(const Shard& shard,
                                             const OpenOptions& options) const = 0;
  /// Merges the shards' findings into one schema. Throws Error where they clash. A stream calls it
  /// again whenever a survey learns something, so an instance may keep what is costly to redo.
  virtual std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) = 0;

  /// The index is cached by format, `payload` and `options`. Return whatever else the survey
  /// depends on, and a version number that changes with the encoding of its findings.
  virtual std::string IndexVariant(const OpenOptions& options) const = 0;
  /// Asked only if `features` change IndexVariant(). Returns whether these findings, which were
  /// made from a sound file without features, are enough to decode it with them.
  virtual bool ServesFeatures(std::string_view /*findings*/) const { return false; }

  /// False if every payload is one row and the columns do not depend on the payloads. A Locator
  /// can then take the place of a scan. Otherwise it can only where Survey::settled() says so.
  virtual bool NeedsSurvey() const { return true; }
  /// Returns the findings of a file that was scanned in sections, given those of each section in
  /// order. Needed only in a container with RecordFormat::HasSections(). Throws BadData.
  virtual std::string JoinFindings(std::span<const std::string> /*sections*/) const { return {}; }
};

}  // namespace recordmill

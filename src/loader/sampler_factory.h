#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "loader/sampler.h"
#include "loader/state.h"

namespace recordmill {

/// Makes the samplers of one loader: the one for a fresh run, and those that saved states need. A
/// state may have been made with order version 1, or with the data in other chunks. Thread-safe.
class SamplerFactory {
 public:
  using SamplerPtr = std::shared_ptr<const Sampler>;

  /// How a loader goes on from a saved state.
  struct Resumption {
    Bookmark at;
    SamplerPtr sampler;  ///< For the epoch of `at`.
    SamplerPtr later;    ///< For any other epoch.
  };

  /// `weights` is empty for a single data set that is not mixed.
  SamplerFactory(std::vector<SourcePtr> parts, std::vector<uint64_t> weights, int64_t total,
                 MixedColumns columns, const LoaderOptions& options);
  /// The same data and options on another rank. The lengths are shared, and not measured again.
  SamplerFactory(const SamplerFactory& other, int64_t rank, int64_t world_size);

  /// The sampler of a loader that has loaded no state.
  const SamplerPtr& fresh() const { return fresh_; }

  /// Throws, naming the difference, unless the state belongs to these records and these options.
  Resumption Resume(const std::string& state) const;
  /// Begins a new epoch, in which each data set that is also in the state goes on where it was.
  Resumption Remix(const std::string& state) const;

 private:
  SamplerPtr MakeFresh(const LoaderOptions& options, Sampler::Lengths lengths) const;
  /// What `fresh()` would be with order=1.
  const Sampler& Version1() const;
  /// These two find the chunks that the state was saved with, and return a sampler over those.
  Sampler InVersion1Chunks(const SavedState& saved) const;
  Sampler InVersion2Chunks(const SavedState& saved) const;

  std::vector<SourcePtr> parts_;            // As they were given.
  std::shared_ptr<const LoaderData> data_;  // Under kLargePieces, unless the order has version 1.
  SamplerPtr fresh_;
  Lazy<Sampler> version1_;
};

}  // namespace recordmill

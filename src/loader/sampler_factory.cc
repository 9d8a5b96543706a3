#include "loader/sampler_factory.h"

#include <arrow/type.h>

#include "base/muted_warnings.h"
#include "loader/lengths.h"
#include "loader/remix.h"
#include "loader/settings.h"

namespace recordmill {
namespace {

/// Returns the length of each row of `data.source`, or null without a token budget.
Sampler::Lengths LengthsOf(const LoaderData& data, const LoaderOptions& options) {
  if (!options.max_tokens) return nullptr;
  // A merged column may have another type than in some part, and other lengths with that.
  const auto as_merged = [&](const SourcePtr& part) {
    const auto field = part->schema()->GetFieldByName(options.length);
    return field &&
           field->type()->Equals(data.source->schema()->GetFieldByName(options.length)->type());
  };
  const bool by_part =
      data.columns == MixedColumns::kApart || std::ranges::all_of(data.parts, as_merged);
  auto lengths = std::make_shared<std::vector<uint32_t>>();
  lengths->reserve(data.source->num_rows());
  for (const SourcePtr& part : by_part ? data.parts : std::vector{data.source}) {
    AppendLengths(part, options, *lengths);
  }
  return lengths;
}

bool DependsOnChunks(const LoaderOptions& options) {
  return options.shuffle && options.window != kWholeData;
}

/// Between two epochs, other chunks give another order but lose nothing. That does not hold for a
/// mixture that carries records over, which saves its cuts even there.
bool RecordsAtStake(const Bookmark& at, const LoaderData& data) {
  return at.position > 0 || at.pool_end > 0 ||
         (!data.population.weights.empty() && !at.cuts.empty());
}

}  // namespace

SamplerFactory::SamplerFactory(std::vector<SourcePtr> parts, std::vector<uint64_t> weights,
                               int64_t total, MixedColumns columns, const LoaderOptions& options)
    : parts_(std::move(parts)) {
  CheckLoaderOptions(options);
  const ChunkRules rules = options.order == 1 ? ChunkRules::kVersion1 : ChunkRules::kLargePieces;
  data_ = std::make_shared<LoaderData>(parts_, std::move(weights), total, columns, options.shuffle,
                                       rules);
  fresh_ = MakeFresh(options, LengthsOf(*data_, options));
}

SamplerFactory::SamplerFactory(const SamplerFactory& other, int64_t rank, int64_t world_size)
    : parts_(other.parts_), data_(other.data_) {
  LoaderOptions options = other.fresh_->options();
  std::optional<MutedWarnings> already_given;
  if (world_size == options.world_size) already_given.emplace();
  options.rank = rank;
  options.world_size = world_size;
  CheckLoaderOptions(options);
  fresh_ = MakeFresh(options, other.fresh_->lengths());
}

SamplerFactory::SamplerPtr SamplerFactory::MakeFresh(const LoaderOptions& options,
                                                     Sampler::Lengths lengths) const {
  auto data = options.order == 1 ? data_ : UnderRules(data_, ChooseRules(*data_, options));
  return std::make_shared<Sampler>(std::move(data), options, std::move(lengths));
}

SamplerFactory::Resumption SamplerFactory::Resume(const std::string& state) const {
  const int version = VersionOfState(state);
  if (version > fresh_->options().order) {
    WrongCall("the state is from other options: order was {} and is now {}", version,
              fresh_->options().order);
  }
  const Sampler& own = version == 1 ? Version1() : *fresh_;
  SavedState saved = ReadState(state, own.data(), own.options());
  const Sampler found = version == 1 ? InVersion1Chunks(saved) : InVersion2Chunks(saved);
  const auto sampler = std::make_shared<const Sampler>(found.Resumed(saved.at));
  // A run stays in version 1 for good, and one that carries over keeps its chunks and its lanes.
  // Any other goes back to the loader's own choices with the next epoch.
  const bool lasts = version == 1 || sampler->carries_over();
  return {std::move(saved.at), sampler, lasts ? sampler : fresh_};
}

SamplerFactory::Resumption SamplerFactory::Remix(const std::string& state) const {
  if (data_->population.weights.empty()) {
    WrongCall("only a mixture can be remixed; mix() takes a single data set too");
  }
  const LoaderOptions& options = fresh_->options();
  auto data = recordmill::Remix(fresh_->data(), ReadMixture(state, options), options);
  const int64_t epoch = data->population.first_epoch;
  const auto sampler = std::make_shared<const Sampler>(fresh_->WithData(std::move(data)));
  return {sampler->StartOf(epoch), sampler, sampler};
}

const Sampler& SamplerFactory::Version1() const {
  if (fresh_->options().order == 1) return *fresh_;
  return version1_.Get([&] {
    const MutedWarnings given_when_the_run_began;
    LoaderOptions options = fresh_->options();
    options.order = 1;
    auto data =
        std::make_shared<LoaderData>(parts_, data_->population.weights, data_->population.total,
                                     data_->columns, options.shuffle, ChunkRules::kVersion1);
    // Only version 2 puts the rows under a join in storage order, which changes the fingerprint.
    const bool same_rows = data->fingerprint == data_->fingerprint;
    Sampler::Lengths lengths = same_rows ? fresh_->lengths() : LengthsOf(*data, options);
    return Sampler(std::move(data), options, std::move(lengths));
  });
}

Sampler SamplerFactory::InVersion1Chunks(const SavedState& saved) const {
  const Sampler& own = Version1();
  const LoaderData& data = own.data();
  if (!DependsOnChunks(own.options()) || saved.HasChunksOf(data)) return own;

  const bool at_stake = RecordsAtStake(saved.at, data);
  // Try the chunks of the first release. Their warning, that a join's order may have changed,
  // applies only if the state has no hash to check them by and records could be lost.
  std::optional<MutedWarnings> muted;
  if (saved.chunk_sizes || !at_stake) muted.emplace();
  auto older = std::make_shared<LoaderData>(parts_, data.population.weights, data.population.total,
                                            data.columns, true, ChunkRules::kJoinsByReader);
  if (!saved.chunk_sizes || saved.HasChunksOf(*older)) return own.WithData(std::move(older));
  if (!at_stake) return own;
  WrongCall(
      "the state is from a run that began in an earlier release, where a join's order depends on "
      "the columns of its right side and on whether that lies in a bucket. Make both as they "
      "were, or start the epoch again with set_epoch({})",
      saved.at.epoch);
}

Sampler SamplerFactory::InVersion2Chunks(const SavedState& saved) const {
  if (saved.remixed) return fresh_->WithData(AsRemixed(fresh_->data(), *saved.remixed));
  // Without cuts, the state leaves its epoch's order to this loader.
  if (!DependsOnChunks(fresh_->options()) || saved.at.cuts.empty() ||
      saved.HasChunksOf(fresh_->data())) {
    return *fresh_;
  }
  // The run that saved it may have had another `memory`, or another number of ranks.
  for (const ChunkRules rules : kVersion2Rules) {
    std::shared_ptr<const LoaderData> data = UnderRules(data_, rules);
    if (saved.HasChunksOf(*data)) return fresh_->WithData(std::move(data));
  }
  if (!RecordsAtStake(saved.at, *data_)) return *fresh_;
  WrongCall(
      "the state is from the same records in chunks of other sizes, as new damage or another "
      "compression makes them; set_epoch({}) starts its epoch again",
      saved.at.epoch);
}

}  // namespace recordmill

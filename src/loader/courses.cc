#include "loader/courses.h"

#include <arrow/type.h>

#include "base/muted_warnings.h"
#include "loader/lengths.h"
#include "loader/remix.h"
#include "loader/settings.h"

namespace recordmill {
namespace {

/// The length of each row of `data.source`; null without a token budget.
Course::Lengths LengthsOf(const LoaderData& data, const LoaderOptions& options) {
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

Courses::Courses(std::vector<SourcePtr> parts, std::vector<uint64_t> weights, int64_t total,
                 MixedColumns columns, const LoaderOptions& options)
    : parts_(std::move(parts)) {
  CheckLoaderOptions(options);
  const ChunkRules rules = options.order == 1 ? ChunkRules::kVersion1 : ChunkRules::kLargePieces;
  data_ = std::make_shared<LoaderData>(parts_, std::move(weights), total, columns, options.shuffle,
                                       rules);
  fresh_ = MakeFresh(options, LengthsOf(*data_, options));
}

Courses::Courses(const Courses& other, int64_t rank, int64_t world_size)
    : parts_(other.parts_), data_(other.data_) {
  LoaderOptions options = other.fresh_->options();
  std::optional<MutedWarnings> already_given;
  if (world_size == options.world_size) already_given.emplace();
  options.rank = rank;
  options.world_size = world_size;
  CheckLoaderOptions(options);
  fresh_ = MakeFresh(options, other.fresh_->lengths());
}

Courses::CoursePtr Courses::MakeFresh(const LoaderOptions& options, Course::Lengths lengths) const {
  auto data = options.order == 1 ? data_ : Recut(data_, ChooseRules(*data_, options));
  return std::make_shared<Course>(std::move(data), options, std::move(lengths));
}

Courses::Resumption Courses::Resume(const std::string& state) const {
  const int version = VersionOfState(state);
  if (version > fresh_->options().order) {
    WrongCall("the state is from other options: order was {} and is now {}", version,
              fresh_->options().order);
  }
  const Course& own = version == 1 ? Version1() : *fresh_;
  SavedState saved = ReadState(state, own.data(), own.options());
  const Course found = version == 1 ? InVersion1Chunks(saved) : InVersion2Chunks(saved);
  const auto course = std::make_shared<const Course>(found.Resumed(saved.at));
  const bool lasts = version == 1 || course->carries_over();
  return {std::move(saved.at), course, lasts ? course : fresh_};
}

Courses::Resumption Courses::Remix(const std::string& state) const {
  if (data_->population.weights.empty()) {
    WrongCall("only a mixture can be remixed; mix() takes a single data set too");
  }
  const LoaderOptions& options = fresh_->options();
  auto data = recordmill::Remix(fresh_->data(), ReadMixture(state, options), options);
  const int64_t epoch = data->population.first_epoch;
  const auto course = std::make_shared<const Course>(fresh_->On(std::move(data)));
  return {course->StartOf(epoch), course, course};
}

const Course& Courses::Version1() const {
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
    Course::Lengths lengths = same_rows ? fresh_->lengths() : LengthsOf(*data, options);
    return Course(std::move(data), options, std::move(lengths));
  });
}

Course Courses::InVersion1Chunks(const SavedState& saved) const {
  const Course& own = Version1();
  const LoaderData& data = own.data();
  if (!DependsOnChunks(own.options()) || saved.HasChunksOf(data)) return own;

  const bool at_stake = RecordsAtStake(saved.at, data);
  std::optional<MutedWarnings> muted;
  if (saved.chunk_sizes || !at_stake) muted.emplace();
  auto older = std::make_shared<LoaderData>(parts_, data.population.weights, data.population.total,
                                            data.columns, true, ChunkRules::kJoinsByReader);
  if (!saved.chunk_sizes || saved.HasChunksOf(*older)) return own.On(std::move(older));
  if (!at_stake) return own;
  WrongCall(
      "the state is from a run that began in an earlier release, where a join's order depends on "
      "the columns of its right side and on whether that lies in a bucket. Make both as they "
      "were, or start the epoch again with set_epoch({})",
      saved.at.epoch);
}

Course Courses::InVersion2Chunks(const SavedState& saved) const {
  if (saved.remixed) return fresh_->On(AsRemixed(fresh_->data(), *saved.remixed));
  // Without cuts, the state leaves its epoch's order to this loader.
  if (!DependsOnChunks(fresh_->options()) || saved.at.cuts.empty() ||
      saved.HasChunksOf(fresh_->data())) {
    return *fresh_;
  }
  // The run that saved it had another `memory`, or another number of ranks.
  for (const ChunkRules rules :
       {ChunkRules::kLargePieces, ChunkRules::kSmallPieces, ChunkRules::kSmallIndexedPieces}) {
    std::shared_ptr<const LoaderData> data = Recut(data_, rules);
    if (saved.HasChunksOf(*data)) return fresh_->On(std::move(data));
  }
  if (!RecordsAtStake(saved.at, *data_)) return *fresh_;
  WrongCall(
      "the state is from the same records in chunks of other sizes, as new damage or another "
      "compression makes them; set_epoch({}) starts its epoch again",
      saved.at.epoch);
}

}  // namespace recordmill

#include "loader/remix.h"

#include <set>

#include "base/fail.h"
#include "loader/settings.h"

namespace recordmill {
namespace {

/// Works out what each part of the saved mixture had left. Its data may be gone by now, but only
/// the numbers of rows matter, so tables of one chunk stand in for it.
std::vector<Backlog> BacklogsOf(const SavedMixture& saved, const LoaderOptions& options) {
  std::vector<ChunkTable> tables(saved.parts.size());
  std::vector<Windowing> windowings;
  Population population{.total = saved.total, .first_epoch = saved.first_epoch};
  for (size_t i = 0; i < tables.size(); ++i) {
    const SavedPart& part = saved.parts[i];
    tables[i].Add(part.records, 1);
    windowings.push_back(part.windowing);
    population.tables.push_back(&tables[i]);
    population.weights.push_back(part.weight);
    if (part.backlog) population.backlogs.push_back(*part.backlog);
  }
  // A state has no lanes only where every pass is finished, so any number will do.
  const std::vector<Cut> cuts = saved.at.cuts.empty() ? std::vector<Cut>(1) : saved.at.cuts;
  Sequence sequence(
      population, {options.shuffle, options.seed, saved.at.epoch, kWholeData, cuts, options.order});
  return sequence.BacklogsAt(saved.at.position, windowings);
}

/// Returns the rules under which part `i` has the chunks that it was saved with. If no rules give
/// those, it throws if the chunks are `needed`, and otherwise returns the rules of `data`.
ChunkRules RulesOf(const LoaderData& data, size_t i, const SavedPart& saved, bool needed) {
  if (data.part_hashes[i].chunk_sizes == saved.hashes.chunk_sizes) return data.rules;
  for (const ChunkRules rules : kVersion2Rules) {
    const SourcePtr part = data.parts[i]->Under(rules);
    if (ChunkSizesOf(part->chunks()) == saved.hashes.chunk_sizes) return rules;
  }
  if (!needed) return data.rules;
  WrongCall(
      "data set {} has the records that the state knows, but in chunks of other sizes, as new "
      "damage or another compression makes them, so it cannot go on where it was",
      i);
}

/// Whether the backlog's places mean other records if the chunks change.
bool NeedsChunks(const LoaderData& data, const Backlog& backlog) {
  const auto by_windows = [](const LaneSpan& span) { return span.windowing.window != kWholeData; };
  return data.shuffled && std::ranges::any_of(backlog.spans, by_windows);
}

bool IsSamePart(const LoaderData& data, size_t i, const SavedPart& saved) {
  return saved.hashes.fingerprint == data.part_hashes[i].fingerprint &&
         saved.records == data.parts[i]->num_rows();
}

/// For each part of `data`, its number in `saved` if it has one. Equal parts are matched in order.
std::vector<std::optional<size_t>> MatchParts(const LoaderData& data, const SavedMixture& saved) {
  std::vector<std::optional<size_t>> matches(data.parts.size());
  std::vector<bool> taken(saved.parts.size());
  for (size_t i = 0; i < matches.size(); ++i) {
    for (size_t old = 0; old < taken.size() && !matches[i]; ++old) {
      if (taken[old] || !IsSamePart(data, i, saved.parts[old])) continue;
      taken[old] = true;
      matches[i] = old;
    }
  }
  return matches;
}

std::shared_ptr<const LoaderData> WithBacklogs(const LoaderData& data, const Remixed& remixed) {
  return std::make_shared<LoaderData>(data.parts, data.population.weights, data.population.total,
                                      data.columns, data.shuffled, data.rules, remixed);
}

}  // namespace

std::shared_ptr<const LoaderData> Remix(const LoaderData& data, const SavedMixture& saved,
                                        const LoaderOptions& options) {
  const std::vector<Backlog> left = BacklogsOf(saved, options);
  const std::vector<std::optional<size_t>> matches = MatchParts(data, saved);
  std::set<int64_t> streams;
  for (const std::optional<size_t>& old : matches) {
    if (old) streams.insert(left[*old].stream);
  }
  if (streams.empty()) {
    Warn(
        "the remix keeps no source of the state, so all start at their beginning; a source is "
        "known by its records, its views and the arguments of pack()");
  }

  Remixed remixed{.first_epoch = saved.at.epoch + (saved.at.position > 0 ? 1 : 0)};
  if (remixed.first_epoch > INT32_MAX) WrongCall("the state is from the last epoch that there is");
  for (size_t i = 0; i < matches.size(); ++i) {
    Backlog backlog{static_cast<int64_t>(i)};
    ChunkRules rules = data.rules;
    if (const std::optional<size_t> old = matches[i]) {
      backlog = left[*old];
      if (NeedsChunks(data, backlog)) rules = RulesOf(data, i, saved.parts[*old], true);
    } else {
      // Two tables of one size that shared a stream would be permuted alike.
      while (streams.contains(backlog.stream)) ++backlog.stream;
      streams.insert(backlog.stream);
    }
    remixed.backlogs.push_back(std::move(backlog));
    remixed.rules.push_back(rules);
  }
  return WithBacklogs(data, remixed);
}

std::shared_ptr<const LoaderData> AsRemixed(const LoaderData& data, const SavedMixture& saved) {
  bool same = !data.population.weights.empty() && saved.parts.size() == data.parts.size();
  for (size_t i = 0; same && i < saved.parts.size(); ++i)
    same = IsSamePart(data, i, saved.parts[i]);
  if (!same) WrongCall("this is not a loader's state: its sources do not match its fingerprint");

  Remixed remixed{.first_epoch = saved.first_epoch};
  for (size_t i = 0; i < saved.parts.size(); ++i) {
    const SavedPart& part = saved.parts[i];
    const bool by_windows = data.shuffled && part.windowing.window != kWholeData;
    remixed.backlogs.push_back(*part.backlog);
    remixed.rules.push_back(RulesOf(data, i, part, by_windows || NeedsChunks(data, *part.backlog)));
  }
  return WithBacklogs(data, remixed);
}

}  // namespace recordmill

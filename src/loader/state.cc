// A state is one JSON object. Fields that are marked "later" are absent from some released states.
//
//     version               The version of the order.
//     epoch, position       Where the run stands. See Bookmark.
//     window, cuts          How the epoch is ordered. Each cut is [position, lanes].
//     pool                  Only inside a pool of token batches: its end, visits and checksum.
//     world_size, options   What the loader was made with.
//     records, fingerprint  Identify the data.
//     chunk_sizes           Later. A hash that tells which ChunkRules the order needs.
//     unit_length_budget    Later, with max_tokens. Its presence says that lengths were read right.
//     sources               From version 2 on. Each part's size, weight, window and backlog.
//     remix_epoch           Only after a remix: the epoch that it began.
//
// A state may have been edited or cut, so every number is checked before it is used.

#include "loader/state.h"

#include <nlohmann/json.hpp>

#include <cassert>
#include <charconv>
#include <set>

#include "base/fail.h"
#include "loader/lengths.h"
#include "loader/settings.h"
#include "source/gather.h"

namespace recordmill {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kChunkSizes = "chunk_sizes";
constexpr const char* kRemixEpoch = "remix_epoch";
constexpr const char* kUnitBudget = "unit_length_budget";

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json WindowJson(uint64_t window) {
  return window == LoaderOptions::kWholeData ? Json("all") : Json(window);
}

/// The options that decide which records a step has. Numbers that may pass 2^53 are text, since
/// states travel through all kinds of JSON tools.
Json OptionsJson(const LoaderOptions& options) {
  constexpr const char* kLast[] = {"keep", "drop", "pad"};
  return {{"shuffle", options.shuffle},
          {"seed", std::to_string(options.seed)},
          {"batch_size", options.batch_size},
          {"last", kLast[static_cast<int>(options.last)]},
          {"lanes", OrNull(options.lanes)},
          {"window", options.window ? WindowJson(*options.window) : Json()},
          {"max_tokens", OrNull(options.max_tokens)},
          {"length", options.length}};
}

std::string Hex(uint64_t number) { return fmt::format("{:016x}", number); }

[[noreturn]] void Malformed(std::string_view what) {
  WrongCall("this is not a loader's state: {}", what);
}

/// Returns `value` if it is an integer from `least` to `most`. `name` is for the message otherwise.
int64_t NumberIn(const Json& value, std::string_view name, int64_t least, int64_t most) {
  if (!value.is_number_integer() || value.get<int64_t>() < least || value.get<int64_t>() > most) {
    Malformed(fmt::format("its {} is impossible", name));
  }
  return value.get<int64_t>();
}

/// Formats a value for a message.
std::string Show(const Json& value) {
  if (value.is_structured()) return "?";
  if (value.is_null()) return "unset";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

int VersionOf(const Json& state) {
  for (int version = 1; version <= kNewestOrder; ++version) {
    if (state.at("version") == version) return version;
  }
  Fail(Kind::kUnsupported, {}, "the state has version {}, and this release reads up to {}",
       Show(state.at("version")), kNewestOrder);
}

/// Parses a state, and returns what `read` makes of it.
template <typename Read>
auto ParseAnd(const std::string& text, Read read) {
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > 8) Malformed("it is nested too deeply");
    return true;
  };
  try {
    return read(Json::parse(text, limit_depth));
  } catch (const Json::exception& error) {
    // This also covers a field that `read` finds missing or of the wrong type.
    Malformed(error.what());
  }
}

void CheckData(const Json& state, const LoaderData& data) {
  std::string difference;
  if (state.at("records") != data.population.total) {
    difference = fmt::format("that had {} records per epoch, and this has {}",
                             Show(state.at("records")), data.population.total);
  } else if (state.at("fingerprint") != Hex(data.fingerprint)) {
    difference = fmt::format(
        "it has as many records, but its fingerprint is {} and not {}, so the files, their order, "
        "or a "
        "view or weight differ",
        Show(state.at("fingerprint")), Hex(data.fingerprint));
  } else {
    return;
  }
  if (!SkippedIn(*data.source).empty()) {
    difference += "; damage that was found at open, and may be newer than the state, is left out";
  }
  if (!data.population.weights.empty() && state.contains("sources")) {
    difference += ". To go on in a mixture that has changed, pass remix=True";
  }
  WrongCall("the state is from other data: {}", difference);
}

/// Throws unless the state's options equal `options`, apart from those named in `may_differ`.
void CheckOptions(const Json& state, const LoaderOptions& options,
                  std::set<std::string> may_differ) {
  // A job that changes its size often changes the batch size too, to keep the global one.
  if (state.at("world_size") != options.world_size && !options.max_tokens) {
    may_differ.insert("batch_size");
  }
  const Json own = OptionsJson(options);
  std::vector<std::string> differences;
  for (const auto& [name, value] : own.items()) {
    const Json& saved = state.at("options").at(name);
    if (saved == value || may_differ.contains(name)) continue;
    differences.push_back(fmt::format("{} was {} and is now {}", name, Show(saved), Show(value)));
  }
  if (!differences.empty()) {
    WrongCall("the state is from other options: {}", ListNames(differences));
  }
}

/// Whether the state is from a release that took each row of its `length` column for one token.
bool MisreadLengths(const Json& state, const LoaderData& data, const LoaderOptions& options) {
  const Json& saved = state.at("options");
  if (!options.max_tokens || saved.at("max_tokens").is_null() || state.contains(kUnitBudget)) {
    return false;
  }
  const auto field = data.source->schema()->GetFieldByName(saved.at("length").get<std::string>());
  return field && HadUnitLengths(field->type());
}

uint64_t WindowIn(const Json& value, int64_t least) {
  return value == "all" ? LoaderOptions::kWholeData : NumberIn(value, "window", least, INT64_MAX);
}

Bookmark ReadBookmark(const Json& state, int64_t records, const LoaderOptions& options) {
  Bookmark at{NumberIn(state.at("epoch"), "epoch", 0, INT32_MAX),
              NumberIn(state.at("position"), "position", 0, std::max<int64_t>(records - 1, 0))};
  if (state.contains("pool")) {
    if (!options.max_tokens) Malformed("it has a pool but no token budget");
    at.pool_end = NumberIn(state.at("pool").at("end"), "pool", at.position + 1, records);
    for (const Json& visit : state.at("pool").at("visits")) {
      at.visits.push_back({NumberIn(visit.at(0), "pool", 1, kMostRanks),
                           NumberIn(visit.at(1), "pool", 0, records)});
    }
    if (at.visits.empty()) Malformed("its pool is impossible");
    if (state.at("pool").contains("lengths")) {
      at.pool_lengths = NumberIn(state.at("pool").at("lengths"), "pool", 0, UINT32_MAX);
    }
  }
  for (const Json& cut : state.at("cuts")) {
    // The first cut is at 0, and a mixture that carries over can have a second one there.
    const int64_t least = at.cuts.size() < 2 ? 0 : at.cuts.back().position + 1;
    const int64_t most = at.cuts.empty() ? 0 : std::max(at.position, at.pool_end);
    at.cuts.push_back(
        {NumberIn(cut.at(0), "cut", least, most), NumberIn(cut.at(1), "lanes", 1, kMostRanks)});
  }
  if (options.max_tokens && !state.value(kUnitBudget, Json()).is_null()) {
    at.unit_length_budget = NumberIn(state.at(kUnitBudget), kUnitBudget, 1, INT32_MAX);
  }
  if (at.cuts.empty() && (at.position > 0 || at.pool_end > 0)) Malformed("it has no lanes");
  if (!at.cuts.empty()) at.window = WindowIn(state.at("window"), 1);
  return at;
}

/// Places and passes stay so far below 2^63 that no sum of a few overflows.
constexpr int64_t kMostPlaces = int64_t{1} << 60;

uint64_t HexIn(const Json& value) {
  const auto text = value.get<std::string>();
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, 16);
  if (Hex(number) != text) Malformed("a source's hash is impossible");
  return number;
}

Json WindowingJson(const Windowing& windowing) {
  return {WindowJson(windowing.window), windowing.most_chains};
}

Windowing WindowingIn(const Json& value) {
  return {WindowIn(value.at(0), 1), NumberIn(value.at(1), "window", 1, INT32_MAX)};
}

Json BacklogJson(const Backlog& backlog) {
  Json spans = Json::array();
  for (const LaneSpan& span : backlog.spans) {
    spans.push_back(
        {span.first_row, span.end_row, span.begin, span.end, WindowingJson(span.windowing)});
  }
  return {
      {"stream", backlog.stream}, {"next_pass", backlog.next_pass}, {"spans", std::move(spans)}};
}

Backlog BacklogIn(const Json& value, int64_t records) {
  const int64_t most_passes = kMostPlaces / std::max<int64_t>(records, 1);
  Backlog backlog{NumberIn(value.at("stream"), "backlog", 0, INT32_MAX),
                  NumberIn(value.at("next_pass"), "backlog", 0, most_passes)};
  int64_t room = kMostPlaces;
  for (const Json& fields : value.at("spans")) {
    LaneSpan& span = backlog.spans.emplace_back();
    span.first_row = NumberIn(fields.at(0), "backlog", 0, records);
    span.end_row = NumberIn(fields.at(1), "backlog", span.first_row + 1, records);
    span.begin = NumberIn(fields.at(2), "backlog", 0, kMostPlaces);
    span.end = NumberIn(fields.at(3), "backlog", span.begin + 1,
                        std::min(backlog.next_pass * span.lane_size(), span.begin + room));
    span.windowing = WindowingIn(fields.at(4));
    room -= span.size();
  }
  return backlog;
}

/// What a remix needs in order to follow this mixture without its data.
Json SourcesJson(const LoaderData& data, const LoaderOptions& options, const Bookmark& at) {
  const Population& population = data.population;
  // Between two epochs no window may have been chosen. No pass is under way then, so any will do.
  const uint64_t window = at.cuts.empty() ? kWholeData : at.window;
  const std::vector<Windowing> windowings = WindowingOfTables(
      population, {.shuffle = options.shuffle, .window = window, .version = options.order});
  Json sources = Json::array();
  for (size_t i = 0; i < data.parts.size(); ++i) {
    Json source{{"fingerprint", Hex(data.part_hashes[i].fingerprint)},
                {kChunkSizes, Hex(data.part_hashes[i].chunk_sizes)},
                {"records", population.tables[i]->num_rows()},
                {"weight", population.weights.empty() ? 1 : population.weights[i]},
                {"window", WindowingJson(windowings[i])}};
    if (!population.backlogs.empty()) source["backlog"] = BacklogJson(population.backlogs[i]);
    sources.push_back(std::move(source));
  }
  return sources;
}

/// Does not fill in SavedMixture::at, since only the caller knows the options that it has to fit.
SavedMixture MixtureIn(const Json& state) {
  SavedMixture mixture{.total = NumberIn(state.at("records"), "records", 0, kMostPlaces)};
  const bool remixed = state.contains(kRemixEpoch);
  if (remixed) {
    const int64_t epoch = NumberIn(state.at("epoch"), "epoch", 0, INT32_MAX);
    mixture.first_epoch = NumberIn(state.at(kRemixEpoch), kRemixEpoch, 0, epoch);
  }
  int64_t weights = 0;
  for (const Json& source : state.at("sources")) {
    SavedPart& part = mixture.parts.emplace_back();
    part.hashes = {HexIn(source.at("fingerprint")), HexIn(source.at(kChunkSizes))};
    part.records = NumberIn(source.at("records"), "records", 0, kMostPlaces);
    const bool may_be_drawn = part.records > 0 || mixture.total == 0;
    part.weight =
        NumberIn(source.at("weight"), "weight", 0, may_be_drawn ? kMostPlaces - weights : 0);
    weights += static_cast<int64_t>(part.weight);
    part.windowing = WindowingIn(source.at("window"));
    if (remixed) part.backlog = BacklogIn(source.at("backlog"), part.records);
  }
  if (mixture.parts.empty() || (weights == 0 && mixture.total > 0)) Malformed("it has no sources");
  return mixture;
}

SavedMixture ReadForRemix(const Json& state, const LoaderOptions& options) {
  if (VersionOf(state) == 1 || options.order == 1) {
    WrongCall(
        "a remix needs order version 2, in both the state and the loader; a run that began in "
        "version 1 can only be resumed as it was");
  }
  CheckOptions(state, options, {"batch_size", "last", "lanes", "window", "max_tokens", "length"});
  if (state.contains("pool")) {
    WrongCall(
        "this state is from inside a pool of token batches, whose records come out of order; "
        "remix a state from the end of an epoch, or use pack() instead of max_tokens");
  }
  SavedMixture mixture = MixtureIn(state);
  mixture.at = ReadBookmark(state, mixture.total, {});
  if (mixture.total > kMostPlaces / (mixture.at.epoch + 1)) Malformed("its epoch is impossible");
  return mixture;
}

SavedState ReadForResume(const Json& state, const LoaderData& data, const LoaderOptions& options) {
  assert(VersionOf(state) == options.order);
  CheckData(state, data);
  // If lengths were misread, the user may have had to change `max_tokens` and `length` since.
  const bool misread = MisreadLengths(state, data, options);
  CheckOptions(state, options,
               misread ? std::set<std::string>{"max_tokens", "length"} : std::set<std::string>());
  SavedState saved{ReadBookmark(state, data.population.total, options)};
  if (state.contains(kChunkSizes)) saved.chunk_sizes = state.at(kChunkSizes).get<std::string>();
  if (state.contains(kRemixEpoch)) saved.remixed = MixtureIn(state);
  if (!misread) return saved;

  const Json& old = state.at("options");
  const bool begun = saved.at.position > 0 || saved.at.pool_end > 0;
  if (begun) saved.at.unit_length_budget = NumberIn(old.at("max_tokens"), "budget", 1, INT32_MAX);
  Warn(fmt::format(
      "this state is from a release that counted each row of '{}' as one token. {}Batches follow "
      "the true lengths from epoch {} on",
      Show(old.at("length")),
      begun ? "Its epoch goes on that way, over max_tokens, so that no record is lost. " : "",
      saved.at.epoch + (begun ? 1 : 0)));
  return saved;
}

}  // namespace

bool SavedState::HasChunksOf(const LoaderData& data) const {
  return chunk_sizes == Hex(data.chunk_sizes);
}

std::string WriteState(const LoaderData& data, const LoaderOptions& options, const Bookmark& at) {
  Json state{{"version", options.order},
             {"epoch", at.epoch},
             {"position", at.position},
             {"world_size", options.world_size},
             {"window", WindowJson(at.window)},
             {"cuts", Json::array()},
             {"options", OptionsJson(options)},
             {"records", data.population.total},
             {"fingerprint", Hex(data.fingerprint)},
             {kChunkSizes, Hex(data.chunk_sizes)}};
  if (options.max_tokens) state[kUnitBudget] = OrNull(at.unit_length_budget);
  for (const Cut& cut : at.cuts) state["cuts"].push_back({cut.position, cut.lanes});
  if (!at.visits.empty()) state["pool"]["end"] = at.pool_end;
  if (at.pool_lengths) state["pool"]["lengths"] = *at.pool_lengths;
  for (const PoolVisit& visit : at.visits)
    state["pool"]["visits"].push_back({visit.world_size, visit.steps});
  if (!data.population.backlogs.empty()) state[kRemixEpoch] = data.population.first_epoch;
  if (options.order > 1) state["sources"] = SourcesJson(data, options, at);
  return state.dump(-1, ' ', false, Json::error_handler_t::replace);
}

int VersionOfState(const std::string& text) { return ParseAnd(text, VersionOf); }

SavedMixture ReadMixture(const std::string& text, const LoaderOptions& options) {
  return ParseAnd(text, [&](const Json& state) { return ReadForRemix(state, options); });
}

SavedState ReadState(const std::string& text, const LoaderData& data,
                     const LoaderOptions& options) {
  return ParseAnd(text, [&](const Json& state) { return ReadForResume(state, data, options); });
}

}  // namespace recordmill

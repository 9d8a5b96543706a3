#include "loader/state.h"

#include <nlohmann/json.hpp>

#include <cassert>
#include <set>

#include "base/fail.h"
#include "loader/lengths.h"
#include "loader/settings.h"
#include "source/gather.h"

namespace recordmill {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kChunkSizes = "chunk_sizes";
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

int64_t NumberIn(const Json& value, std::string_view name, int64_t least, int64_t most) {
  if (!value.is_number_integer() || value.get<int64_t>() < least || value.get<int64_t>() > most) {
    Malformed(fmt::format("its {} is impossible", name));
  }
  return value.get<int64_t>();
}

std::string Show(const Json& value) {
  if (value.is_structured()) return "?";
  return value.is_null() ? "unset" : value.is_string() ? value.get<std::string>() : value.dump();
}

int VersionOf(const Json& state) {
  for (int version = 1; version <= kNewestOrder; ++version) {
    if (state.at("version") == version) return version;
  }
  Fail(Kind::kUnsupported, {}, "the state has version {}, and this release reads up to {}",
       Show(state.at("version")), kNewestOrder);
}

/// Throws Json::exception.
Json Parse(const std::string& text) {
  return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > 8) Malformed("it is nested too deeply");
    return true;
  });
}

void CheckData(const Json& state, const LoaderData& data) {
  std::string difference;
  if (state.at("records") != data.population.total) {
    difference = fmt::format("that had {} records an epoch, and this has {}",
                             Show(state.at("records")), data.population.total);
  } else if (state.at("fingerprint") != Hex(data.fingerprint)) {
    difference = fmt::format(
        "as many records, but its fingerprint is {} and not {}, so the files, their order, or a "
        "view or weight differ",
        Show(state.at("fingerprint")), Hex(data.fingerprint));
  } else {
    return;
  }
  if (!SkippedIn(*data.source).empty()) {
    difference += "; damage that was found at open, and may be newer than the state, is left out";
  }
  WrongCall("the state is from other data: {}", difference);
}

/// `free` lists the options that may differ in any case.
void CheckOptions(const Json& state, const LoaderOptions& options, std::set<std::string> free) {
  // A job that changes its size often changes the batch size too, to keep the global one.
  if (state.at("world_size") != options.world_size && !options.max_tokens) {
    free.insert("batch_size");
  }
  const Json own = OptionsJson(options);
  std::vector<std::string> differences;
  for (const auto& [name, value] : own.items()) {
    const Json& saved = state.at("options").at(name);
    if (saved == value || free.contains(name)) continue;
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
    // A mixture can have a second cut at 0.
    const int64_t least = at.cuts.size() < 2 ? 0 : at.cuts.back().position + 1;
    const int64_t most = at.cuts.empty() ? 0 : std::max(at.position, at.pool_end);
    at.cuts.push_back(
        {NumberIn(cut.at(0), "cut", least, most), NumberIn(cut.at(1), "lanes", 1, kMostRanks)});
  }
  if (options.max_tokens && !state.value(kUnitBudget, Json()).is_null()) {
    at.unit_length_budget = NumberIn(state.at(kUnitBudget), kUnitBudget, 1, INT32_MAX);
  }
  if (at.cuts.empty() && (at.position > 0 || at.pool_end > 0)) Malformed("it has no lanes");
  if (!at.cuts.empty()) {
    at.window = state.at("window") == "all" ? LoaderOptions::kWholeData
                                            : NumberIn(state.at("window"), "window", 1, INT64_MAX);
  }
  return at;
}

SavedState Read(const Json& state, const LoaderData& data, const LoaderOptions& options) {
  assert(VersionOf(state) == options.order);
  CheckData(state, data);
  // Such a program may have had to change these two, since its column now means something else.
  const bool misread = MisreadLengths(state, data, options);
  CheckOptions(state, options,
               misread ? std::set<std::string>{"max_tokens", "length"} : std::set<std::string>());
  SavedState saved{ReadBookmark(state, data.population.total, options)};
  if (state.contains(kChunkSizes)) saved.chunk_sizes = state.at(kChunkSizes).get<std::string>();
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
  return state.dump(-1, ' ', false, Json::error_handler_t::replace);
}

int VersionOfState(const std::string& text) {
  try {
    return VersionOf(Parse(text));
  } catch (const Json::exception& error) {
    Malformed(error.what());
  }
}

SavedState ReadState(const std::string& text, const LoaderData& data,
                     const LoaderOptions& options) {
  try {
    return Read(Parse(text), data, options);
  } catch (const Json::exception& error) {
    Malformed(error.what());
  }
}

}  // namespace recordmill

#include "loader/state.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"

namespace recordmill {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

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

void CheckBelongs(const Json& state, const DataIdentity& data, const LoaderOptions& options) {
  if (state.at("version") != kVersion) {
    Fail(Kind::kUnsupported, {}, "the state has version {}, and this release reads up to {}",
         Show(state.at("version")), kVersion);
  }
  if (state.at("records") != data.records) {
    WrongCall("{}: that had {} records an epoch, and this has {}", kOtherData,
              Show(state.at("records")), data.records);
  }
  if (state.at("fingerprint") != Hex(data.fingerprint)) {
    WrongCall(
        "{}: as many records, but its fingerprint is {} and not {}, so "
        "the files, their order, or a view or weight differ",
        kOtherData, Show(state.at("fingerprint")), Hex(data.fingerprint));
  }
  // A job that changes its size often changes the batch size too, to keep the global one.
  const bool resized = state.at("world_size") != options.world_size && !options.max_tokens;
  const Json own = OptionsJson(options);
  std::vector<std::string> differences;
  for (const auto& [name, value] : own.items()) {
    const Json& saved = state.at("options").at(name);
    if (saved == value || (name == "batch_size" && resized)) continue;
    differences.push_back(fmt::format("{} was {} and is now {}", name, Show(saved), Show(value)));
  }
  if (!differences.empty())
    WrongCall("the state is from other options: {}", ListNames(differences));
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
  if (at.cuts.empty() && (at.position > 0 || at.pool_end > 0)) Malformed("it has no lanes");
  if (!at.cuts.empty()) {
    at.window = state.at("window") == "all" ? LoaderOptions::kWholeData
                                            : NumberIn(state.at("window"), "window", 1, INT64_MAX);
  }
  return at;
}

}  // namespace

std::string WriteState(const DataIdentity& data, const LoaderOptions& options, const Bookmark& at) {
  Json state{{"version", kVersion},
             {"epoch", at.epoch},
             {"position", at.position},
             {"world_size", options.world_size},
             {"window", WindowJson(at.window)},
             {"cuts", Json::array()},
             {"options", OptionsJson(options)},
             {"records", data.records},
             {"fingerprint", Hex(data.fingerprint)}};
  for (const Cut& cut : at.cuts) state["cuts"].push_back({cut.position, cut.lanes});
  if (!at.visits.empty()) state["pool"]["end"] = at.pool_end;
  if (at.pool_lengths) state["pool"]["lengths"] = *at.pool_lengths;
  for (const PoolVisit& visit : at.visits)
    state["pool"]["visits"].push_back({visit.world_size, visit.steps});
  return state.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Bookmark ReadState(const std::string& text, const DataIdentity& data,
                   const LoaderOptions& options) {
  try {
    const Json state = Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > 8) Malformed("it is nested too deeply");
      return true;
    });
    CheckBelongs(state, data, options);
    return ReadBookmark(state, data.records, options);
  } catch (const Json::exception& error) {
    Malformed(error.what());
  }
}

}  // namespace recordmill

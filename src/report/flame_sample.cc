#include "report/flame_sample.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "columns/json.h"
#include "report/json.h"
#include "report/series.h"

namespace recordmill::report {
namespace {

std::string DetailOf(const Scope& scope) {
  std::string detail(scope.data);
  if (scope.file.empty()) return detail;
  if (!detail.empty()) detail += '\n';
  detail += scope.file;
  return scope.line == 0 ? detail : fmt::format("{}:{}", detail, scope.line);
}

}  // namespace

bool FlameSample::MakeRoom(int64_t row, double time) {
  if (frames_.empty() || frames_.back().row / stride_ != row / stride_) return true;
  if (time <= frames_.back().time) return false;
  scopes_ -= frames_.back().scopes.size();
  frames_.pop_back();
  return true;
}

void FlameSample::Keep(Frame frame) {
  scopes_ += frame.scopes.size();
  frames_.push_back(std::move(frame));
}

void FlameSample::Add(std::span<const Scope> scopes, double time, double x) {
  if (!MakeRoom(scopes[0].frame, time)) return;
  const auto origin = static_cast<uint64_t>(std::ranges::min(scopes, {}, &Scope::start).start);
  Frame frame{scopes[0].frame, time, x, {}};
  for (const Scope& scope : scopes) {
    threads_.resize(std::max<size_t>(threads_.size(), scope.thread_id + 1));
    threads_[scope.thread_id] = scope.thread;
    frame.scopes.push_back({std::string(scope.name), DetailOf(scope), scope.thread_id, scope.depth,
                            static_cast<uint64_t>(scope.start) - origin, scope.duration});
  }
  Keep(std::move(frame));

  while (frames_.size() > 1 &&
         (scopes_ > most_scopes_ || frames_.size() > Series::kMostStretches)) {
    stride_ *= 2;
    scopes_ = 0;
    for (Frame& kept : std::exchange(frames_, {})) {
      if (MakeRoom(kept.row, kept.time)) Keep(std::move(kept));
    }
  }
}

std::string FlameSample::ToJson() const {
  std::vector<std::string_view> texts;
  std::map<std::string_view, size_t> numbers;
  const auto number_of = [&](std::string_view text) {
    const auto [found, fresh] = numbers.try_emplace(text, texts.size());
    if (fresh) texts.push_back(text);
    return found->second;
  };
  const auto write_scope = [&](const KeptScope& scope) {
    return fmt::format("[{},{},{},{},{},{}]", number_of(scope.name), scope.thread, scope.depth,
                       scope.start, scope.duration, number_of(scope.detail));
  };
  JsonObject out;
  out.Add("frames", JsonList(frames_, [&](const Frame& frame) {
            return JsonObject()
                .Add("x", JsonNumber(frame.x))
                .Add("time", RoughNumber(frame.time))
                .Add("scopes", JsonList(frame.scopes, write_scope))
                .Finish();
          }));
  out.Add("texts", JsonList(texts, JsonText));
  return out.Add("threads", JsonList(threads_, JsonText)).Finish();
}

}  // namespace recordmill::report

// Flame frames as JSON in the Trace Event Format.

#include <fmt/format.h>

#include <map>

#include "base/fail.h"
#include "codecs/compression.h"
#include "columns/json.h"
#include "io/output.h"
#include "recordmill/flame.h"

namespace recordmill {
namespace {

/// Exact, where a double would round.
std::string Microseconds(uint64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

void AppendScope(std::string& out, const Scope& scope, int64_t origin) {
  const auto to = std::back_inserter(out);
  fmt::format_to(to, R"(,{}{{"ph":"X","name":{},"pid":1,"tid":{},"ts":{},"dur":{},)", '\n',
                 JsonText(scope.name), scope.thread_id + 1,
                 Microseconds(static_cast<uint64_t>(scope.start) - static_cast<uint64_t>(origin)),
                 Microseconds(scope.duration));
  fmt::format_to(to, R"("args":{{"frame":{})", scope.frame);
  if (!scope.data.empty()) fmt::format_to(to, R"(,"data":{})", JsonText(scope.data));
  if (!scope.file.empty()) fmt::format_to(to, R"(,"file":{})", JsonText(scope.file));
  if (scope.line != 0) fmt::format_to(to, R"(,"line":{})", scope.line);
  out += "}}";
}

}  // namespace

int64_t Flames::WriteTrace(const std::string& path, const StorageOptions& storage) const {
  // A scope belongs to the frame in which it ends, so the earliest start can be in any frame.
  int64_t origin = INT64_MAX;
  int64_t count = 0;
  std::map<int32_t, std::string> threads;
  Visit([&](std::span<const Scope> scopes) {
    count += std::ssize(scopes);
    for (const Scope& scope : scopes) {
      origin = std::min(origin, scope.start);
      threads.try_emplace(scope.thread_id, scope.thread);
    }
  });
  if (count == 0) {
    Fail(Kind::kNotFound, {}, "no frame has flame data; record the run with VOR_RECORD_FLAME=1");
  }

  const auto out = CreateOutput(path, storage, CompressionOfName(path));
  std::string text = R"({"displayTimeUnit":"ms","traceEvents":[)";
  for (const auto& [id, name] : threads) {
    text +=
        fmt::format(R"({}{{"ph":"M","name":"thread_name","pid":1,"tid":{},"args":{{"name":{}}}}})",
                    id == threads.begin()->first ? "\n" : ",\n", id + 1,
                    JsonText(name.empty() ? fmt::format("thread {}", id) : name));
  }
  Visit([&](std::span<const Scope> scopes) {
    for (const Scope& scope : scopes) AppendScope(text, scope, origin);
    out->Write(AsBytes(text));
    text.clear();
  });
  out->Write(AsBytes("\n]}\n"));
  out->Commit(path);
  return count;
}

}  // namespace recordmill

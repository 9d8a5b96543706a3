#include "io/braces.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/fail.h"
#include "base/parse_number.h"

namespace recordmill {
namespace {

constexpr size_t kNone = std::string_view::npos;

/// Besides their number, the paths' total size is limited: to this many bytes per allowed path.
constexpr uint64_t kBytesPerPath = 1024;

/// Numbers or letters from `first` on.
struct Range {
  int64_t first = 0;
  int64_t step = 1;
  uint64_t count = 0;
  size_t width = 0;
  bool letters = false;

  std::string At(uint64_t position) const {
    const int64_t value = first + step * static_cast<int64_t>(position);
    return letters ? std::string(1, static_cast<char>(value)) : fmt::format("{:0{}}", value, width);
  }
};

/// A pair of braces that expands.
struct Group {
  size_t begin = 0;  ///< At the opening brace.
  size_t end = 0;    ///< After the closing one.
  std::optional<Range> range{};
  std::vector<std::string_view> alternatives{};  ///< Unless it is a range.
};

/// At most 18 digits, so that no difference or product of them overflows.
std::optional<int64_t> ParseDigits(std::string_view text) {
  return text.size() <= 18 && !text.starts_with('-') ? ParseNumber<int64_t>(text) : std::nullopt;
}

bool AreLettersOfOneCase(std::string_view a, std::string_view b) {
  const auto both_within = [&](char low, char high) {
    return a[0] >= low && a[0] <= high && b[0] >= low && b[0] <= high;
  };
  return a.size() == 1 && b.size() == 1 && (both_within('a', 'z') || both_within('A', 'Z'));
}

std::optional<Range> ParseRange(std::string_view inside) {
  constexpr size_t kLongestRange = 64;
  const size_t dots = inside.size() <= kLongestRange ? inside.find("..") : kNone;
  if (dots == kNone) return std::nullopt;
  const size_t more_dots = inside.find("..", dots + 2);
  const std::string_view from = inside.substr(0, dots);
  const std::string_view to = inside.substr(0, more_dots).substr(dots + 2);
  const bool letters = AreLettersOfOneCase(from, to);
  const std::optional<int64_t> first = letters ? from[0] : ParseDigits(from);
  const std::optional<int64_t> last = letters ? to[0] : ParseDigits(to);
  const std::optional<int64_t> step =
      more_dots == kNone ? 1 : ParseDigits(inside.substr(more_dots + 2));
  if (!first || !last || step.value_or(0) == 0) return std::nullopt;

  const auto padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
  return Range{.first = *first,
               .step = *first <= *last ? *step : -*step,
               .count = static_cast<uint64_t>(std::abs(*last - *first) / *step + 1),
               .width = padded(from) || padded(to) ? std::max(from.size(), to.size()) : 1,
               .letters = letters};
}

/// Returns the outermost groups of `text`, in order.
std::vector<Group> FindGroups(std::string_view text) {
  std::vector<Group> groups;
  // For each open brace: its position, and then those of the commas directly within it.
  std::vector<std::vector<size_t>> open;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '{') open.push_back({at});
    if (text[at] == ',' && !open.empty()) open.back().push_back(at);
    if (text[at] != '}' || open.empty()) continue;

    std::vector<size_t> marks = std::move(open.back());
    open.pop_back();
    marks.push_back(at);
    Group group{.begin = marks.front(), .end = at + 1};
    for (size_t i = 0; i + 1 < marks.size(); ++i) {
      group.alternatives.push_back(text.substr(marks[i] + 1, marks[i + 1] - marks[i] - 1));
    }
    if (group.alternatives.size() == 1) {
      group.range = ParseRange(group.alternatives[0]);
      if (!group.range) continue;
    }
    while (!groups.empty() && groups.back().begin > group.begin) groups.pop_back();
    groups.push_back(std::move(group));
  }
  return groups;
}

/// The size of an expansion. These are doubles so that they cannot overflow.
struct Size {
  double paths = 0;
  double bytes = 0;
};

Size SizeOf(std::string_view text, uint64_t depth) {
  kMaxNesting.Check("a depth of braces", depth);
  Size all{.paths = 1};
  size_t done = 0;
  for (const Group& group : FindGroups(text)) {
    Size own;
    if (group.range) {
      own.paths = static_cast<double>(group.range->count);
      own.bytes = own.paths * static_cast<double>(group.end - group.begin);
    }
    for (size_t i = 0; !group.range && i < group.alternatives.size(); ++i) {
      const Size alternative = SizeOf(group.alternatives[i], depth + 1);
      own.paths += alternative.paths;
      own.bytes += alternative.bytes;
    }
    all.bytes += all.paths * static_cast<double>(group.begin - done);
    all = {all.paths * own.paths, all.bytes * own.paths + own.bytes * all.paths};
    done = group.end;
  }
  all.bytes += all.paths * static_cast<double>(text.size() - done);
  return all;
}

std::vector<std::string> Expand(std::string_view text) {
  std::vector<std::string> paths{""};
  size_t done = 0;
  for (const Group& group : FindGroups(text)) {
    std::vector<std::string> choices;
    for (uint64_t i = 0; group.range && i < group.range->count; ++i) {
      choices.push_back(group.range->At(i));
    }
    for (size_t i = 0; !group.range && i < group.alternatives.size(); ++i) {
      std::ranges::move(Expand(group.alternatives[i]), std::back_inserter(choices));
    }
    std::vector<std::string> longer;
    for (std::string& path : paths) {
      path += text.substr(done, group.begin - done);
      for (const std::string& choice : choices) longer.push_back(path + choice);
    }
    paths = std::move(longer);
    done = group.end;
  }
  for (std::string& path : paths) path += text.substr(done);
  return paths;
}

}  // namespace

bool HasBraces(std::string_view text) { return !FindGroups(text).empty(); }

std::vector<std::string> ExpandBraces(std::string_view pattern) {
  const Size size = SizeOf(pattern, 0);
  constexpr double kHuge = 1e19;  // Still a uint64_t.
  kMaxBracePaths.Check("a number of paths", static_cast<uint64_t>(std::min(kHuge, size.paths)));
  kMaxBracePaths.Check("a total of the paths' sizes, in KiB,",
                       static_cast<uint64_t>(std::min(kHuge, size.bytes / kBytesPerPath)));
  return Expand(pattern);
}

}  // namespace recordmill

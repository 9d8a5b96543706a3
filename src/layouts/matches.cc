#include "layouts/matches.h"

#include <algorithm>
#include <set>

#include "base/muted_warnings.h"
#include "formats/registry.h"
#include "layouts/conventions.h"
#include "layouts/listing.h"

namespace recordmill {
namespace {

/// Whether `format`, or with null any format, reads the folder by a convention that has no schema.
bool Claims(const Format* format, const FileSystem& system, const std::string& folder,
            const OpenOptions& options) try {
  const MutedWarnings muted;
  const auto layout = ReadByConvention(ListFolder(system, folder), options, {format, true});
  return layout && !layout->is_fixed();
} catch (const Error&) {
  return false;
}

}  // namespace

PatternMatches SortMatches(const FileSystem& system, std::vector<FileInfo> found,
                           const OpenOptions& options) {
  PatternMatches matches;
  std::set<std::string> entered;
  std::vector<std::string> folders;
  for (FileInfo& entry : found) {
    entered.insert(FolderOf(entry.path));
    if (entry.type == FileInfo::Type::kFolder) {
      folders.push_back(entry.path);
    } else if (!IsSideFile(entry.path)) {
      matches.files.push_back(std::move(entry));
    } else {
      matches.side_files.push_back(std::move(entry));
    }
  }
  const auto may_be_data = [](const FileInfo& file) { return MayBeData(file.path); };
  if (!matches.files.empty() || std::ranges::any_of(matches.side_files, may_be_data)) {
    std::erase_if(folders, [&](const std::string& folder) { return entered.contains(folder); });
  }
  if (matches.files.empty()) {
    matches.folders = std::move(folders);
    return matches;
  }
  if (folders.empty()) return matches;

  const Format* const found_format = FormatAmong(system, matches.files);
  const Format* const format = options.format.empty() ? found_format : &FormatNamed(options.format);
  for (std::string& folder : folders) {
    auto& list = Claims(format, system, folder, options) ? matches.folders : matches.left_out;
    list.push_back(std::move(folder));
  }
  if (found_format == nullptr && !matches.folders.empty()) {
    for (const FileInfo& file : std::exchange(matches.files, {}))
      matches.left_out.push_back(file.path);
  }
  return matches;
}

}  // namespace recordmill

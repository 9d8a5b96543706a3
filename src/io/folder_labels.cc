#include "io/folder_labels.h"

#include <algorithm>
#include <filesystem>

#include "io/braces.h"
#include "io/local.h"
#include "io/paths.h"

namespace recordmill {
namespace {

bool IsPattern(const std::string& path) { return IsGlob(path) || HasBraces(path); }

/// Links are not resolved: a run goes by the name under which it was found.
std::vector<std::string> Parts(const std::string& path, const StorageOptions& storage) {
  const std::filesystem::path whole = IsUrl(path) ? path : SystemPath(path, storage);
  std::vector<std::string> parts;
  for (const auto& part : whole.lexically_normal()) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

}  // namespace

FolderLabels::FolderLabels(const std::vector<std::string>& sources,
                           const std::set<std::string>& files, const StorageOptions& storage)
    : storage_(Anchored(storage)) {
  for (const std::string& source : sources) {
    std::string folder = source;
    const auto is_folder = [&] {
      if (files.contains(folder)) return false;
      if (IsUrl(folder)) return !IsPattern(folder) && !ShardName::ParseSet(folder);
      std::error_code ignored;
      return std::filesystem::is_directory(SystemPath(folder, storage_), ignored);
    };
    if (!is_folder()) folder = FolderOf(folder);
    while (IsPattern(folder) && !is_folder() && FolderOf(folder) != folder)
      folder = FolderOf(folder);

    const std::vector<std::string> parts = Parts(folder, storage_);
    if (&source == sources.data()) root_ = parts;
    root_.erase(std::ranges::mismatch(root_, parts).in1, root_.end());
  }
}

std::string FolderLabels::Of(const std::string& file) const {
  const std::vector<std::string> parts = Parts(FolderOf(file), storage_);
  std::string label;
  for (size_t i = root_.size(); i < parts.size(); ++i) label = JoinPath(label, parts[i]);
  return label.empty() ? "." : label;
}

}  // namespace recordmill

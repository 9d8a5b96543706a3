#pragma once

#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill {

struct Split {
  std::string name{};
  std::vector<FileInfo> files{};
  std::string missing{};  ///< Says which of its shards are not there; empty if all are.
};

std::vector<std::string> NamesOf(const std::vector<Split>& splits);

/// Returns the splits that the paths of `files` below `base` name, by the rules of the Hugging Face
/// Hub: `SPLIT-00000-of-00004.EXT`, or else a word such as "train" or "val" in the names of
/// folders, or else in those of files. Files that match no split are left out.
std::vector<Split> SplitsByName(const std::vector<FileInfo>& files, const std::string& base);

/// Whether it is "train", "val", "test" or another of those words.
bool IsSplitKeyword(std::string_view name);
/// The split that such a word stands for, as "val" does for "validation"; otherwise `name` itself.
std::string_view UsualSplitName(std::string_view name);

/// Returns the positions in `names` of what `wanted` asks for: a name, several with "+" between
/// them, or "all". Empty means the only split. Throws, listing the names; `source` is for that
/// message.
std::vector<size_t> ChooseSplits(const std::vector<std::string>& names, const std::string& wanted,
                                 const std::string& source);

}  // namespace recordmill

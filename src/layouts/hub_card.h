#pragma once

// The `configs` in the YAML head of a Hugging Face repository's README.md.

#include <optional>
#include <string>
#include <vector>

#include "layouts/splits.h"

namespace recordmill {

class HubCard {
 public:
  /// Nullopt unless `entries` has a README.md that lists configurations. Throws if they are there
  /// but cannot be understood. `system` must outlive the card.
  static std::optional<HubCard> Read(const FileSystem& system, const std::string& folder,
                                     const std::vector<FileInfo>& entries);

  /// Returns the splits of the configuration with this name; "" means the default one. If there is
  /// no such configuration, it throws and lists those that there are.
  std::vector<Split> SplitsOf(const std::string& config) const;

 private:
  struct Config {
    std::string name{};
    bool is_default = false;
    std::string data_dir{};
    /// Patterns by split. Empty where the files' names tell.
    std::vector<std::pair<std::string, std::vector<std::string>>> patterns{};
  };
  class Parser;

  const Config& Choose(const std::string& name) const;

  const FileSystem* system_ = nullptr;
  std::string folder_;
  std::string path_;
  std::vector<Config> configs_;
};

}  // namespace recordmill

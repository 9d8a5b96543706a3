#include "layouts/hive.h"

#include <charconv>
#include <sstream>

#include "base/fail.h"
#include "base/text.h"

namespace recordmill {

bool IsPartitionFolder(const std::string& path) {
  const size_t equals = BaseName(path).find('=');
  return equals != std::string::npos && equals > 0;
}

Partition PartitionOf(const std::string& relative_path) {
  Partition partition;
  std::istringstream folders(FolderOf(relative_path));
  for (std::string name; std::getline(folders, name, '/');) {
    if (!IsPartitionFolder(name)) continue;
    const size_t equals = name.find('=');
    const std::string key = PercentDecoded(name.substr(0, equals));
    const std::string value = PercentDecoded(name.substr(equals + 1));
    if (!IsUtf8(key) || !IsUtf8(value)) {
      Fail(Kind::kSchema, {relative_path}, "the name of the partition is not UTF-8");
    }
    std::erase_if(partition, [&](const auto& earlier) { return earlier.first == key; });
    partition.emplace_back(key, value);
    if (value == "__HIVE_DEFAULT_PARTITION__") partition.back().second.reset();
  }
  return partition;
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool escape = text.size() >= 3 && text[0] == '%' &&
                        std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    decoded += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace recordmill

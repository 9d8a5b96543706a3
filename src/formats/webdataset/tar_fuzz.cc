#include "formats/webdataset/tar.h"

#include <fmt/core.h>

#include <numeric>

#include "fuzz/harness.h"

namespace recordmill::fuzz {
namespace {

// A mutated header would only ever fail its checksum. So each block whose checksum field still ends
// as usual, in a NUL and a space, gets the right sum.
const Entry kTar("tar", [](std::string_view input) {
  constexpr size_t kChecksum = 148;
  std::string file(input);
  for (size_t at = 0; at + tar::kBlock <= file.size(); at += tar::kBlock) {
    if (file[at + kChecksum + 6] != '\0' || file[at + kChecksum + 7] != ' ') continue;
    file.replace(at + kChecksum, 7, 7, ' ');
    const Bytes header = AsBytes(file).subspan(at, tar::kBlock);
    const int sum = std::accumulate(header.begin(), header.end(), 0);
    file.replace(at + kChecksum, 7, fmt::format("{:06o}{}", sum, '\0'));
  }
  ReadAsFile(file);
});

// The first line of each part is a member's name, and the rest its data.
const Entry kMembers("tar-members", [](std::string_view input) {
  Buffer file;
  for (const std::string_view part : SplitPayloads(input)) {
    const std::string_view name = part.substr(0, part.find('\n'));
    tar::AppendMember(name, AsBytes(part.substr(std::min(name.size() + 1, part.size()))), file);
  }
  file.Append(Buffer::Zeros(tar::kEndMarkSize).bytes());
  ReadAsFile(AsText(file.bytes()));
});

}  // namespace
}  // namespace recordmill::fuzz

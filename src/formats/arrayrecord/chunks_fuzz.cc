// Random bytes never get past a hash, so these entries put sound hashes around their input.

#include "base/wire.h"
#include "formats/arrayrecord/chunk.h"
#include "formats/arrayrecord/footer.h"
#include "fuzz/harness.h"

namespace recordmill::arrayrecord {
namespace {

/// The input is a record count of one byte, a decoded size of two, and the data of one chunk.
const fuzz::Entry kChunk("arrayrecord-chunk", [](std::string_view input) {
  if (input.size() < 3) return;
  const ChunkHeader header{.type = ChunkType::kRecords,
                           .records = Load<uint8_t>(input.data()),
                           .decoded_size = Load<uint16_t>(input.data() + 1)};
  std::string file = Signature();
  file += StoreChunk(header, AsBytes(input.substr(3)), file.size());
  file += StoreEnding({.offset = file.size(),
                       .entries = {{Signature().size(), header.decoded_size, header.records}}});
  fuzz::ReadAsFile(file);
});

/// The input is the records of the footer of a file that has two chunks, at bytes 64 and 108.
const fuzz::Entry kFooter("arrayrecord-footer", [](std::string_view input) {
  std::string file = Signature();
  const auto add = [&](const std::vector<std::string>& records) {
    ChunkHeader header{.type = ChunkType::kRecords, .records = records.size()};
    for (const std::string& record : records) header.decoded_size += record.size();
    file += StoreChunk(header, AsBytes(EncodeRecords(records)), file.size());
  };
  add({"\xff"});
  add({"b", "c"});
  const std::string sound_ending = StoreEnding({.offset = file.size()});
  const std::vector<std::string_view> parts = fuzz::SplitPayloads(input.substr(0, 32 * kKiB));
  add({parts.begin(), parts.end()});
  if (file.size() + kChunkHeaderSize > kBlockSize) return;
  const std::string zeros(kBlockSize - file.size() - kChunkHeaderSize, '\0');
  file += StoreChunk({ChunkType::kPadding}, AsBytes(zeros), file.size());
  fuzz::ReadAsFile(file + sound_ending.substr(sound_ending.size() - kBlockSize));
});

}  // namespace
}  // namespace recordmill::arrayrecord

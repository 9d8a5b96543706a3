#include "formats/encoding.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "base/fail.h"
#include "base/format_options.h"
#include "base/limits.h"
#include "base/threads.h"

namespace recordmill {

void RecordEncoder::Write(const Encoded& rows, size_t begin, size_t end) {
  // Records of one block lie end to end, and go out together.
  while (begin < end) {
    Bytes run = rows.records[begin++];
    for (; begin < end && rows.records[begin].data() == run.data() + run.size(); ++begin) {
      run = {run.data(), run.size() + rows.records[begin].size()};
    }
    data().Write(run);
  }
}

Encoded EncodeRows(const arrow::RecordBatch& batch,
                   const std::function<void(int64_t, Buffer&)>& encode) {
  constexpr int64_t kBlockBytes = 512 * kKiB;
  const int64_t rows = batch.num_rows();
  const int64_t blocks =
      rows <= 1 ? rows : std::min(arrow::util::TotalBufferSize(batch) / kBlockBytes + 1, rows);
  const uint64_t most = kMaxRecordBytes.value();
  Encoded out;
  out.blocks.resize(blocks);
  out.records.resize(rows);
  ParallelFor(blocks, blocks > 1 ? AvailableCores() : 1, [&](size_t number) {
    Buffer block;  // Not yet beside the others, whose cache line each append would take.
    const int64_t begin = rows * static_cast<int64_t>(number) / blocks;
    const int64_t end = rows * static_cast<int64_t>(number + 1) / blocks;
    std::vector<size_t> starts{0};
    for (int64_t row = begin; row < end; ++row) {
      try {
        encode(row, block);
        const size_t size = block.size() - starts.back();
        if (size > most) kMaxRecordBytes.Refuse("a record", size);
      } catch (const BadData& cause) {
        throw BadRow(row, cause);
      }
      starts.push_back(block.size());
    }
    for (int64_t i = 0; i < end - begin; ++i) {
      out.records[begin + i] = block.bytes().subspan(starts[i], starts[i + 1] - starts[i]);
    }
    out.blocks[number] = std::move(block);
  });
  return out;
}

Encoder::Needs WrappedNeeds(const EncoderSetup& setup) {
  const Compression compression =
      ParseCompression(setup.compression.empty() ? "none" : setup.compression);
  const Codec& codec = CodecOf(compression);
  const uint64_t level = NumberOption(setup.options, "compression_level", codec.default_level);
  const auto highest = static_cast<uint64_t>(codec.highest_level);
  if (level > highest) {
    WrongCall("option 'compression_level' must be 0 to {}, not {}", highest, level);
  }
  return {.compression = compression, .level = static_cast<int>(level)};
}

void CheckWriterOptions(const EncoderSetup& setup, std::vector<std::string> known) {
  known.emplace_back("compression_level");
  for (const auto& [key, value] : setup.options) {
    if (std::ranges::find(known, key) == known.end()) {
      WrongCall("no option '{}' for writing this format; the options are: {}", key,
                ListNames(known));
    }
  }
}

}  // namespace recordmill

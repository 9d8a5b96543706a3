#include "formats/parquet/excerpt.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <parquet/exception.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>

#include "base/status.h"
#include "formats/parquet/footer.h"

namespace recordmill::pq {
namespace {

/// Nullopt if a row group is lost only in part.
std::optional<std::vector<int>> SoundGroups(const Footer& footer, const LostRows& lost) {
  std::vector<int> sound;
  auto loss = lost.begin();
  for (int number = 0; number < std::ssize(footer.groups); ++number) {
    const RowGroup& group = footer.groups[number];
    int64_t left = group.rows;
    for (; loss != lost.end() && loss->first < group.first_row + group.rows; ++loss) {
      left -= loss->second;
    }
    if (left == 0) continue;
    if (left < group.rows) return std::nullopt;
    sound.push_back(number);
  }
  return sound;
}

}  // namespace

bool CopySoundGroups(const std::shared_ptr<const File>& file, const LostRows& lost, Output& out) {
  constexpr std::string_view kMagic = "PAR1";
  Footer footer;
  uint64_t kept = 0;
  const auto ending = Unwrap(arrow::io::BufferOutputStream::Create());
  try {
    footer = ReadFooter(file, {});
    const auto sound = SoundGroups(footer, lost);
    if (!sound || ReadHead(*file, kMagic.size()) != kMagic) return false;
    kept = sound->empty() ? kMagic.size() : footer.extent.begin;
    const auto stored = file->Read(footer.extent.begin, footer.extent.size());
    auto size = static_cast<uint32_t>(stored->size());
    parquet::WriteFileMetaData(*parquet::FileMetaData::Make(stored->data(), &size)->Subset(*sound),
                               ending.get());
  } catch (const BadData&) {
    return false;
  } catch (const parquet::ParquetException&) {
    return false;
  }
  CopyInto(out, *file, kept);
  out.Write(Unwrap(ending->Finish())->span_as<uint8_t>());
  footer.CheckUnchanged();
  return true;
}

}  // namespace recordmill::pq

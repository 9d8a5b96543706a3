#include "formats/parquet/format.h"

#include <arrow/type_fwd.h>

#include "base/fail.h"
#include "base/skip_log.h"
#include "base/threads.h"
#include "formats/parquet/encoder.h"
#include "formats/parquet/excerpt.h"
#include "formats/parquet/pages.h"
#include "formats/parquet/probe.h"
#include "formats/parquet/source.h"

namespace recordmill {
namespace {

constexpr int kConcurrentRemoteFooters = 16;

pq::FooterOptions ReadOptions(const FormatOptions& options) {
  pq::FooterOptions parsed{.trust_statistics = BoolOption(options, "trust_statistics", true)};
  const std::string unit = TextOption(options, "int96_unit", "ns");
  if (unit == "us") {
    parsed.int96_unit = arrow::TimeUnit::MICRO;
  } else if (unit == "ms") {
    parsed.int96_unit = arrow::TimeUnit::MILLI;
  } else if (unit != "ns") {
    WrongCall("option 'int96_unit' must be ns, us or ms, not '{}'", unit);
  }
  return parsed;
}

class Parquet final : public TableFormat {
 public:
  Parquet()
      : TableFormat({.name = "parquet",
                     .extensions = {".parquet", ".parq", ".pq"},
                     .options = {"int96_unit", "trust_statistics"},
                     .checksums = true,
                     .own_schema = true,
                     .writable = true,
                     .hides_underscored = true}) {}

  std::unique_ptr<Encoder> MakeEncoder(const EncoderSetup& setup) const override {
    return MakeParquetEncoder(setup);
  }

  Match Detect(Bytes head, bool whole) const override {
    const std::string_view text = AsText(head);
    if (text.starts_with("PAR1") || text.starts_with("PARE")) {
      // Next comes a page's header or the footer. Both begin with field 1, a 32-bit number.
      return text.size() > 4 && text[4] == 0x15 ? Match::kYes : Match::kDamaged;
    }
    return whole && text.ends_with("PAR1") ? Match::kDamaged : Match::kNo;
  }

  SourcePtr Open(const Layout& layout, const OpenOptions& options,
                 const std::shared_ptr<SkipLog>& skip_log) const override {
    const pq::FooterOptions parsed = ReadOptions(options.options);
    const std::vector<Shard>& shards = layout.shards;
    std::vector<pq::Footer> footers(shards.size());
    std::vector<std::optional<Damage>> losses(shards.size());
    const bool remote = !shards.empty() && shards[0].file->remote();
    ParallelFor(shards.size(), remote ? IoThreads(kConcurrentRemoteFooters) : AvailableCores(),
                [&](size_t at) {
                  const std::shared_ptr<const File>& file = shards[at].file;
                  try {
                    footers[at] = pq::ReadFooter(file, parsed);
                  } catch (const BadData& bad) {
                    if (bad.kind() == Kind::kLimit || bad.kind() == Kind::kUnsupported) {
                      throw Error(bad.kind(), {file->path()}, bad.what());
                    }
                    // Without its footer, nothing in the file can be found.
                    losses[at] =
                        Damage{bad.kind(), {file->path(), 0}, file->size(), {}, bad.what()};
                    footers[at].file = file;
                  }
                });
    for (const std::optional<Damage>& loss : losses) {
      if (loss) skip_log->Report(*loss);
    }
    pq::TellEmptyListsFromNulls(footers);
    if (!options.options.contains("int96_unit")) pq::FitInt96Unit(footers);
    return pq::MakeSource(std::move(footers), options, skip_log);
  }

  // A writer gives checksums to all pages or to none, so the first that can be read tells.
  bool HasChecksums(const Shard& shard) const override {
    pq::Footer footer;
    try {
      footer = pq::ReadFooter(shard.file, {});
    } catch (const BadData&) {
      return true;  // It has no values that could be wrong.
    }
    for (const pq::RowGroup& group : footer.groups) {
      if (group.rows == 0 || group.columns.empty()) continue;
      try {
        pq::Fetcher fetcher(*shard.file);
        pq::PageReader pages(fetcher, footer, footer.leaves[0], group.columns[0]);
        return pages.ReadHeader(group.columns[0].extent).crc.has_value();
      } catch (const BadData&) {
        continue;
      }
    }
    return true;
  }

  bool CopyWithout(const Shard& shard, const LostRows& lost, Output& out) const override {
    return pq::CopySoundGroups(shard.file, lost, out);
  }
};

}  // namespace

const Format& ParquetFormat() { return Immortal<Parquet>(); }

}  // namespace recordmill

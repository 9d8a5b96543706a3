#include "packing/plan.h"

#include "base/checksum.h"
#include "base/threads.h"
#include "base/wire.h"

// What is cached: the counts, the number of runs, five numbers for each run, and the lengths if
// they had to be measured. All are varints.

namespace recordmill::packing {
namespace {

constexpr int64_t kDocumentsAtOnce = 1 << 17;
constexpr uint64_t Counts::* kCounts[] = {&Counts::tokens, &Counts::split_documents,
                                          &Counts::truncated_documents, &Counts::dropped_documents,
                                          &Counts::dropped_tokens};

std::shared_ptr<const FlatLists> FlatListsOf(const Source& source) {
  const auto schema = source.schema();
  return schema->num_fields() == 1 ? source.Flat(schema->field(0)->name()) : nullptr;
}

uint64_t HashOf(const Rules& rules) {
  uint64_t hash = 0;
  for (const uint64_t part :
       {rules.length, static_cast<uint64_t>(rules.method), rules.overlap,
        static_cast<uint64_t>(rules.long_documents), static_cast<uint64_t>(rules.separator)}) {
    hash = HashCombine(hash, part);
  }
  return hash;
}

SideCache::Key KeyOf(const Source& source, const Rules& rules) {
  std::string identity = fmt::format("packing 1 {:x} {:x} {}", source.Fingerprint(), HashOf(rules),
                                     FlatListsOf(source) != nullptr);
  for (const auto& field : source.schema()->fields()) {
    identity += fmt::format(" {}: {}", field->name(), TypeName(field->type()));
  }
  return {fmt::format("packing.{:016x}", HashText(0, identity)), identity};
}

/// Fills in `first_rows` and `fingerprint`, which follow from the runs.
void NumberRows(Plan& plan) {
  plan.fingerprint = HashOf(plan.rules);
  for (const Run& run : plan.runs) {
    plan.first_rows.push_back(plan.rows() + run.rows);
    plan.fingerprint = HashCombine(HashCombine(plan.fingerprint, run.end_document), run.tokens);
  }
}

[[noreturn]] void RefuseLong(const Source& source, int64_t document, const Rules& rules,
                             uint64_t stored) {
  const RowLocation at = source.Locate(document);
  Fail(Kind::kInvalidArgument, {at.file, at.offset, at.record},
       "this document has {} tokens{}, and a row only {}; `long` can split, truncate or drop it",
       rules.SizeOf(stored), rules.separator ? " with its separator" : "", rules.length);
}

/// Fills in the runs and the counts. Returns false if any document was too damaged to measure.
bool CutRuns(const SourcePtr& source, Plan& plan) {
  const Rules& rules = plan.rules;
  const auto documents = DocumentsOf(source, plan);
  const int64_t count = source->num_rows();
  RunCutter cutter(rules);
  bool all_known = true;
  for (int64_t document = 0; document < count;) {
    CheckInterrupt();
    const DocumentRange range =
        documents->Range(document, std::min(count, document + kDocumentsAtOnce));
    for (const uint64_t length : range.lengths) {
      const bool is_long = rules.SizeOf(length) > rules.length;
      if (is_long && rules.long_documents == LongDocuments::kRaise) {
        RefuseLong(*source, document, rules, length);
      }
      all_known = all_known && length != kUnknownLength;
      cutter.Add(length);
      ++document;
    }
  }
  plan.runs = cutter.Finish();
  plan.counts = cutter.counts();
  if (rules.method == PackMethod::kBestFit) {
    ParallelFor(plan.runs.size(), AvailableCores(), [&](size_t i) {
      Run& run = plan.runs[i];
      const DocumentRange range = documents->Range(run.first_document, run.end_document);
      run.rows = LayOut(rules, run, range.lengths).size();
    });
  }
  return all_known;
}

std::string Serialize(const Plan& plan) {
  std::string out;
  for (const auto count : kCounts) AppendVarint(out, plan.counts.*count);
  AppendVarint(out, plan.runs.size());
  for (const Run& run : plan.runs) {
    AppendVarint(out, run.first_document);
    AppendVarint(out, run.offset);
    AppendVarint(out, run.tokens);
    AppendVarint(out, run.end_document - run.first_document);
    AppendVarint(out, run.rows);
  }
  if (plan.lengths) out += plan.lengths->bytes();
  return out;
}

std::optional<Plan> Restore(const SourcePtr& source, const Rules& rules, std::string stored) try {
  Plan plan{rules};
  ByteReader in(AsBytes(stored));
  for (const auto count : kCounts) plan.counts.*count = in.Varint();
  for (uint64_t left = in.Varint(); left > 0; --left) {
    Run& run = plan.runs.emplace_back();
    run.first_document = static_cast<int64_t>(in.Varint());
    run.offset = in.Varint();
    run.tokens = in.Varint();
    run.end_document = run.first_document + static_cast<int64_t>(in.Varint());
    run.rows = static_cast<int64_t>(in.Varint());
  }
  if (FlatListsOf(*source)) return plan;
  stored.erase(0, stored.size() - in.left());
  plan.lengths = std::make_shared<VarintList>(std::move(stored));
  // A fingerprint does not cover `features`, which can give a column's name to another column.
  if (!StartsWithLengths(source, *plan.lengths)) return std::nullopt;
  return plan;
} catch (const BadData&) {
  return std::nullopt;
}

}  // namespace

std::shared_ptr<const Documents> DocumentsOf(const SourcePtr& source, const Plan& plan) {
  if (plan.lengths) return DecodedDocuments(source, plan.lengths);
  const int width = ElementType(source->schema()->field(0)->type())->byte_width();
  return FlatDocuments(FlatListsOf(*source), width, source->remote());
}

Plan PlanFor(const SourcePtr& source, const Rules& rules, const SideCache& cache) {
  const SideCache::Key key = KeyOf(*source, rules);
  std::optional<Plan> plan;
  if (std::optional<std::string> stored = cache.Find(key)) {
    plan = Restore(source, rules, *std::move(stored));
  }
  if (!plan) {
    plan = Plan{rules};
    if (!FlatListsOf(*source))
      plan->lengths = std::make_shared<VarintList>(MeasureDocuments(source));
    // A plan that leaves damaged documents out must not serve a reader that would raise for them.
    if (CutRuns(source, *plan) && cache.enabled()) cache.Store(key, Serialize(*plan));
  }
  NumberRows(*plan);
  return *std::move(plan);
}

}  // namespace recordmill::packing

#include "recordmill/verify.h"

#include "base/fail.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "cli/verb.h"
#include "columns/json.h"

namespace recordmill::cli {
namespace {

std::string NumberOr(std::optional<uint64_t> number, const char* unknown) {
  return number ? std::to_string(*number) : unknown;
}

std::string DamageAsJson(const std::vector<Damage>& damage) {
  std::string items;
  for (const Damage& range : damage) {
    items += fmt::format(
        R"({}{{"file": {}, "offset": {}, "size": {}, "record": {}, "records_lost": {}, )"
        R"("kind": "{}", "cause": {}}})",
        items.empty() ? "" : ", ", JsonText(range.where.file),
        NumberOr(range.where.byte_offset, "null"), range.size, NumberOr(range.where.record, "null"),
        NumberOr(range.records_lost, "null"), KindName(range.kind), JsonText(range.cause));
  }
  return fmt::format(R"("ok": {}, "damage": [{}])", damage.empty(), items);
}

std::string DamageAsTable(const std::vector<Damage>& damage) {
  if (damage.empty()) return "";
  std::vector<std::vector<std::string>> rows{{"file", "offset", "bytes", "lost", "kind", "cause"}};
  for (const Damage& range : damage) {
    rows.push_back({range.where.file, NumberOr(range.where.byte_offset, "-"),
                    std::to_string(range.size), NumberOr(range.records_lost, "?"),
                    std::string(KindName(range.kind)), range.cause});
  }
  return FormatTable(rows);
}

std::string Verdict(const std::vector<Damage>& damage) {
  const size_t cut = std::ranges::count(damage, Kind::kTruncated, &Damage::kind);
  std::vector<std::string> findings;
  if (cut < damage.size()) findings.push_back(Count(damage.size() - cut, "damaged range"));
  if (cut > 0) findings.push_back(Count(cut, "cut tail"));
  return findings.empty() ? "no damage found" : ListNames(findings);
}

/// Prints the report. The status signals damage even if the output is closed before its end.
ExitStatus PrintReport(const std::string& report, const std::vector<Damage>& damage) try {
  Print(report);
  return StatusAfter(damage);
} catch (const OutputClosed&) {
  return StatusAfter(damage);
}

class VerifyVerb final : public Verb {
  Help help() const override {
    return {"verify", "Check every checksum and record, and list what is damaged",
            "recordmill verify 'train-*.tfrecord.gz'"};
  }
  void AddFlags(Flags& flags) override {
    flags.push_back({"--json", "Print the report as JSON", &json_});
    parts.AddTo(flags);
  }

  ExitStatus Run() override {
    const Verified found = Verify(input.sources(), input.Options(), parts.part().value_or(Part()));
    return PrintReport(json_ ? AsJson(found) : AsText(found), found.damage);
  }

  static std::string AsJson(const Verified& found) {
    return fmt::format(
        R"({{"format": "{}", "checksums": {}, "files": {}, "bytes": {}, "records": {}, {}}})"
        "\n",
        found.format, found.checksums, found.files, found.bytes, found.records,
        DamageAsJson(found.damage));
  }

  static std::string AsText(const Verified& found) {
    return fmt::format(
        "{}{} can be read from {} ({}, {}): {}\n{}", DamageAsTable(found.damage),
        Count(found.records, "record"), Count(found.files, "file"), found.format,
        HumanBytes(found.bytes), Verdict(found.damage),
        found.checksums ? "" : "This data has no checksums, so a changed value can go unseen.\n");
  }

  bool json_ = false;
};

class RecoverVerb final : public Verb {
  Help help() const override {
    return {"recover", "Write all that survives of a damaged file to a new one",
            "recordmill recover train-7.tfrecord -o mended.tfrecord"};
  }
  void AddFlags(Flags& flags) override {
    flags.push_back({"-o,--output", "The file to write", &output_, true});
    flags.push_back({"--json", "Print the report as JSON", &json_});
  }

  ExitStatus Run() override {
    if (input.sources().size() != 1) WrongCall("recover takes one file at a time");
    const Recovered done = Recover(input.sources()[0], output_, input.Options());
    const std::string report =
        json_ ? fmt::format("{{\"output\": {}, \"records\": {}, {}}}\n", JsonText(output_),
                            done.records, DamageAsJson(done.dropped))
              : fmt::format("{}{} written to {}: {}{}\n", DamageAsTable(done.dropped),
                            Count(done.records, "record"), Printable(output_),
                            Verdict(done.dropped), done.dropped.empty() ? "" : " left out");
    return PrintReport(report, done.dropped);
  }

  std::string output_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeVerify() { return std::make_unique<VerifyVerb>(); }
std::unique_ptr<Verb> MakeRecover() { return std::make_unique<RecoverVerb>(); }

}  // namespace recordmill::cli

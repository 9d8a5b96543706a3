#include "formats/webdataset/payload.h"

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "base/fail.h"
#include "base/text.h"
#include "formats/webdataset/decoder.h"
#include "formats/webdataset/findings.h"
#include "formats/webdataset/survey.h"
#include "payloads/json/payload.h"

namespace recordmill::webdataset {
namespace {

class SamplePayload final : public PayloadFormat {
 public:
  std::unique_ptr<Survey> MakeSurvey(const Shard& shard,
                                     const OpenOptions& options) const override {
    return MakeSampleSurvey(Codings(options.options), json_->MakeSurvey(shard, options));
  }

  std::shared_ptr<const Decoder> MakeDecoder(const DecoderSetup& setup) override {
    Findings all;
    std::deque<std::string> json_findings;
    std::vector<SurveyedShard> json_shards;
    for (const SurveyedShard& shard : setup.shards) {
      Findings found = Findings::Parse(shard.findings);
      WarnOfOddities(shard.shard->path, found, setup.complete);
      all.AddFieldsOf(found);
      json_findings.push_back(std::move(found.json));
      json_shards.push_back({shard.shard, json_findings.back(), shard.rows});
    }
    const Codings codings(setup.options.options);
    if (setup.complete && all.samples > 0) CheckChosenFields(codings, all);
    WarnOfMixedArrays(all);

    DecoderSetup json_setup = setup;
    json_setup.shards = json_shards;
    return MakeSampleDecoder(all, codings, json_->MakeDecoder(json_setup));
  }

  std::string IndexVariant(const OpenOptions& options) const override {
    return "1," + json_->IndexVariant(options);
  }

 private:
  static void CheckChosenFields(const Codings& codings, const Findings& all) {
    for (const auto& [field, content] : codings.chosen()) {
      if (all.names.Find(field)) continue;
      std::vector<std::string> fields;
      for (size_t i = 0; i < all.names.size(); ++i) fields.push_back(all.names.name(i));
      WrongCall("an option names the field '{}', but no sample has it; the fields are: {}", field,
                ListNames(fields));
    }
  }

  /// Shards are mostly made alike, and a stream makes many decoders, so each topic comes once.
  void WarnOnce(const std::string& topic, const std::string& message) {
    if (warned_topics_.insert(topic).second) Warn(message);
  }

  void WarnOfOddities(const std::string& path, const Findings& found, bool complete) {
    if (found.scattered.count > 0) {
      WarnOnce(
          "scattered",
          fmt::format("{}: the archive is unsorted: the members of a sample, such as '{}', are "
                      "not adjacent, so it comes as several rows with absent values; pack "
                      "the files again with `tar --sort=name`",
                      path, found.scattered.first));
    }
    if (found.links.count > 0) {
      WarnOnce("links",
               fmt::format("{}: links such as '{}' hold no data, and are left out; pack the "
                           "files again with `tar --dereference --hard-dereference`",
                           path, found.links.first));
    }
    if (found.later_archives.count > 0) {
      WarnOnce("archives",
               fmt::format("{}: the archive ends before '{}', and another is concatenated to it; "
                           "all of them are read, but other programs stop after the first",
                           path, found.later_archives.first));
    }
    if (complete && found.samples == 0 && found.strays.count > 0) {
      WarnOnce("strays",
               fmt::format("{}: it has {}, such as '{}', but no sample, whose members are "
                           "named KEY.FIELD",
                           path, Count(found.strays.count, "file"), found.strays.first));
    }
  }

  void WarnOfMixedArrays(const Findings& all) {
    for (size_t i = 0; i < all.fields.size(); ++i) {
      if (!all.fields[i].arrays.mixed()) continue;
      const std::string& field = all.names.name(i);
      WarnOnce("arrays of " + field,
               fmt::format("the field '{0}' comes as the bytes of its NumPy files, since they are "
                           "not all arrays of numbers with one type and number of axes; "
                           R"(options={{"bytes": "{0}"}} asks for that without this warning)",
                           field));
    }
  }

  const std::unique_ptr<PayloadFormat> json_ = json::MakePayload(/*are_lines=*/false);
  std::set<std::string> warned_topics_;
};

}  // namespace

std::unique_ptr<PayloadFormat> MakeSamplePayload() { return std::make_unique<SamplePayload>(); }

}  // namespace recordmill::webdataset

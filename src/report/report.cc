#include "recordmill/report.h"

#include <arrow/type.h>

#include "base/fail.h"
#include "codecs/compression.h"
#include "columns/json.h"
#include "io/output.h"
#include "report/overview.h"
#include "report/page.h"
#include "report/runs.h"

namespace recordmill {
namespace {

/// In JSON a '<' can only be inside a string. With none left, no text can end the script element.
std::string SafeInScript(std::string_view json) {
  std::string safe;
  for (const char c : json) {
    if (c == '<') {
      safe += "\\u003c";
    } else {
      safe += c;
    }
  }
  return safe;
}

}  // namespace

std::vector<Damage> WriteReport(const std::vector<std::string>& sources, const std::string& path,
                                const OpenOptions& options, const std::string& x_axis) {
  if (sources.empty()) WrongCall("a report needs a source");
  const auto out = CreateOutput(path, options.storage);
  report::JsonObject page;
  page.Text("title", ListNames(sources, 3));
  std::vector<Damage> skipped;

  Dataset data = Open(sources[0], options);
  if (report::Runs::Fit(*data.schema())) {
    report::Runs runs(sources.size(), x_axis);
    for (const std::string& source : sources) {
      if (&source != sources.data()) data = Open(source, options);
      if (!report::Runs::Fit(*data.schema())) {
        WrongCall("{} is a run and {} is not; make a report for each", sources[0], source);
      }
      runs.Add(data, source);
      std::ranges::copy(data.skipped(), std::back_inserter(skipped));
    }
    runs.Write(page);
  } else {
    if (!x_axis.empty()) WrongCall("{} is not a run, so its report has no x axis", sources[0]);
    if (sources.size() > 1) data = Open(sources, options);
    page.Add("dataset", report::OverviewJson(data));
    skipped = data.skipped();
  }
  page.Add("skipped", report::JsonList(skipped, [](const Damage& damage) {
             return JsonText(damage.ToError().what());
           }));

  out->Write(AsBytes(report::kPageBeforeData));
  out->Write(AsBytes(SafeInScript(page.Finish())));
  out->Write(AsBytes(report::kPageAfterData));
  out->Commit(path);
  return skipped;
}

}  // namespace recordmill

#include <filesystem>

#include "base/fail.h"
#include "cli/verb.h"
#include "recordmill/flame.h"
#include "recordmill/report.h"

namespace recordmill::cli {
namespace {

/// A verb that draws its sources into one file.
class Picture : public Verb {
 protected:
  void AddFlags(Flags& flags) override {
    flags.push_back({"-o,--output", "The file to write", &output_, true});
  }

 private:
  ExitStatus Run() override {
    for (const std::string& source : input.sources()) {
      if (std::error_code ignored; std::filesystem::equivalent(source, output_, ignored)) {
        WrongCall("{} is a source, and would be overwritten", output_);
      }
    }
    return StatusAfter(Draw(output_));
  }
  /// Gives what was skipped.
  virtual std::vector<Damage> Draw(const std::string& output) const = 0;

  std::string output_;
};

class Report final : public Picture {
  Help help() const override {
    return {"report", "Draw runs, or describe a data set, in one HTML page",
            "recordmill report logs/ -o report.html"};
  }
  void AddFlags(Flags& flags) override {
    Picture::AddFlags(flags);
    flags.push_back(
        {"-x,--x-axis", "Plot runs against this column or tag, such as step", &x_axis_});
  }
  std::vector<Damage> Draw(const std::string& output) const override {
    return WriteReport(input.sources(), output, input.Options(), x_axis_);
  }

  std::string x_axis_;
};

class Trace final : public Picture {
  Help help() const override {
    return {"trace", "Write flame data for Perfetto and Chrome",
            "recordmill trace run.vor -o trace.json"};
  }
  std::vector<Damage> Draw(const std::string& output) const override {
    const OpenOptions options = input.Options();
    const Flames flames(input.sources(), options);
    flames.WriteTrace(output, options.storage);
    return flames.skipped();
  }
};

}  // namespace

std::unique_ptr<Verb> MakeReport() { return std::make_unique<Report>(); }
std::unique_ptr<Verb> MakeTrace() { return std::make_unique<Trace>(); }

}  // namespace recordmill::cli

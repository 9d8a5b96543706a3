#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/flag.h"
#include "cli/parts.h"
#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill::cli {

/// The flags that every verb takes: the sources, and how to open them.
class SourceFlags {
 public:
  void AddTo(Flags& flags);
  /// With a progress bar if stderr is a terminal.
  OpenOptions Options() const;
  const std::vector<std::string>& sources() const { return sources_; }
  bool HasPipe() const;

 private:
  std::vector<std::string> sources_;
  std::vector<std::string> settings_;
  std::string columns_;
  std::string cache_size_;
  std::string on_error_ = "raise";
  std::string missing_shards_ = "raise";
  OpenOptions options_;
};

/// One subcommand. It reports failure by throwing Error.
class Verb {
 public:
  virtual ~Verb() = default;
  virtual Help help() const = 0;
  /// The flags point into the verb, and are filled in before Run().
  virtual void AddFlags(Flags& /*flags*/) {}
  /// Whether the verb has the common flags of `input`.
  virtual bool takes_sources() const { return true; }
  virtual ExitStatus Run() = 0;

  SourceFlags input;
  PartFlags parts;  ///< For the verbs that add them to their flags.
};

std::unique_ptr<Verb> MakeInfo();
std::unique_ptr<Verb> MakeCount();
std::unique_ptr<Verb> MakeHead();
std::unique_ptr<Verb> MakeCat();
std::unique_ptr<Verb> MakeVerify();
std::unique_ptr<Verb> MakeRecover();
std::unique_ptr<Verb> MakeIndex();
std::unique_ptr<Verb> MakeConvert();
std::unique_ptr<Verb> MakeTail();
std::unique_ptr<Verb> MakeReport();
std::unique_ptr<Verb> MakeTrace();
std::unique_ptr<Verb> MakeCache();

/// kDamageFound if anything was skipped.
inline ExitStatus StatusAfter(const std::vector<Damage>& skipped) {
  return skipped.empty() ? kFine : kDamageFound;
}

/// Splits a list at its commas.
std::vector<std::string> SplitList(const std::string& list);

/// Parses the KEY=VALUE arguments of a flag. `flag` is its name, for error messages.
FormatOptions ParseSettings(const std::string& flag, const std::vector<std::string>& settings);

}  // namespace recordmill::cli

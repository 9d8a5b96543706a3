#include "recordmill/cli.h"

#include <csignal>
#include <cstdio>

#include "base/fail.h"
#include "cli/parser.h"
#include "cli/terminal.h"
#include "cli/verb.h"

namespace recordmill {
namespace {

std::vector<std::unique_ptr<cli::Verb>> AllVerbs() {
  std::vector<std::unique_ptr<cli::Verb>> verbs;
  verbs.push_back(cli::MakeInfo());
  verbs.push_back(cli::MakeCount());
  verbs.push_back(cli::MakeHead());
  verbs.push_back(cli::MakeCat());
  verbs.push_back(cli::MakeIndex());
  verbs.push_back(cli::MakeVerify());
  verbs.push_back(cli::MakeRecover());
  verbs.push_back(cli::MakeConvert());
  verbs.push_back(cli::MakeTail());
  verbs.push_back(cli::MakeReport());
  verbs.push_back(cli::MakeTrace());
  verbs.push_back(cli::MakeCache());
  return verbs;
}

}  // namespace

int Main(const std::vector<std::string>& arguments, const std::function<int()>& on_ray) {
  std::signal(SIGPIPE, SIG_IGN);
  const auto verbs = AllVerbs();
  std::vector<cli::Command> commands;
  for (const auto& verb : verbs) {
    cli::Flags& flags = commands.emplace_back(verb->help()).flags;
    verb->AddFlags(flags);
    if (verb->takes_sources()) verb->input.AddTo(flags);
  }
  const auto parsed = cli::Parse(commands, arguments);
  if (const auto* status = std::get_if<cli::ExitStatus>(&parsed)) return *status;
  try {
    cli::Verb& verb = *verbs[std::get<size_t>(parsed)];
    if (!verb.parts.ray()) return verb.Run();
    if (!on_ray) WrongCall("--ray needs the command of the Python package, recordmill[ray]");
    return on_ray();
  } catch (const cli::OutputClosed&) {
    return cli::kFine;
  } catch (const Error& error) {
    std::fprintf(stderr, "recordmill: %s\n", error.what());
    // With a file named, it is the data that does not fit the call.
    const bool wrong_call =
        error.kind() == Error::Kind::kInvalidArgument && error.where().file.empty();
    return wrong_call ? cli::kWrongCall : cli::kFailed;
  } catch (const std::bad_alloc&) {
    std::fputs("recordmill: out of memory\n", stderr);
    return cli::kFailed;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "recordmill: %s\n", Printable(error.what()).c_str());
    return cli::kFailed;
  }
}

}  // namespace recordmill

#include "cli/parser.h"

#include <CLI/CLI.hpp>

#include "recordmill/error.h"

namespace recordmill::cli {
namespace {

/// An argument can be a file's name that the shell filled in, so it is made printable too.
std::string Complaint(const CLI::App* app, const CLI::Error& error) {
  const bool unknown_verb = app->get_subcommands().empty() && app->remaining_size() > 0;
  const std::string cause =
      unknown_verb ? "there is no verb '" + app->remaining()[0] + "'" : error.what();
  return "recordmill: " + Printable(cause) + "\nRun with --help for more information.\n";
}

/// The parser would wrap a negative number round.
std::string RefuseNegative(const std::string& number) {
  return number.starts_with('-') ? "must be at least 0, not " + number : "";
}

}  // namespace

std::variant<size_t, ExitStatus> Parse(const std::vector<Command>& commands,
                                       std::vector<std::string> arguments) {
  CLI::App app("Train straight from the record files you already have.", "recordmill");
  app.footer(
      "Example:\n  recordmill info data/\n\nExit status: 0 success, 1 failure, 2 wrong usage, 3 "
      "damage "
      "found or data lost.");
  app.set_version_flag("--version", RECORDMILL_VERSION);
  app.require_subcommand(1);
  app.failure_message(Complaint);
  std::vector<CLI::App*> parsers;
  for (const Command& command : commands) {
    CLI::App* parser =
        parsers.emplace_back(app.add_subcommand(command.help.name, command.help.summary));
    parser->footer("Example:\n  " + command.help.example);
    for (const Flag& flag : command.flags) {
      const auto add = [&]<typename T>(T* value) {
        if constexpr (std::is_same_v<T, bool>) {
          return parser->add_flag(flag.names, *value, flag.help);
        } else if constexpr (std::is_same_v<T, uint64_t> ||
                             std::is_same_v<T, std::optional<uint64_t>>) {
          return parser->add_option(flag.names, *value, flag.help)->check(RefuseNegative);
        } else {
          return parser->add_option(flag.names, *value, flag.help);
        }
      };
      CLI::Option* option = std::visit(add, flag.value)->required(flag.required);
      // Otherwise a flag that may be repeated would swallow the sources after it.
      if (flag.names.starts_with('-')) option->allow_extra_args(false);
    }
  }
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kFine : kWrongCall;
  }
  return static_cast<size_t>(std::ranges::find_if(parsers, &CLI::App::parsed) - parsers.begin());
}

}  // namespace recordmill::cli

#include "host/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <optional>

#include "common/base/edit_distance.h"
#include "common/base/error.h"
#include "common/base/version.h"

namespace flame::host::cli {
namespace {

constexpr const char* kOverview =
    "Profiles programs on embedded Linux boards, stripped or not, and draws flame graphs.";
constexpr const char* kGettingStarted = R"help(To begin:
  flamehost connect ssh://root@board --name gateway -d 10s -s build/

flamehost COMMAND --help describes each command.)help";

// An empty value is most often a shell variable that was not set, as in -p "$(pidof gateway)".
// Taking it as "not given" would quietly do something else, such as profile the whole system.
std::string refuse_empty(const std::string& value) {
  return value.empty() ? "its value is empty" : "";
}

// The word of `known` that `typed` is a misspelling or a prefix of.
std::optional<std::string> nearest_word(const std::string& typed,
                                        const std::vector<std::string>& known) {
  const size_t letters = typed.size() - std::ranges::count(typed, '-');
  // Two edits would turn any short word into another.
  size_t limit = letters > 3 ? 2 : 1;
  std::optional<std::string> nearest;
  for (const std::string& word : known) {
    const bool is_close = (letters >= 3 && word.starts_with(typed)) ||
                          (word.size() == typed.size() && std::ranges::is_permutation(word, typed));
    const size_t distance = is_close ? 1 : base::edit_distance(typed, word);
    if (distance > limit || (nearest && distance == limit)) continue;
    nearest = word;
    limit = distance;
  }
  return nearest;
}

// The same, and it also knows perf's names for our commands.
std::optional<std::string> nearest_command(const std::string& typed,
                                           const std::vector<std::string>& known) {
  if (typed == "record") return "connect";
  if (typed == "script") return "export";
  return nearest_word(typed, known);
}

// Empty unless a long flag that `app` did not know is near one that it does.
std::string flag_suggestion(const CLI::App& app) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  for (const std::string& word : app.remaining()) {
    if (!word.starts_with("--")) continue;
    const std::string flag = word.substr(0, word.find('='));
    if (const auto meant = nearest_word(flag, flags)) {
      return "there is no flag " + flag + "; did you mean " + *meant + "?";
    }
  }
  return "";
}

int run_one(const CommandInfo& info, std::vector<std::string> words) {
  const std::unique_ptr<Command> command = info.make();
  const std::string invocation = std::string("flamehost ") + info.name;
  CLI::App app(info.summary, invocation);
  app.footer(std::string("Examples:\n") + info.examples);
  app.get_formatter()->column_width(34);
  std::vector<std::string>* after_dashes = nullptr;
  Arguments arguments(app, after_dashes);
  command->declare(arguments);

  if (const auto dashes = std::ranges::find(words, "--"); after_dashes && dashes != words.end()) {
    after_dashes->assign(dashes + 1, words.end());
    if (after_dashes->empty()) throw base::UsageError("there is no command after --");
    words.erase(dashes, words.end());
  }
  try {
    std::ranges::reverse(words);  // As CLI11 takes them.
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    std::string help = app.help();
    if (after_dashes) {
      help.insert(help.find('\n', help.find("Usage: ")),
                  " [-- " + arguments.after_dashes_name() + "...]");
    }
    std::cout << help;
    return 0;
  } catch (const CLI::ParseError& error) {
    if (const std::string text = flag_suggestion(app); !text.empty()) throw base::UsageError(text);
    // perf takes a command to run without the dashes.
    const bool may_be_command = after_dashes && after_dashes->empty() &&
                                dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
    throw base::UsageError(error.what() +
                           std::string(may_be_command ? "; a command to run goes after --" : "") +
                           "; see " + invocation + " --help");
  }
  return command->run();
}

void print_overview(std::ostream& out, std::span<const CommandInfo> commands) {
  out << kOverview << "\nUsage: flamehost COMMAND [OPTIONS]\n\nCommands:\n";
  for (const CommandInfo& command : commands) {
    out << "  " << std::left << std::setw(12) << command.name << command.summary << "\n";
  }
  out << "\n" << kGettingStarted << "\n";
}

}  // namespace

void Arguments::optional_positional(const std::string& name, std::string& value,
                                    const std::string& help) {
  app_.add_option(name, value, help)->type_name("")->check(refuse_empty);
}

void Arguments::optional_positional(const std::string& name, std::vector<std::string>& values,
                                    const std::string& help) {
  app_.add_option(name, values, help)->type_name("")->check(refuse_empty);
}

void Arguments::positional(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->required()->type_name("")->check(refuse_empty);
}

void Arguments::positional(const std::string& name, std::vector<std::string>& values,
                           const std::string& help) {
  app_.add_option(name, values, help)->required()->type_name("")->check(refuse_empty);
}

void Arguments::option(const std::string& names, const std::string& value_name, std::string& value,
                       const std::string& help) {
  app_.add_option(names, value, help)->type_name(value_name)->group(heading_)->check(refuse_empty);
}

void Arguments::option(const std::string& names, const std::string& value_name, size_t& value,
                       const std::string& help) {
  app_.add_option(names, value, help)
      ->type_name(value_name)
      ->group(heading_)
      ->check([](const std::string& text) -> std::string {
        const bool is_number = !text.empty() && text.find_first_not_of("0123456789") == text.npos;
        return is_number ? "" : "'" + text + "' is not a whole number";
      });
}

void Arguments::option(const std::string& names, const std::string& value_name,
                       std::vector<std::string>& values, const std::string& help) {
  app_.add_option(names, values, help)
      ->type_name(value_name)
      ->group(heading_)
      ->allow_extra_args(false)
      ->check(refuse_empty);
}

void Arguments::list_option(const std::string& names, const std::string& value_name,
                            std::vector<std::string>& values, const std::string& help) {
  app_.add_option(names, values, help)->type_name(value_name)->group(heading_)->check(refuse_empty);
}

void Arguments::flag(const std::string& names, bool& value, const std::string& help) {
  app_.add_flag(names, value, help)->group(heading_);
}

int run_command_line(std::span<const CommandInfo> commands, std::vector<std::string> words) {
  if (words.empty()) {
    print_overview(std::cerr, commands);
    return 2;
  }
  if (words[0] == "help" && words.size() == 2) words = {words[1], "--help"};
  const std::string name = words[0];
  words.erase(words.begin());
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview(std::cout, commands);
    return 0;
  }
  if (name == "--version") {
    std::cout << "flamehost " << base::kProtocolVersion << "\n";
    return 0;
  }
  std::vector<std::string> names = {"--help", "--version"};
  for (const CommandInfo& command : commands) {
    if (names.emplace_back(command.name) == name) return run_one(command, std::move(words));
  }
  const std::optional<std::string> meant = nearest_command(name, names);
  throw base::UsageError("there is no command '" + name + "'; " +
                         (meant ? "did you mean " + *meant + "?" : "flamehost --help lists them"));
}

}  // namespace flame::host::cli

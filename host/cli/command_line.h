#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace flame::host::cli {

// Declares one command's arguments. It keeps CLI11, which takes 15 s to compile, in one file.
class Arguments {
 public:
  explicit Arguments(CLI::App& app, std::vector<std::string>*& after_dashes)
      : app_(app), after_dashes_(after_dashes) {}

  // Later options are listed under this heading in --help.
  void heading(std::string text) { heading_ = std::move(text); }

  void positional(const std::string& name, std::string& value, const std::string& help);
  void optional_positional(const std::string& name, std::string& value, const std::string& help);
  void optional_positional(const std::string& name, std::vector<std::string>& values,
                           const std::string& help);
  // One or more.
  void positional(const std::string& name, std::vector<std::string>& values,
                  const std::string& help);
  // `names` is like "-o,--output"; `value_name` stands for the value in --help.
  void option(const std::string& names, const std::string& value_name, std::string& value,
              const std::string& help);
  void option(const std::string& names, const std::string& value_name, size_t& value,
              const std::string& help);
  // An option that is repeated, once for each value.
  void option(const std::string& names, const std::string& value_name,
              std::vector<std::string>& values, const std::string& help);
  // An option that takes all the words up to the next option, as from a shell's wildcard.
  void list_option(const std::string& names, const std::string& value_name,
                   std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  // The words after "--", untouched. `name` stands for them in --help.
  void after_dashes(std::vector<std::string>& words, std::string name = "COMMAND") {
    after_dashes_ = &words;
    after_dashes_name_ = std::move(name);
  }
  const std::string& after_dashes_name() const { return after_dashes_name_; }

 private:
  CLI::App& app_;
  std::vector<std::string>*& after_dashes_;
  std::string after_dashes_name_;
  std::string heading_ = "Options";
};

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Arguments& arguments) = 0;
  // Returns the exit status, or throws Error.
  virtual int run() = 0;
};

template <typename Concrete>
std::unique_ptr<Command> make_command() {
  return std::make_unique<Concrete>();
}

struct CommandInfo {
  std::unique_ptr<Command> (*make)();
  const char* name;
  const char* summary;
  const char* examples;
};

// Runs the command that `words` name, or prints help. Throws UsageError.
int run_command_line(std::span<const CommandInfo> commands, std::vector<std::string> words);

}  // namespace flame::host::cli

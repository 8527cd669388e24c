#include "host/board/info.h"

#include <filesystem>
#include <iostream>

#include "host/board/description.h"
#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/support/output_file.h"

namespace flame::host::cli {
namespace {

bool names_file(const std::string& name) {
  const std::string extension = support::lower_case_extension(name);
  std::error_code ignored;
  return name == "-" || name.starts_with('/') || name.starts_with('.') || extension == ".flame" ||
         extension == ".bench" ||
         (name != "local" && std::filesystem::is_regular_file(name, ignored));
}

board::BoardDescription ask_agent(link::AgentLink link) {
  wire::Request request;
  request.mutable_describe();
  return board::describe_board(link.ask(request, wire::Reply::kDescription).description());
}

class InfoCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.optional_positional("BOARD", board_,
                                  std::string(kBoardHelp) + "; or a .flame or .bench file");
    arguments.option("--cpuinfo", "FILE", cpuinfo_,
                     "Read a saved or pasted /proc/cpuinfo instead; - is standard input");
    arguments.flag("--json", json_, "Print JSON");
    board_options_.declare(arguments);
  }

  int run() override {
    if (board_.empty() == cpuinfo_.empty()) {
      throw base::UsageError(
          "give either a board, as in `flamehost info board:7000`, or --cpuinfo FILE");
    }
    (json_ ? board::write_info_json : board::write_info_text)(std::cout, describe());
    return 0;
  }

 private:
  board::BoardDescription describe() const {
    if (!cpuinfo_.empty()) return board::describe_stored_board(cpuinfo_);
    return names_file(board_) ? board::describe_stored_board(board_)
                              : ask_agent(board_options_.open(board_));
  }

  std::string board_;
  std::string cpuinfo_;
  bool json_ = false;
  BoardOptions board_options_;
};

}  // namespace

const CommandInfo kInfoCommand = {make_command<InfoCommand>, "info",
                                  "Describe a board, and what it can sample",
                                  "  flamehost info board:7000\n"
                                  "  flamehost info --cpuinfo saved.txt --json\n"
                                  "  flamehost info run.flame"};

}  // namespace flame::host::cli

#include "host/cli/board_options.h"

#include "host/cli/console.h"
#include "host/link/open_link.h"

namespace flame {

void BoardOptions::declare(Arguments& arguments) {
  arguments.option("--token-file", "FILE", token_file_,
                   "The agent's token (default: FLAME_TOKEN, else asked for once)");
}

AgentLink BoardOptions::open(const std::string& board) const {
  return open_link(parse_board_address(board), token_file_, {ask_secret, print_warning});
}

}  // namespace flame

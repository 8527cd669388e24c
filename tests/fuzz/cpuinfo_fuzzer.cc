#include <nlohmann/json.hpp>
#include <sstream>

#include "host/board/description.h"
#include "host/board/info.h"
#include "tests/fuzz/importing.h"

using namespace flame;
using namespace flame::test;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::optional<host::board::BoardDescription> board;
  try {
    board = host::board::describe_cpuinfo(as_text(data, size), "cpuinfo");
  } catch (const base::Error&) {
    return 0;
  }
  if (!board) return 0;

  std::ostringstream text;
  host::board::write_info_text(text, *board);
  require(text.str().find_first_of("\x1b\a\b\r") == std::string::npos, "no text drives a terminal");
  std::ostringstream json;
  host::board::write_info_json(json, *board);
  require(nlohmann::json::accept(json.str()), "the JSON is sound");
  return 0;
}

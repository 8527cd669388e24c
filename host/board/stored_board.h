#pragma once

#include <istream>
#include <string>

#include "host/board/description.h"

namespace flame {

// The board of a recording, of the first run in a .bench file, or of a text with a cpuinfo in it,
// told apart by content. Throws Error, naming `source`.
BoardDescription describe_stored_board(std::istream& in, const std::string& source);

}  // namespace flame

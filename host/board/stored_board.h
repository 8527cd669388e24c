#pragma once

#include <string>

#include "host/board/description.h"

namespace flame {

// The board of a recording, of the first run in a .bench file, or of a text with a cpuinfo in it,
// told apart by content. `input` is a path, or "-". Throws Error.
BoardDescription describe_stored_board(const std::string& input);

}  // namespace flame

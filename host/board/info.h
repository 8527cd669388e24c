#pragma once

#include <ostream>

#include "host/board/description.h"

namespace flame::host::board {

void write_info_text(std::ostream& out, const BoardDescription& board);
void write_info_json(std::ostream& out, const BoardDescription& board);

}  // namespace flame::host::board

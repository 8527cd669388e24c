#pragma once

#include <optional>

#include "host/profiling/unwind/cfi/tables.h"
#include "host/profiling/unwind/code_map.h"

namespace flame::host::unwind {

// Many tables are right only where exceptions need them, at calls: they omit epilogues, describe a
// prologue after its end, or give a frame to paths that make none. This gives `stated` if the
// instructions agree with it, and otherwise their rule. Nothing if the table omits even the frame
// at a call.
std::optional<Rule> check_table(const Code& code, const CfiTable& table, CodeAddress address,
                                Rule stated);

}  // namespace flame::host::unwind

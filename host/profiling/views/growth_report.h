#pragma once

#include <cstddef>
#include <iosfwd>

#include "host/profiling/growth/growth.h"
#include "host/support/json.h"

// What the heap and leaks views add to a report.
namespace flame::host::views {

// The sites that hold memory, the mappings that grew, and the verdict. 0 rows means the usual few.
void write_growth_text(std::ostream& out, const growth::Growth& growth, size_t max_rows);

support::Json growth_json(const growth::Growth& growth);

}  // namespace flame::host::views

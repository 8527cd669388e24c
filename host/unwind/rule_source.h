#pragma once

#include "host/unwind/addresses.h"
#include "host/unwind/rule.h"
#include "host/unwind/unwinder.h"

namespace flame::unwinding {

// The rule at a link-time address. It lives as long as `source`.
const Rule& find_rule(RuleSource& source, CodeAddress address);

}  // namespace flame::unwinding

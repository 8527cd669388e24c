#include <cmath>
#include <cstdlib>

#include "common/base/error.h"
#include "common/options/trigger_condition.h"
#include "common/options/trigger_text.h"

using namespace flame;

// The input is tried as a typed condition, and as a board's record.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  wire::Trigger trigger;
  if (trigger.ParseFromArray(data, static_cast<int>(size)) &&
      options::trigger_text(trigger).empty()) {
    std::abort();
  }
  wire::TriggerCondition typed;
  try {
    typed = options::parse_trigger_condition({reinterpret_cast<const char*>(data), size});
  } catch (const base::UsageError&) {
    return 0;
  }
  // A condition can be typed again as it is printed.
  const wire::TriggerCondition again =
      options::parse_trigger_condition(options::condition_text(typed));
  if (again.kind() != typed.kind() || again.span_name() != typed.span_name() ||
      std::abs(again.limit() - typed.limit()) > 0.01 * (1 + typed.limit())) {
    std::abort();
  }
  return 0;
}

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/control.pb.h"

namespace flame::options {

// The value of one --trigger, such as "cpu>80" or "span:frame>20ms". Throws UsageError.
wire::TriggerCondition parse_trigger_condition(std::string_view text);
// Adds them to a request that has its target and --keep. Throws UsageError if they do not fit
// those.
void add_triggers(const std::vector<std::string>& texts, wire::StartRecording& request);

}  // namespace flame::options

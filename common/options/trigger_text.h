#pragma once

#include <cstdint>
#include <string>

#include "proto/trigger.pb.h"

// How both programs say what fired. The text quotes a board, so it is untrusted.
namespace flame::options {

// The code of the notice that says so at once, ahead of the save.
inline constexpr const char* kTriggerNotice = "trigger";

// As --trigger takes it: "cpu>80%", "span:frame>20ms". Otherwise "SIGUSR2" or "exit".
std::string condition_text(const wire::TriggerCondition& condition);

// False for a date that no board with a set clock can give.
bool is_set_clock(int64_t unix_s);

// "cpu>80% fired at 2027-01-02 03:14:07 UTC, with 99% of a core in use"
std::string trigger_text(const wire::Trigger& trigger);

}  // namespace flame::options

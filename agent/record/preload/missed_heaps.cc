#include "agent/record/preload/missed_heaps.h"

#include <array>

namespace flame::agent::preload {
namespace {

constexpr size_t kProgramsNamed = 5;

struct Cause {
  const char* code;
  const char* text;
};
// In the order of Missed.
constexpr std::array<Cause, 7> kCauses = {{
    {"heap-not-loaded",
     "the heap library was not loaded there, as happens in a static or setuid program and after "
     "LD_PRELOAD is cleared; make such a program the target, or start it with `flameagent "
     "preload`"},
    {"heap-bypassed",
     "its own malloc comes ahead of the heap library's; start it without `flameagent preload`, and "
     "make it the target"},
    {"heap-version", "another release's agent started it; restart it with this one"},
    {"heap-limit", "more than 256 processes ran at once; choose fewer"},
    {"heap-taken", "another recording follows it, and only one can; end that one first"},
    {"heap-unreachable",
     "it had ended, or closed the heap library's descriptor, before the agent could open it; run "
     "flameagent as root"},
    {"heap-late",
     "it could not reach the agent as it started, which costs its first milliseconds; run "
     "flameagent in its container, if it has one"},
}};

}  // namespace

void MissedHeaps::add(Missed why, const std::string& program) {
  std::set<std::string>& programs = programs_[why];
  if (programs.size() <= kProgramsNamed) programs.insert(program.empty() ? "a process" : program);
}

void MissedHeaps::report(output::RecordWriter& writer) const {
  for (const auto& [why, programs] : programs_) {
    std::string names;
    size_t count = 0;
    for (const std::string& name : programs) {
      names.append(count == 0 ? "" : ", ").append(count == kProgramsNamed ? "others" : name);
      ++count;
    }
    const Cause& cause = kCauses[static_cast<size_t>(why)];
    writer.add_notice(
        {cause.code, "allocations of " + names + " are missing, because " + cause.text});
  }
}

}  // namespace flame::agent::preload

#pragma once

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <iterator>

namespace flame::agent::os {

// Signal 0 is never delivered.
inline bool process_is_gone(uint32_t pid) {
  return ::kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH;
}

// Erases exited processes from a map by pid, whose values have a `gone_ns` that starts at 0. Exit
// records are not enough: they may be lost, threads outlive the main one, and samples follow the
// last exit. Records are also read late, so an entry is erased only once `record_ns`, the time of
// the current record, has passed the `now_ns` of a call that found the process gone.
template <typename Processes, typename IsGone>
void forget_gone(Processes& processes, uint64_t record_ns, uint64_t now_ns, const IsGone& is_gone) {
  for (auto entry = processes.begin(); entry != processes.end();) {
    uint64_t& gone_ns = entry->second.gone_ns;
    if (!is_gone(entry->first)) {
      gone_ns = 0;
    } else if (gone_ns == 0) {
      gone_ns = now_ns;
    }
    entry = gone_ns != 0 && gone_ns < record_ns ? processes.erase(entry) : std::next(entry);
  }
}

}  // namespace flame::agent::os

#pragma once

#include <algorithm>
#include <string>

#include "host/profiling/model/profile.h"

// What a profile from another tool may not say about its samples. Ids and times are then 0.
namespace flame::host::model {

inline constexpr uint32_t kUnknownCpu = UINT32_MAX;

enum class Field : uint8_t { kStack, kComm, kPid, kTid, kCpu, kTime, kModule };

inline bool is_folded_text(const Profile& profile) {
  return profile.origin.format == SourceFormat::kOwn && has_bare_stacks(profile);
}

inline bool has_field(const Profile& profile, Field field) {
  if (field == Field::kStack) return true;
  if (profile.origin.format == SourceFormat::kOwn) return !has_bare_stacks(profile);
  const auto any_thread = [&](auto member) {
    return std::ranges::any_of(profile.threads, [&](const Thread& t) { return t.*member != 0; });
  };
  const auto any_row = [&](auto column, uint64_t unknown) {
    return std::ranges::any_of(profile.measures, [&](const Measure& measure) {
      return std::ranges::any_of(measure.*column, [&](uint64_t cell) { return cell != unknown; });
    });
  };
  if (field == Field::kComm) return any_thread(&Thread::name);
  if (field == Field::kPid) return any_thread(&Thread::pid);
  if (field == Field::kTid) return any_thread(&Thread::tid);
  if (field == Field::kTime) return any_row(&Measure::time_ns, 0);
  if (field == Field::kModule) return !profile.modules.empty();
  return any_row(&Measure::cpu, kUnknownCpu) &&
         (!has_bare_stacks(profile) || any_row(&Measure::cpu, 0));
}

// "this perf script profile has no CPUs; ...", for a field that has_field() denies.
inline std::string lack_of_field(const Profile& profile, Field field) {
  constexpr std::pair<const char*, const char*> kWords[] = {
      {"stacks", "ip"},
      {"thread names", "comm"},
      {"process ids", "pid; a single id is read as a thread id"},
      {"thread ids", "tid"},
      {"CPUs", "cpu, after perf record --sample-cpu"},
      {"times", "time"},
      {"modules", "dso"}};
  const auto& [what, perf_field] = kWords[static_cast<size_t>(field)];
  const SourceFormat format = profile.origin.format;
  return "this " + std::string(name_of(format)) + " profile has no " + what +
         (format == SourceFormat::kPerfScript
              ? std::string("; add them with perf script -F +") + perf_field
              : "");
}

}  // namespace flame::host::model

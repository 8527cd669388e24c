#include "host/cli/recording_flags.h"

#include <fmt/format.h>

#include <span>

namespace flame::host::cli {
namespace {

void declare_each(Arguments& arguments, options::RecordingFlags& flags,
                  std::span<const options::RecordingFlag> table) {
  for (const options::RecordingFlag& flag : table) {
    const std::string names = flag.letter != 0 ? fmt::format("-{},--{}", flag.letter, flag.name)
                                               : fmt::format("--{}", flag.name);
    const auto declare = [&]<typename Value>(Value options::RecordingFlags::*field) {
      if constexpr (std::is_same_v<Value, bool>) {
        arguments.flag(names, flags.*field, flag.help);
      } else {
        arguments.option(names, flag.value_name, flags.*field, flag.help);
      }
    };
    std::visit(declare, flag.field);
  }
}

}  // namespace

void declare_target_flags(Arguments& arguments, options::RecordingFlags& flags,
                          const std::string& verb) {
  arguments.heading("What to " + verb + " (or -- COMMAND; default: the whole system)");
  declare_each(arguments, flags, options::kTargetFlags);
  arguments.after_dashes(flags.command);
}

void declare_recording_flags(Arguments& arguments, options::RecordingFlags& flags) {
  declare_target_flags(arguments, flags, "profile");
  arguments.heading("Sampling");
  declare_each(arguments, flags, options::kSamplingFlags);
  static bool always_on = false;
  arguments.flag("-g", always_on, "Ignored, since stacks are always recorded");
}

}  // namespace flame::host::cli

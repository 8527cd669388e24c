#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "host/profiling/model/profile_builder.h"

namespace flame::host::text {

inline constexpr std::string_view kUnknownName = "[unknown]";

// A frame as perf prints it, and bpftrace after it: "4011a6 main+0x16 (/usr/bin/app)".
struct PrintedFrame {
  uint64_t address = 0;
  std::string_view symbol;  // Without the offset; empty if there is none.
  std::string_view module;  // Likewise.
  bool inlined = false;
};

// Nothing unless the line starts with an address.
std::optional<PrintedFrame> parse_printed_frame(std::string_view line);

// "[kernel.kallsyms]", "[ext4]", "/boot/vmlinux", "/lib/modules/ext4.ko.xz"
bool is_kernel_module(std::string_view module);

// Adds printed frames, and their modules, to a profile.
class PrintedFrames {
 public:
  explicit PrintedFrames(model::ProfileBuilder& builder) : builder_(builder) {}

  model::FrameId add(const PrintedFrame& printed);

 private:
  model::ModuleId module(std::string_view path, bool named);

  model::ProfileBuilder& builder_;
  std::map<std::string, model::ModuleId, std::less<>> modules_;
};

}  // namespace flame::host::text

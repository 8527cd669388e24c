#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/model/profile_builder.h"

namespace flame::host::views {

// A profile written out by name. "f_[k]" is in the kernel, "f_[i]" is inlined, "lib+0x10" has no
// symbol, and a first frame of "[truncated]" cuts the stack.
class Sketch {
 public:
  Sketch() {
    profile().measures.push_back({.name = "cpu-clock", .frequency_hz = 99});
    profile().modules = {{"/usr/bin/app", "ab12", model::SymbolStatus::kDebugInfo},
                         {"[kernel]", "", model::SymbolStatus::kSymbols}};
  }

  // Each call is a thread of its own, at addresses of its own, so every view has to merge them.
  void add(std::string_view comm, const std::vector<std::string>& names, uint64_t weight) {
    model::Measure& measure = profile().measures[0];
    const auto serial = static_cast<uint32_t>(measure.size());
    model::StackId stack = model::kEmptyStack;
    for (const std::string& name : names) {
      stack = name == "[truncated]" ? builder_.truncated_root()
                                    : builder_.stack(stack, frame(name, serial));
    }
    measure.add({serial, builder_.thread({1, serial, builder_.string(comm)}), 0, stack, weight});
  }

  model::FrameId frame(std::string_view name, uint64_t address) {
    const bool kernel = name.ends_with("_[k]");
    const bool inlined = name.ends_with("_[i]");
    if (kernel || inlined) name.remove_suffix(4);
    return builder_.frame(
        {.function = builder_.string(name),
         .file = builder_.string("src/app.c"),
         .line = 7,
         .module = kernel ? 1U : 0U,
         .link_address = address,
         .kernel = kernel,
         .inlined = inlined,
         .kind = model::imported_kind(name, name.find("+0x") == std::string_view::npos)});
  }

  model::ProfileBuilder& builder() { return builder_; }
  model::Profile& profile() { return builder_.profile(); }
  const model::Measure& measure() { return profile().measures[0]; }

 private:
  model::ProfileBuilder builder_;
};

}  // namespace flame::host::views

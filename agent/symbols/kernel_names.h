#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/symbols/kernel_symbols.h"
#include "proto/recording.pb.h"

namespace flame::agent::output {
class RecordWriter;
}

namespace flame::agent::symbols {

// Writes the symbols that the host needs for kernel stacks, each one once, and follows modules as
// they are loaded and unloaded.
class KernelNames {
 public:
  // `root` is the directory that holds /proc and /sys.
  KernelNames(KernelSymbols symbols, output::RecordWriter& writer, std::string root = "");

  // Call before the sample is written. Calls `meanwhile` if it has to read kallsyms again.
  void announce(const wire::Sample& sample, uint64_t time_ns,
                const std::function<void()>& meanwhile = {});

  const KernelSymbols& symbols() const { return symbols_; }

 private:
  bool is_still_loaded(std::string_view module, uint64_t time_ns);
  // Returns whether they had changed.
  bool follow_modules(uint64_t time_ns, const std::function<void()>& meanwhile);
  void announce_image();
  void announce_symbol(const KernelSymbols::Symbol& symbol);
  const std::set<uint64_t>& announce_module(const std::string& name);

  KernelSymbols symbols_;
  output::RecordWriter& writer_;
  std::string root_;
  std::vector<bool> announced_;
  // A cache of addresses that need no more symbols, indexed by their low bits. Most lookups hit.
  std::array<uint64_t, 2048> settled_{};
  bool image_announced_ = false;
  std::map<std::string, std::set<uint64_t>> section_starts_;  // Of the modules announced.
  std::map<std::string, uint64_t> seen_loaded_ns_;
  uint64_t modules_checked_ns_ = 0;
  uint64_t last_unload_ns_ = 0;  // When it was noticed.
};

}  // namespace flame::agent::symbols

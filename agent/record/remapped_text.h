#pragma once

#include <functional>
#include <map>
#include <vector>

#include "agent/symbols/binary_catalog.h"
#include "agent/target/processes.h"
#include "agent/unwind/code_maps.h"
#include "proto/recording.pb.h"

namespace flame::agent::record {

// Finds code that a process has copied from a file to anonymous, hugetlb or memfd memory at the
// same address, as programs do to get huge pages. Memory counts as the file's only where its bytes
// are the file's, so a JIT's code does not, wherever it is put.
class RemappedText {
 public:
  // To be written after the mapping that they lie in.
  using Copies = std::vector<wire::Mapping>;

  // `meanwhile` is called periodically during slow work. Both must outlive this.
  RemappedText(symbols::BinaryCatalog& catalog, const std::function<void()>& meanwhile)
      : catalog_(catalog), meanwhile_(meanwhile) {}

  // Takes every Mapping, ThreadName and Fork that is written.
  void observe(const wire::Record& record, uint64_t time_ns);
  // For a mapping that the kernel has just reported, whose own file is `binary`, if any. Call it
  // before `observe`.
  Copies find_in_new(const target::CodeMapping& mapping, uint32_t binary);
  // For a process whose earlier mappings were not seen.
  Copies find_in_running(const target::ProcessSnapshot& process);
  // Memory can be made executable before it is filled, so a sample prompts another look.
  Copies find_before_sample(uint32_t pid, uint64_t time_ns);
  // Whether there was memory to compare that the agent may not read.
  bool was_refused() const { return was_refused_; }

 private:
  // Where some of a file's code would be.
  using Place = unwind::MappedCode;
  struct Unfilled {
    target::CodeMapping memory;
    uint32_t binary = 0;
    uint64_t next_look_ns = 0;
  };
  class Comparison;

  bool compare_with_earlier_code(const target::CodeMapping& memory, uint32_t binary,
                                 Copies& copies);
  void add_places_beside(const target::CodeMapping& file, std::vector<Place>& places);
  void add_places_of_program(pid_t pid, pid_t tid, std::vector<Place>& places);

  symbols::BinaryCatalog& catalog_;
  const std::function<void()>& meanwhile_;
  unwind::CodeMaps file_code_;  // It stays when memory with no ELF file replaces it.
  std::multimap<uint32_t, Unfilled> unfilled_;  // By pid.
  bool was_refused_ = false;
};

}  // namespace flame::agent::record

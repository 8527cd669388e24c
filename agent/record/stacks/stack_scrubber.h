#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace flame::agent::stacks {

// Blanks the words of a stack copy that no unwinder can use: all but zeros, code addresses and
// addresses further up the stack. The rest is the program's data, which makes up three quarters of
// a compressed CPython sample and is where its secrets are.
//
// The code ranges of all processes are merged, since keeping a word too many costs only bytes. But
// those of exited processes must be dropped, or in time every word would look like an address.
class StackScrubber {
 public:
  // Not zero, which as a return address would end a stack as if it were complete.
  static constexpr uint64_t kBlank = 1;

  void add_code(uint32_t pid, uint64_t start, uint64_t length);
  void on_fork(uint32_t parent_pid, uint32_t pid);
  void on_exec(uint32_t pid) { processes_.erase(pid); }
  bool knows(uint32_t pid) const { return processes_.contains(pid); }

  bool is_due_a_sweep() const { return changes_ > kChangesBetweenSweeps + 4 * swept_processes_; }
  // Drops the code of exited processes; see forget_gone.
  void sweep(uint64_t record_ns, uint64_t now_ns, const std::function<bool(uint32_t)>& is_gone);

  // `Word` is uint32_t or uint64_t, to match the task.
  template <typename Word = uint64_t>
  void scrub(std::string& stack, uint64_t stack_pointer);
  // Also keeps the addresses from `first` to `last`, which point into another part of the stack.
  template <typename Word = uint64_t>
  void scrub(std::string& stack, uint64_t stack_pointer, uint64_t first, uint64_t last);
  template <typename Word = uint64_t>
  void scrub_registers(std::string& registers, uint64_t stack_pointer, uint64_t pc) const;
  // Drops most of what follows a scrubbed stack's last address: on a main thread, the environment.
  template <typename Word = uint64_t>
  static void trim(std::string& stack, uint64_t stack_pointer);

 private:
  // A bit for each 64 KiB, by address bits 16 to 35. Pointer authentication alters none of those.
  static constexpr int kGranuleShift = 16;
  static constexpr uint32_t kGranules = 1 << 20;
  static constexpr size_t kChangesBetweenSweeps = 512;
  static constexpr size_t kPieceBytes = 256;
  static constexpr size_t kPieces = 128;

  struct Process {
    std::vector<uint64_t> ranges;  // Sorted. The first granule, and below it how many follow.
    uint64_t gone_ns = 0;
  };

  // Most of a stack is unchanged since the last sample, and comparing is faster than scrubbing.
  struct Piece {
    uint64_t address = 0;
    uint64_t key = 0;  // What else the outcome depends on.
    std::array<char, kPieceBytes> before{}, after{};
  };

  void mark(uint64_t range);
  bool is_code(uint64_t word) const;
  template <typename Word>
  void scrub_words(std::span<char> bytes, uint64_t address) const;
  template <typename Word>
  void scrub_piece(char* bytes, uint64_t address);

  std::vector<uint32_t> has_code_ = std::vector<uint32_t>(kGranules / 32);
  uint64_t code_version_ = 0;  // Changes with has_code_.
  std::vector<Piece> pieces_ = std::vector<Piece>(kPieces);
  std::map<uint32_t, Process> processes_;
  size_t changes_ = 0;
  size_t swept_processes_ = 0;  // How many survived the last sweep.
};

}  // namespace flame::agent::stacks

#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "bench/unwinding/truth/machine.h"
#include "bench/unwinding/truth/trace.h"
#include "common/base/unique_fd.h"

namespace flame::truth {

// A program under qemu-user, driven through its gdb stub. It starts stopped.
class Emulator {
 public:
  // `command` is qemu, its options, the program and its arguments.
  Emulator(const Machine& machine, std::vector<std::string> command);

  const Registers& registers() const { return registers_; }
  // Whether the last stop was for a signal, which the next step delivers.
  bool has_signal() const { return signal_ != 0; }

  // These throw if the program ends.
  void step();
  void step_over(uint32_t code);  // The same, for an instruction that may be a store-exclusive.
  void run_to(std::span<const uint64_t> addresses);
  void step_from(uint64_t address);

  // Shorter than asked where the mapping ends.
  std::string read(uint64_t address, size_t bytes) const;
  uint64_t word_at(uint64_t address) const;
  std::vector<Module> modules() const;

 private:
  struct Child {
    pid_t pid = 0;
    ~Child();
  };

  void start(const std::vector<std::string>& command);
  void connect(const std::string& path);
  std::string ask(const std::string& request);
  void resume(const std::string& request);
  void read_registers();

  const Machine& machine_;
  uint64_t guest_base_;  // Where the program's address 0 is in qemu's own memory.
  Child child_;
  base::UniqueFd socket_;
  bool owes_acknowledgement_ = false;
  Registers registers_;
  int signal_ = 0;
};

}  // namespace flame::truth

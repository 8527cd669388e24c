#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/base/unique_fd.h"
#include "tests/support/process.h"

namespace flame::test {

inline constexpr char kToken[] = "a-token-for-the-test-boards";

enum class Cycles { kSample, kDoNotSample, kUnknown };

// What is true of a board by the way that tests/boards/boot makes it.
struct BoardModel {
  std::string_view name;
  std::string_view arch;    // "native" for this machine
  std::string_view kernel;  // how `uname -r` starts
  Cycles cycles;
  bool stands_for_arch = false;  // runs the cases that depend on the architecture alone

  // Built as the stock defconfig is, with no tracepoints or uprobes. This kernel also gives only
  // the innermost frame of its own stacks, and none at a switch.
  bool has_c910_kernel() const { return name.starts_with("riscv64-5.10"); }
  bool has_two_cpus() const { return name.ends_with("-smp"); }
  // Of 256 bits.
  bool has_vectors() const { return name == "riscv64-no-pmu" || name == "aarch64-sve"; }
};

// A free port of 127.0.0.1, kept from other programs by a socket that is bound but not listening.
// QEMU can still take it, since both set SO_REUSEADDR.
class ReservedPort {
 public:
  ReservedPort();
  int number() const { return number_; }
  std::string address() const;

 private:
  base::UniqueFd socket_;
  int number_ = 0;
};

// A running board with the agent and the stripped workloads on its PATH. All the cases share one
// boot, so each leaves it as it found it. The model "local" is this machine.
class Board {
 public:
  // Of an emulated board: the first has root's agent, and the second is free for a case's own.
  static constexpr int kAgentPort = 7000;
  static constexpr int kSparePort = 7001;

  // Throws flame::Error for an unknown name or a failed boot.
  explicit Board(std::string_view name);

  const BoardModel& model() const { return model_; }
  bool emulated() const { return qemu_ != nullptr; }
  // As flamehost takes them.
  std::string address() const;
  std::string spare_address() const { return spare_port_.address(); }
  std::string workload_path(std::string_view name) const;

  // One line for the shell, run as root on an emulated board.
  RunResult run(const std::string& command) const;
  // Returns standard output, and throws flame::Error unless the status is 0.
  std::string output_of(const std::string& command) const;
  std::string fetch(const std::string& path) const { return output_of("cat " + path); }
  void wait_until(const std::string& condition) const;
  void wait_for_listener(int port) const;
  // What the kernel has logged as a warning or worse since the last call.
  std::string take_kernel_warnings() const;
  // The console, and the agent's output if the board still answers.
  std::string logs() const;

 private:
  void boot();

  const BoardModel& model_;
  ReservedPort agent_port_;
  ReservedPort spare_port_;
  ReservedPort command_port_;
  std::unique_ptr<Process> qemu_;
};

// The board that this run of the tests was started for.
Board& board();

// A command running in the background on the board, until this is destroyed.
class BoardJob {
 public:
  explicit BoardJob(const std::string& command);
  BoardJob(const BoardJob&) = delete;
  BoardJob& operator=(const BoardJob&) = delete;
  ~BoardJob();

  const std::string& pid() const { return pid_; }

 private:
  std::unique_ptr<Process> local_;
  std::string pid_;
};

}  // namespace flame::test

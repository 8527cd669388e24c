#pragma once

#include <sys/types.h>

#include <chrono>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/unique_fd.h"

namespace flame::test {

using Arguments = std::vector<std::string>;

struct RunOptions {
  // Changes to the test's own environment; std::nullopt removes a variable.
  std::map<std::string, std::optional<std::string>> environment;
  std::string input;
  std::string directory;
  // For each wait. Generous, since it only turns a hang into a failure.
  std::chrono::milliseconds timeout = std::chrono::seconds(120);
};

struct RunResult {
  int status = 0;  // 128 + N after signal N, as in a shell
  std::string out;
  std::string err;
};

// For a failure's message: EXPECT_EQ(result.status, 0) << result;
std::ostream& operator<<(std::ostream& stream, const RunResult& result);

// A running program. It is killed when this is destroyed, or when the thread that started it dies.
// Its output collects in memory files, so it never blocks on a test that is not reading.
class Process {
 public:
  // A bare name in arguments[0] is looked up in PATH. One that cannot be run exits with 127.
  explicit Process(const Arguments& arguments, const RunOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  void signal(int number);
  std::string out() const;
  std::string err() const;

  // The first whole line holding `text`, on either stream. Throws flame::Error, quoting the output,
  // if the program ends or the timeout passes first.
  std::string wait_for_line(std::string_view text);
  // Throws likewise when the timeout passes.
  RunResult wait();

 private:
  bool ends_within(std::chrono::milliseconds time);
  [[noreturn]] void fail(const std::string& what) const;

  std::string name_;
  std::chrono::milliseconds timeout_;
  base::UniqueFd out_;
  base::UniqueFd err_;
  base::UniqueFd exit_event_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

RunResult run(const Arguments& arguments, const RunOptions& options = {});
// Returns standard output, and throws flame::Error unless the status is 0.
std::string output_of(const Arguments& arguments, const RunOptions& options = {});

}  // namespace flame::test

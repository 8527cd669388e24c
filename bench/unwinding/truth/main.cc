// Records the true stack at every instruction of a program, and judges the unwinder against it.
// bench/unwinding/truth/run builds the programs and calls this.
#include <fmt/core.h>

#include <exception>
#include <span>

#include "bench/unwinding/truth/judge.h"
#include "bench/unwinding/truth/tracer.h"
#include "common/base/error.h"

namespace flame::truth {
namespace {

constexpr char kUsage[] =
    "usage: unwind_truth trace TRACE ARCH [SETTING=NUMBER...] -- QEMU [OPTION...] PROGRAM...\n"
    "       unwind_truth judge TRACE stripped|unstripped\n"
    "The settings are vector-bytes, max-steps, patience, root-function and go-main.\n"
    "A judgement counts the right, truncated, false and erased stacks and the steps.\n"
    "The faults follow that line.";

void set(TraceOptions& options, const std::string& setting) {
  const size_t equals = setting.find('=');
  if (equals == std::string::npos) throw base::UsageError(kUsage);
  const std::string name = setting.substr(0, equals);
  const uint64_t value = std::stoull(setting.substr(equals + 1), nullptr, 0);
  if (name == "vector-bytes") {
    options.vector_bytes = value;
  } else if (name == "max-steps") {
    options.max_steps = value;
  } else if (name == "patience") {
    options.patience = value;
  } else if (name == "root-function") {
    options.root_function = value;
  } else if (name == "go-main") {
    options.go_main = value;
  } else {
    throw base::UsageError(kUsage);
  }
}

void trace_command(const std::vector<std::string>& words) {
  TraceOptions options = {.arch = arch::arch_named(words[2])};
  const auto dashes = std::find(words.begin() + 3, words.end(), "--");
  if (options.arch == arch::Arch::kUnknown || words.end() - dashes < 3)
    throw base::UsageError(kUsage);
  for (const std::string& setting : std::span(words.begin() + 3, dashes)) set(options, setting);
  options.command.assign(dashes + 1, words.end());
  save(trace_program(options), words[1]);
}

void judge_command(const std::vector<std::string>& words) {
  if (words[2] != "stripped" && words[2] != "unstripped") throw base::UsageError(kUsage);
  const Trace trace = load(words[1]);
  const Judgement judgement =
      judge_trace(trace, words[2] == "stripped" ? Files::kStripped : Files::kUnstripped);
  for (const size_t count : judgement.counts) fmt::print("{} ", count);
  fmt::print("{}\n", trace.steps);
  for (const std::string& fault : judgement.faults) fmt::print("{}\n", fault);
}

}  // namespace
}  // namespace flame::truth

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() > 3 && words[0] == "trace") {
    flame::truth::trace_command(words);
  } else if (words.size() == 3 && words[0] == "judge") {
    flame::truth::judge_command(words);
  } else {
    throw flame::base::UsageError(flame::truth::kUsage);
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "unwind_truth: {}\n", error.what());
  return 1;
}

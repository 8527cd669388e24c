#include <array>

#include "host/scores/import/logs/programs.h"

namespace flame::host::scores::logs {
namespace {

struct Test {
  std::string_view label, printed_unit, probe, program, metric, unit;
  double divisor;
};
constexpr std::array<Test, 2> kTests = {
    {{"dhrystone 2 using register variables", "lps", "dhrystone", "Dhrystone 2.1 (UnixBench)",
      "dmips", "DMIPS", kDhrystonesPerDmips},
     {"double-precision whetstone", "mwips", "whetstone", "Whetstone (UnixBench)", "mwips", "MWIPS",
      1}}};

// A result is printed with its unit, then again in the table of indices, which is often all that
// gets pasted.
void read_test(const Test& test, const Lines& lines, Findings& findings) {
  Score score{.probe = std::string(test.probe), .program = std::string(test.program)};
  std::optional<double> previous;
  for (const Line& line : lines) {
    if (const Text rest = line.after("running");
        rest && line.after_any({"parallel copy", "parallel copies"})) {
      score.threads = line.threads(*rest);
    }
    const Text rest = line.after(test.label);
    if (!rest || !starts_with_digit(*rest)) continue;
    std::optional<double> value;
    if (line.after(test.printed_unit)) {
      previous = value = line.value(*rest);
    } else if (const Words row = line.columns(*rest, 3); !row.empty()) {
      value = line.value(row[1]);
      if (value == previous) continue;
    }
    if (value) *value /= test.divisor;
    findings.add(line, score, test.metric, test.unit, value);
  }
}

}  // namespace

void read_unixbench(const Lines& lines, Findings& findings) {
  for (const Test& test : kTests) read_test(test, lines, findings);
  for (const Line& line : lines) {
    if (line.starts("count|")) {
      findings.warn(line,
                    "a bare UnixBench count has no duration; give the report of its Run script");
    }
  }
}

}  // namespace flame::host::scores::logs

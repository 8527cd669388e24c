// The lines and instructions of a stripped program. The shares are those in hot_lines.c.

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "common/arch/arch.h"
#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

using Json = nlohmann::json;
using Annotate = ArchTest;

struct Dialect {
  std::string register_prefix;
  std::string call;
  std::string add = "add ";
};

Dialect dialect_of(std::string_view arch) {
  if (arch == "native") arch = arch::arch_name(arch::kNativeArch);
  if (arch == "riscv64") return {",a", "jal "};
  if (arch == "armv7") return {", r", "bl ", "adds"};
  return arch == "aarch64" ? Dialect{", x", "bl "} : Dialect{",%r", "call "};
}

bool json_has(const Json& text, const std::string& part) {
  return text.get<std::string>().find(part) != std::string::npos;
}

TEST_F(Annotate, FindsTheHotLineAndItsInstructions) {
  const std::string symbols = unstripped_workloads(board().model().arch);
  const std::string recording = new_recording_path();
  const RunResult recorded =
      flamehost({"connect", board().address(), "-F", kFrequencyHz, "-o", recording, "-s", symbols,
                 "--", board().workload_path("hot-lines"), "40"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  const RunResult result = flamehost({"annotate", recording, "crunch", "-s", symbols, "--json"});
  ASSERT_EQ(result.status, 0) << result;

  const Json function = Json::parse(result.out).at("functions").at(0);
  const Json& lines = function.at("lines");
  const double total = function.at("total");
  ASSERT_GE(total, 200) << result;
  ASSERT_GE(lines.size(), 3U) << result;
  EXPECT_TRUE(json_has(lines[0].at("text"), "the hot line")) << lines;
  std::map<std::string, double> percent;
  for (const Json& line : lines) {
    for (const auto& [mark, part] :
         {std::pair{"70%", "self"}, {"20%", "calls"}, {"10%", "inlined"}}) {
      if (json_has(line.at("text"), mark))
        percent[part] = 100 * line.at(part).get<double>() / total;
    }
  }
  fmt::print("  of {} samples: {:.1f}% for 70%, {:.1f}% for 20%, {:.1f}% for 10%\n", total,
             percent["self"], percent["calls"], percent["inlined"]);
  // The three loops have the same instructions, but a real core's speed depends on alignment too.
  EXPECT_NEAR(percent["self"], 70, 15);
  EXPECT_NEAR(percent["calls"], 20, 12);
  EXPECT_NEAR(percent["inlined"], 10, 8);

  const Dialect dialect = dialect_of(board().model().arch);
  int additions = 0;
  uint64_t on_hot_line = 0;
  uint64_t under_call = 0;
  for (const Json& instruction : function.at("instructions")) {
    const Json& text = instruction.at("text");
    if (json_has(text, dialect.call) && json_has(text, "<spin>")) {
      under_call += instruction.at("calls").get<uint64_t>();
    }
    if (instruction.at("line") != lines[0].at("line")) continue;
    on_hot_line += instruction.at("total").get<uint64_t>();
    additions += json_has(text, dialect.add) && json_has(text, dialect.register_prefix);
  }
  EXPECT_GE(additions, 15) << result;
  EXPECT_EQ(on_hot_line, lines[0].at("total"));
  EXPECT_NEAR(100 * static_cast<double>(under_call) / total, percent["calls"], 1) << result;
}

}  // namespace
}  // namespace flame::test

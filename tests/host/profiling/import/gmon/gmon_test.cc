#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "common/base/strings.h"
#include "host/profiling/import/gmon/estimate.h"
#include "tests/support/errors.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

using Stacks = std::map<std::vector<size_t>, uint64_t>;

Stacks estimated(const std::vector<uint64_t>& self, const std::vector<host::gmon::Calls>& calls) {
  Stacks stacks;
  host::gmon::estimate_stacks(self, calls, [&](std::span<const size_t> stack, uint64_t weight) {
    stacks[{stack.rbegin(), stack.rend()}] += weight;
  });
  return stacks;
}

TEST(Estimate, ChargesCallersByTheirCalls) {
  EXPECT_EQ(estimated({0, 7, 0, 400}, {{0, 1, 1}, {0, 2, 1}, {1, 3, 30}, {2, 3, 10}, {3, 3, 99}}),
            (Stacks{{{0, 1}, 7}, {{0, 1, 3}, 300}, {{0, 2, 3}, 100}}));
}

TEST(Estimate, ChargesACycleToThoseWhoEnterIt) {
  EXPECT_EQ(estimated({0, 0, 0, 400}, {{0, 2, 3}, {1, 3, 1}, {2, 3, 50}, {3, 2, 50}}),
            (Stacks{{{0, 2, 3}, 300}, {{1, 3}, 100}}));
}

TEST(Estimate, KeepsEveryWeightAndItsBoundInAGraphOfCountlessPaths) {
  constexpr size_t kFunctions = 120;
  std::mt19937 random(7);
  std::vector<uint64_t> self(kFunctions);
  for (uint64_t& weight : self) weight = random() % 1'000'000;
  std::vector<host::gmon::Calls> calls = {{50, 45, 3}, {90, 90, 3}};
  for (size_t callee = 4; callee < kFunctions; ++callee) {
    for (size_t back = 1; back <= 4; ++back) calls.push_back({callee - back, callee, 1 + back});
  }
  const Stacks stacks = estimated(self, calls);
  EXPECT_LE(stacks.size(), host::gmon::kMaxEstimatedStacks + kFunctions);
  std::vector<uint64_t> at_leaves(kFunctions);
  for (const auto& [stack, weight] : stacks) at_leaves[stack.back()] += weight;
  EXPECT_EQ(at_leaves, self);
}

TEST(Estimate, GivesUpOnCallsTooDeepAndManyToFollow) {
  std::vector<host::gmon::Calls> chain(8000);
  for (size_t caller = 0; caller < chain.size(); ++caller) chain[caller] = {caller, caller + 1, 1};
  const std::vector<uint64_t> self(chain.size() + 1, 1);
  EXPECT_THAT(error_of([&] { host::gmon::estimate_stacks(self, chain, [](auto, auto) {}); }),
              HasSubstr("steps to follow"));
}

struct Build {
  std::string name;
  std::string toolchain;  // Empty for the workstation's own.
  std::string linking;
  std::string emulator;
};

class Gmon : public testing::Test {
 protected:
  static std::string tool(const Build& build, const std::string& name) {
    return build.toolchain.empty() ? name : build.toolchain + "-" + name;
  }

  void compile(const Build& build, const std::string& output, const std::string& flag = "-g") {
    output_of(
        {tool(build, "gcc"), "-O2", "-pg", "-fno-optimize-sibling-calls", flag, build.linking,
         source_path("tests/host/profiling/import/gmon/fixtures/call_counts.c"), "-o", output},
        user_.options());
  }

  void compile_and_run(const Build& build = {.linking = "-pie"}) {
    compile(build, "app");
    Arguments command = {"./app"};
    if (!build.emulator.empty()) command = {build.emulator, "-L", "/usr/" + build.toolchain, "app"};
    output_of(command, user_.options());
  }

  RunResult report(Arguments more) {
    more.insert(more.begin(), {"report", "gmon.out"});
    return user_.flamehost(more);
  }

  // By name, from "functions" or "call_graph".
  std::map<std::string, Json> entries(const std::string& list) {
    const RunResult result = report({"-s", "app", "--json", "--callers"});
    EXPECT_EQ(result.status, 0) << result;
    std::map<std::string, Json> by_name;
    const Json whole = Json::parse(result.out);
    for (const Json& entry : whole.at(list)) by_name[entry.at("name")] = entry;
    return by_name;
  }

  // The words of each line.
  std::vector<std::vector<std::string>> gprof(const Build& build, const std::string& flag) {
    const std::string text = output_of({tool(build, "gprof"), "-b", flag, "app"}, user_.options());
    std::vector<std::vector<std::string>> lines;
    for (const std::string_view line : base::split(text, "\n")) {
      const std::vector<std::string_view> words = base::split(line, " ");
      lines.emplace_back(words.begin(), words.end());
    }
    return lines;
  }

  // Replaces the ticks of a 64-bit gmon.out by `bins` equal bins.
  void set_histogram(uint32_t bins, uint16_t ticks) {
    constexpr size_t kCountAt = 37;
    constexpr size_t kBinsAt = 61;
    std::string bytes = read_file(user_.home() / "gmon.out");
    uint32_t earlier = 0;
    std::memcpy(&earlier, &bytes[kCountAt], sizeof earlier);
    std::memcpy(&bytes[kCountAt], &bins, sizeof bins);
    const std::vector<uint16_t> counts(bins, ticks);
    bytes.replace(kBinsAt, earlier * 2, reinterpret_cast<const char*>(counts.data()), bins * 2);
    write_file(user_.home() / "gmon.out", bytes);
  }

  Workstation user_;
};

class GmonOfEachBoard : public Gmon, public testing::WithParamInterface<Build> {};

TEST_P(GmonOfEachBoard, HasTheTrueCallsAndGprofsTimes) {
  compile_and_run(GetParam());
  const std::map<std::string, Json> functions = entries("functions");
  const std::map<std::string, int> true_calls = {
      {"checksum", 1200}, {"is_idle", 400}, {"parse", 200}, {"send_reply", 200},
      {"descend", 200},   {"ping", 400},    {"pong", 400}};
  for (const auto& [name, calls] : true_calls) EXPECT_EQ(functions.at(name).at("calls"), calls);
  EXPECT_EQ(functions.at("descend").at("recursive_calls"), 800);

  // gprof prints hundredths, and gives a bin's ticks a little more or less than their number.
  const auto expect_seconds = [](const Json& microseconds, double seconds, const auto& name) {
    EXPECT_NEAR(microseconds.get<double>() / 1e6, seconds, 0.016 + 0.03 * seconds) << name;
  };
  size_t compared = 0;
  for (const auto& words : gprof(GetParam(), "-p")) {
    if (words.size() != 7 || !true_calls.contains(words[6])) continue;
    EXPECT_EQ(functions.at(words[6]).at("calls"), std::stoi(words[3]));
    expect_seconds(functions.at(words[6]).at("self"), std::stod(words[2]), words[6]);
    ++compared;
  }
  // "[3] 42.3 0.07 0.32 200 parse [3]". The lines of a cycle are longer.
  for (const auto& words : gprof(GetParam(), "-q")) {
    if (words.size() != 7 || !words[0].starts_with('[') || !true_calls.contains(words[5])) continue;
    expect_seconds(functions.at(words[5]).at("total"), std::stod(words[2]) + std::stod(words[3]),
                   words[5]);
    ++compared;
  }
  EXPECT_EQ(compared, 7 + 5);
  EXPECT_GT(functions.at("checksum").at("self"), 0);

  std::map<std::string, int> callers;
  const Json checksum = entries("call_graph").at("checksum");
  for (const Json& arc : checksum.at("callers")) callers[arc.at("name")] = arc.at("calls");
  EXPECT_EQ(callers, (decltype(callers){{"parse", 600}, {"pong", 400}, {"send_reply", 200}}));
}

INSTANTIATE_TEST_SUITE_P(
    , GmonOfEachBoard,
    testing::Values(Build{"native", "", "-no-pie"},
                    Build{"riscv64", "riscv64-linux-gnu", "-pie", "qemu-riscv64"},
                    Build{"aarch64", "aarch64-linux-gnu", "-static", "qemu-aarch64"},
                    Build{"armv7", "arm-linux-gnueabihf", "-pie", "qemu-arm"}),
    [](const auto& each) { return each.param.name; });

TEST_F(Gmon, SharesABinAmongTheFunctionsThatItStraddles) {
  compile_and_run();
  set_histogram(/*bins=*/50, /*ticks=*/1000);
  const std::map<std::string, Json> functions = entries("functions");
  size_t compared = 0;
  for (const auto& words : gprof({}, "-p")) {
    if (words.size() != 7 || !std::isdigit(words[0][0])) continue;
    const double seconds = std::stod(words[2]);
    EXPECT_NEAR(functions.at(words[6]).at("self").get<double>() / 1e6, seconds, 0.03 * seconds)
        << words[6];
    ++compared;
  }
  EXPECT_EQ(compared, 7);
  const Json whole = Json::parse(report({"-s", "app", "--json"}).out);
  EXPECT_EQ(whole.at("samples"), 50'000);
  EXPECT_EQ(whole.at("total"), 500'000'000);
}

TEST_F(Gmon, RefusesTicksAllOverMemory) {
  compile_and_run();
  set_histogram(/*bins=*/2000, /*ticks=*/1);
  const std::string bytes = read_file(user_.home() / "gmon.out");
  constexpr size_t kHistogramAt = 20;
  constexpr size_t kHighAt = 9;
  std::string wide = bytes.substr(kHistogramAt);
  wide[kHighAt + 3] = 0x7f;
  write_file(user_.home() / "gmon.out", bytes + wide);
  EXPECT_THAT(report({"-s", "app"}).err, HasSubstr("gmon.out cannot be read: over 250000"));
}

TEST_F(Gmon, ShowsCallsOfARunTooShortToBeSampled) {
  compile_and_run();
  set_histogram(/*bins=*/50, /*ticks=*/0);
  const std::string text = report({"-s", "app", "--callers"}).out;
  EXPECT_THAT(text, HasSubstr("200+800  descend"));
  EXPECT_THAT(text, HasSubstr("600/1200      parse"));
}

TEST_F(Gmon, IsCalledAnEstimateInEveryOutput) {
  compile_and_run();
  EXPECT_THAT(report({"-s", "app"}).out, HasSubstr("stacks estimated"));
  EXPECT_EQ(Json::parse(report({"-s", "app", "--json"}).out).at("stacks_estimated"), true);
  for (const char* graph : {"graph.svg", "graph.html"}) {
    ASSERT_EQ(user_.flamehost({"flame", "gmon.out", "-s", "app", "-o", graph}).status, 0);
    EXPECT_THAT(read_file(user_.home() / graph), HasSubstr("are an estimate")) << graph;
  }
  const auto exported = [&](const char* format) {
    return user_.flamehost({"export", "gmon.out", "-s", "app", "-f", format});
  };
  EXPECT_THAT(exported("folded").err, HasSubstr("are an estimate"));
  EXPECT_THAT(exported("speedscope").out, HasSubstr("(estimated stacks)"));
  EXPECT_THAT(user_.flamehost({"report", "-"}, {.input = exported("pprof").out}).out,
              HasSubstr("stacks estimated"));
  EXPECT_THAT(user_.flamehost({"report", "-"}, {.input = exported("perf-script").out}).err,
              HasSubstr("are an estimate"));
  EXPECT_THAT(user_.flamehost({"annotate", "gmon.out", "checksum", "-s", "app"}).err,
              HasSubstr("no addresses or lines"));
}

TEST_F(Gmon, NeedsTheOneProgramThatWroteIt) {
  compile_and_run();
  const auto refusal = [&](const Arguments& arguments) {
    const RunResult result = report(arguments);
    EXPECT_EQ(result.status, 1) << result;
    return result.err;
  };
  EXPECT_THAT(refusal({}), HasSubstr("-s PROGRAM"));
  output_of({"strip", "app", "-o", "stripped"}, user_.options());
  EXPECT_THAT(refusal({"-s", "stripped"}), HasSubstr("it is stripped"));
  compile({.linking = "-pie"}, "other", "-O0");
  EXPECT_THAT(refusal({"-s", "other"}), HasSubstr("its code does not end at"));

  write_file(user_.home() / "staging/app", read_file(user_.home() / "app"));
  EXPECT_EQ(report({"-s", "."}).status, 0) << "copies of one build are one program";
  EXPECT_TRUE(std::filesystem::exists(user_.home() / "cache/flamehost/trees"))
      << "the tree's index is kept";
  compile({.linking = "-pie"}, "twin", "-Wl,--build-id=0x0123456789abcdef");
  EXPECT_THAT(refusal({"-s", "."}), HasSubstr("2 programs match"));

  const std::string whole = read_file(user_.home() / "gmon.out");
  for (const size_t length : {size_t{12}, size_t{40}, size_t{100}, whole.size() - 3}) {
    write_file(user_.home() / "gmon.out", whole.substr(0, length));
    EXPECT_THAT(refusal({"-s", "app"}), HasSubstr("is truncated")) << length;
  }
}

}  // namespace
}  // namespace flame::test

// The static agents' STREAM loops, against what their compiler makes of the original's.

#include <gmock/gmock.h>

#include <sstream>

#include "common/base/strings.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

constexpr const char* kAgentArchs[] = {FLAME_AGENT_ARCHS};

// As the original has them: over static arrays of a fixed size, and timed in rounds.
constexpr const char* kOriginalLoops = R"(
  #define N 10000000
  static double a[N], b[N], c[N];
  void timer(double*, double*, double*);
  void rounds(void) {
    for (int k = 0; k < 10; k++) {
      timer(a, b, c);
      for (long j = 0; j < N; j++) b[j] = 3.0 * c[j];
      timer(a, b, c);
      for (long j = 0; j < N; j++) c[j] = a[j] + b[j];
      timer(a, b, c);
      for (long j = 0; j < N; j++) a[j] = b[j] + 3.0 * c[j];
    }
  })";

using Loop = std::vector<std::string>;  // Its mnemonics.

// The innermost ones, in order.
std::vector<Loop> loops_of(const std::string& triplet, const std::string& file,
                           const std::string& function) {
  std::istringstream listing(output_of(
      {triplet + "-objdump", "-C", "--no-show-raw-insn", "--disassemble=" + function, file}));
  std::vector<Loop> loops;
  std::vector<std::string> addresses;
  Loop mnemonics;
  for (std::string line; std::getline(listing, line);) {
    const std::vector<std::string_view> words =
        base::split(std::string_view(line).substr(0, line.find('<')), " \t,");
    if (words.size() < 3 || !words[0].ends_with(':')) continue;
    addresses.emplace_back(words[0]);
    mnemonics.emplace_back(words[1].substr(0, words[1].find('.')));
    if (words[1] != "bne" && words[1] != "b.ne" && words[1] != "bne.n" && words[1] != "jne")
      continue;
    const auto start = std::ranges::find(addresses, std::string(words.back()) + ':');
    if (start == addresses.end()) continue;
    loops.emplace_back(mnemonics.begin() + (start - addresses.begin()), mnemonics.end());
    addresses.clear();
    mnemonics.clear();
  }
  return loops;
}

using StreamLoops = ::testing::TestWithParam<const char*>;

TEST_P(StreamLoops, HaveTheInstructionsOfTheOriginals) {
  const std::string arch = GetParam();
  const std::string triplet = arch == "armv7" ? "arm-linux-gnueabihf" : arch + "-linux-gnu";
  const TempDir directory;
  output_of({triplet + "-gcc", "-O2", "-c", "-xc", "-", "-o", directory / "original.o"},
            {.input = kOriginalLoops});
  const std::vector<Loop> original = loops_of(triplet, directory / "original.o", "rounds");
  ASSERT_EQ(original.size(), 3U);
  for (size_t index = 0; const std::string kernel : {"scale", "add", "triad"}) {
    EXPECT_THAT(loops_of(triplet, build_path("agents/" + arch + "/bin/flameagent"),
                         "flame::agent::probes::(anonymous namespace)::stream_" + kernel +
                             "(double*, double*, double*)"),
                ::testing::ElementsAre(::testing::UnorderedElementsAreArray(original[index++])))
        << kernel;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, StreamLoops, ::testing::ValuesIn(kAgentArchs),
                         [](const auto& arch) { return std::string(arch.param); });

}  // namespace
}  // namespace flame::test

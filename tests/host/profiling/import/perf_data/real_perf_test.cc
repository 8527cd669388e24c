// This machine's perf records stripped workloads.

#include <elf.h>
#include <gtest/gtest.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdio>
#include <sstream>

#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

constexpr char kWholeStacks[] = "--call-graph=dwarf,32768";

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

class RealPerf : public ::testing::Test {
 protected:
  void SetUp() override {
    const RunResult trial = perf_record({"-N", "-B", "-e", "cpu-clock:u", "-o", "trial", "true"});
    if (trial.status != 0) GTEST_SKIP() << "perf cannot record here: " << trial.err;
  }

  RunResult perf(const Arguments& arguments) const {
    return run(Arguments{"perf"} + arguments, user_.options());
  }

  // Watching for BPF programs makes perf a second slower to end.
  RunResult perf_record(const Arguments& arguments) const {
    return perf(Arguments{"record", "--no-bpf-event"} + arguments);
  }

  // Returns standard output.
  std::string record(const Arguments& flags, const std::string& workload,
                     const std::string& seconds) const {
    const RunResult result = perf_record(Arguments{"-e", "cpu-clock:u", "-F", "999"} + flags +
                                         Arguments{stripped_workloads() + "/" + workload, seconds});
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

  // A loaded machine gives few samples a second.
  FoldedStacks gather(const Arguments& flags, const std::string& workload) {
    FoldedStacks stacks;
    for (int round = 0; round < 20 && stacks.total() < 1500; ++round) {
      record(flags, workload, "2");
      const FoldedStacks part = folded();
      EXPECT_EQ(part.total(), periods_by_perf("cpu-clock:u").size());
      stacks.add(part);
    }
    return stacks;
  }

  FoldedStacks folded(const Arguments& flags = {"perf.data", "-s", unstripped_workloads()},
                      const std::string& input = "") {
    const RunResult result = user_.flamehost(
        Arguments{"export", "-f", "folded", "--all-warnings"} + flags, {.input = input});
    EXPECT_EQ(result.status, 0) << result.err;
    messages_ = result.err;
    return FoldedStacks(result.out);
  }

  std::vector<uint64_t> periods_by_perf(const std::string& event) const {
    std::istringstream lines(perf({"script", "-G", "-i", "perf.data", "-F", "period,event"}).out);
    std::vector<uint64_t> periods;
    std::string name;
    for (uint64_t period = 0; lines >> period >> name;) {
      if (name == event + ":") periods.push_back(period);
    }
    return periods;
  }

  // 6 points is 5 sigma.
  static void expect_share(const FoldedStacks& stacks, const std::string& chain, double percent) {
    std::printf("  %.1f%% for %.0f%%\n", stacks.percent(chain), percent);
    EXPECT_NEAR(stacks.percent(chain), percent, 6) << chain << stacks;
  }

  Workstation user_;
  std::string messages_;
};

TEST_F(RealPerf, CompressedStackCopiesGiveTheTrueSharesAndPerfsCount) {
  const FoldedStacks stacks = gather({kWholeStacks, "-z", "--buildid-mmap"}, "shares");
  expect_share(stacks, "main;run_round;call_plugin;plugin_entry;plugin_filter;spin", 25);
  expect_share(stacks, "main;run_round;call_inlined;inlined_outer;inlined_inner;spin", 20);
  expect_share(stacks, "main;run_round;sort_keys;...;compare_keys;spin", 15);
  expect_share(stacks, "main;run_round;recurse;...;recurse;spin", 10);
  expect_share(stacks, "main;run_round;big_frame;spin", 20);
  expect_share(stacks, "main;run_round;send_signal;...;on_signal;spin", 10);
  EXPECT_GT(stacks.percent("shares;_start"), 97) << stacks;
}

TEST_F(RealPerf, FramePointersGiveTheTrueSharesAndSayWhatTheySkip) {
  const FoldedStacks stacks = gather({"-g"}, "shares-fp");
  expect_share(stacks, "main;run_round;call_plugin;plugin_entry;...;spin", 25);
  expect_share(stacks, "recurse;recurse;spin", 10);
  // GCC gives a leaf no frame record.
  EXPECT_EQ(has(messages_, "lack a caller"), stacks.with("plugin_filter;spin").total() == 0);
}

// With another host name in its header.
std::string from_another_machine(std::string perf_data) {
  utsname here{};
  uname(&here);
  // perf pads its strings to 64 bytes, after their length.
  const std::string field = std::string("\0\0\0", 3) + here.nodename + '\0';
  const std::string size(1, static_cast<char>((field.size() - 3 + 63) / 64 * 64));
  perf_data.at(perf_data.find(size + field) + 4) ^= 1;
  return perf_data;
}

TEST_F(RealPerf, WithoutBuildIdsTheFilesHereServeOnlyARecordingOfThem) {
  const std::string program = user_.home() / "app";
  const std::string data = user_.home() / "perf.data";
  std::filesystem::copy(unstripped_workloads() + "/shares-no-pie", program);
  std::filesystem::copy(unstripped_workloads() + "/libplugin.so", user_.home() / "libplugin.so");
  ASSERT_EQ(
      perf_record({"-N", "-B", "-e", "cpu-clock:u", "-F", "999", kWholeStacks, program, "0.3"})
          .status,
      0);
  const FoldedStacks here = folded({"perf.data"});
  EXPECT_GT(here.percent("_start;...;main;run_round;...;spin"), 50) << here << messages_;
  EXPECT_FALSE(has(messages_, "no build id")) << messages_;

  const std::string bytes = read_file(data);
  EXPECT_GT(folded({"-"}, bytes).with("main").total(), 0);
  EXPECT_TRUE(has(messages_, "unverified")) << messages_;

  write_file(user_.home() / "other.data", from_another_machine(bytes));
  EXPECT_EQ(folded({"other.data"}).with("main").total(), 0);

  std::filesystem::last_write_time(
      program, std::filesystem::last_write_time(data) + std::chrono::seconds(1));
  EXPECT_EQ(folded({"perf.data"}).with("main").total(), 0);
  EXPECT_TRUE(has(messages_, "no longer the file")) << messages_;

  std::filesystem::rename(program, program + ".old");
  std::filesystem::copy(program + ".old", program);
  EXPECT_EQ(folded({"-"}, bytes).with("main").total(), 0);
}

TEST_F(RealPerf, AnotherMachinesPipeIsNamedOnlyFromGivenFilesAndSaysTheyAreUnverified) {
  const std::string pipe =
      from_another_machine(record({kWholeStacks, "-o", "-"}, "shares-no-pie", "0.5"));
  write_file(user_.home() / "perf.data", pipe);
  const FoldedStacks named = folded({"-", "-s", unstripped_workloads(), "--sysroot", "/"}, pipe);
  EXPECT_EQ(named.total(), periods_by_perf("cpu-clock:u").size());
  EXPECT_GT(named.percent("_start;...;main;run_round;...;spin"), 80) << named;
  EXPECT_TRUE(has(messages_, "unverified")) << messages_;

  const std::string other = user_.home() / "other/shares-no-pie";
  write_file(other, read_file(flamehost_path()));
  EXPECT_EQ(folded({"perf.data", "-s", other}).with("main").total(), 0);
  EXPECT_TRUE(has(messages_, "does not fit")) << messages_;
}

TEST_F(RealPerf, ASplitDebugFileAloneNamesAProgramThatIsGone) {
  const std::string program = user_.home() / "gone";
  const std::string debug = user_.home() / "gone.debug";
  output_of({"objcopy", "--only-keep-debug", unstripped_workloads() + "/faults", debug});
  std::filesystem::copy(stripped_workloads() + "/faults", program);
  ASSERT_EQ(perf_record({"-N", "-e", "page-faults:u", "-c", "1", program, "0.2"}).status, 0);
  const FoldedStacks with_code = folded();
  std::filesystem::remove(program);
  const FoldedStacks without = folded({"perf.data", "-s", debug});
  EXPECT_GT(with_code.with("touch*").total(), 0) << with_code;
  EXPECT_EQ(without.with("touch*").total(), with_code.with("touch*").total()) << without;
}

TEST_F(RealPerf, FindsABinaryInPerfsOwnCache) {
  const std::string program = user_.home() / "gone";
  std::filesystem::copy(unstripped_workloads() + "/shares-fp", program);
  ASSERT_EQ(perf_record({"-e", "cpu-clock:u", program, "0.2"}).status, 0);
  std::filesystem::remove(program);
  EXPECT_GT(folded({"perf.data"}).percent("spin"), 50);
}

TEST_F(RealPerf, TheFilesOfPerfInjectNameAJitsFunctions) {
  namespace fs = std::filesystem;
  const std::string source =
      source_path("tests/host/profiling/import/perf_data/fixtures/jitdump.c");
  output_of({"gcc", "-O0", source, "-o", "jit"}, user_.options());
  // perf inject keeps no build id for a program that is only a caller, so it is given with -s.
  const std::string chain = "main;toy_caller;toy_leaf";
  uint64_t named = 0;
  for (const char* call_graph : {"--call-graph=fp", "--call-graph=dwarf"}) {
    const RunResult recorded =
        perf_record({"-kmono", "-ecpu-clock:u", "-F999", call_graph, "-o", "raw.data", "./jit"});
    ASSERT_EQ(recorded.status, 0) << recorded;
    ASSERT_EQ(perf({"inject", "--jit", "-i", "raw.data", "-o", "perf.data"}).status, 0);
    const FoldedStacks in_place = folded({"perf.data", "-s", "jit"});
    ASSERT_GT(in_place.percent(chain), 80) << in_place;
    named = in_place.with(chain).total();
    EXPECT_FALSE(has(user_.flamehost({"report", "perf.data"}).out, "(jitted-"));
  }
  const RunResult annotated = user_.flamehost({"annotate", "perf.data", "toy_leaf"});
  EXPECT_TRUE(has(annotated.out, "script.toy:70")) << annotated;

  const fs::path moved = user_.home() / "moved";
  output_of({"sh", "-ec", "mkdir moved; mv jitted-*.so moved"}, user_.options());
  EXPECT_EQ(folded({"perf.data", "-s", "jit"}).with(chain).total(), named) << "from perf's cache";
  fs::remove_all(user_.home() / ".debug");
  EXPECT_EQ(folded({"perf.data", "-s", "jit"}).with(chain).total(), 0);

  // As an older perf writes them, and with larger twins that share their build ids.
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(moved), {})) {
    std::string image = read_file(path);
    reinterpret_cast<Elf64_Ehdr*>(image.data())->e_phnum = 0;
    write_file(path, image);
    image.replace(image.rfind("toy_"), 3, "bad");
    write_file(moved / ("jitted-0" + path.filename().string()), image + "more");
  }
  EXPECT_EQ(folded({"perf.data", "-s", "jit", "-s", moved}).with(chain).total(), named);
}

TEST_F(RealPerf, EachEventWeighsWhatItDoesInPerf) {
  record({"-e", "page-faults:u", "-g"}, "shares", "0.3");
  EXPECT_EQ(folded().total(), periods_by_perf("cpu-clock:u").size());
  uint64_t faults = 0;
  for (const uint64_t period : periods_by_perf("page-faults:u")) faults += period;
  EXPECT_GT(faults, 0);
  EXPECT_EQ(folded({"perf.data", "--view", "page-faults"}).total(), faults);
}

TEST_F(RealPerf, ADirectoryOfThreadsIsRefusedByName) {
  record({"--threads"}, "shares", "0.05");
  const RunResult result = user_.flamehost({"report", "perf.data"});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(has(result.err, "record without --threads")) << result;
}

}  // namespace
}  // namespace flame::test

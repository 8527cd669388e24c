#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "host/profiling/import/perf_data/perf_data_reader.h"
#include "host/profiling/model/known_fields.h"
#include "host/support/text.h"
#include "tests/host/profiling/import/perf_data/perf_file.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace flame::test {
namespace {

using Texts = std::vector<std::string>;
using Weights = std::vector<uint64_t>;

host::model::Profile read(std::string_view bytes, host::binaries::SearchPaths paths = {}) {
  host::perf_data::PerfDataReader reader("perf.data", std::move(paths));
  reader.feed(bytes.substr(0, bytes.size() / 3));
  reader.feed(bytes.substr(bytes.size() / 3));
  return reader.finish();
}

// Of the first measure, without the mark of a missing root.
Texts stacks_of(const host::model::Profile& profile) {
  Texts stacks;
  for (host::model::StackId id : profile.measures.front().stack) {
    Texts names;
    for (; id != host::model::kEmptyStack; id = profile.stacks[id].parent) {
      const host::model::Frame& frame = profile.frames[profile.stacks[id].frame];
      if (frame.kind != host::model::FunctionKind::kTruncated)
        names.insert(names.begin(), profile.strings[frame.function]);
    }
    stacks.push_back(host::support::joined(names, ";"));
  }
  return stacks;
}

bool warns(const host::model::Profile& profile, const std::string& code) {
  return std::ranges::count(profile.warnings, code, &host::model::Warning::code) > 0;
}

PerfFile many_samples(uint64_t count) {
  PerfFile file;
  file.map(1, 0x1000, 0x1000, 0, "/bin/app");
  for (uint64_t index = 0; index < count; ++index) file.sample(10 + index, 0x1000 + index);
  return file;
}

TEST(PerfData, NamesASampleByAMappingThatComesARoundLater) {
  PerfFile file;
  file.map(1, 0x1000, 0x1000, 0, "/bin/old");
  file.sample(30, 0x1010);
  file.finish_round();
  file.sample(10, 0x1020);
  file.map(20, 0x1000, 0x1000, 0x5000, "/bin/new");
  file.finish_round();
  for (const std::string& bytes : {file.file_form(), file.pipe_form()}) {
    const host::model::Profile profile = read(bytes);
    EXPECT_EQ(stacks_of(profile), (Texts{"old+0x20", "new+0x5010"}));
    EXPECT_EQ(profile.measures[0].time_ns, (Weights{0, 20}));
    EXPECT_TRUE(warns(profile, "no-stacks"));
  }
}

TEST(PerfData, SizesAnSveFrameByTheSampledVectorLength) {
  const TempDir dir;
  // The frame of `inner` is one vector, so the return address of `outer` is at sp + 8 * VG.
  write_file(dir / "app.s", R"(
      .arch armv8.2-a+sve
      .macro function name; .type \name, %function; \name: .cfi_startproc; .endm
      .macro done name; .cfi_endproc; .size \name, . - \name; .endm
      .globl _start
      function _start; .cfi_undefined 30; bl outer; b .; done _start
      function outer; str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -16
        bl inner; b .; done outer
      function inner; addvl sp, sp, -1; .cfi_escape 0xf, 8, 0x8f, 0, 0x92, 46, 0, 0x38, 0x1e, 0x22
        b .; done inner
  )");
  const RunResult built = run({"aarch64-linux-gnu-gcc", "-nostdlib", "-static",
                               "-Wl,-Ttext=0x401000", dir / "app.s", "-o", dir / "app"});
  ASSERT_EQ(built.status, 0) << built;

  PerfFile file;
  file.events = {
      software_event(PERF_COUNT_SW_CPU_CLOCK, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)};
  file.events[0].sample_regs_user = uint64_t{1} << 46 | ((uint64_t{1} << 33) - 1);
  file.map(1, 0x400000, 0x2000, 0, "/bin/app");
  for (const uint64_t granules : {2, 4}) {
    const std::string stack = std::string(8 * granules, '\1') + words({0x401004, 0});
    file.sample(granules, 0x401018, 1, 1,
                words({PERF_SAMPLE_REGS_ABI_64}) + std::string(8 * size_t{30}, '\0') +
                    words({0x401010, 0x7f0000, 0x401018, granules, stack.size()}) + stack +
                    words({stack.size()}));
  }
  EXPECT_EQ(stacks_of(read(file.file_form(), {.symbols = {dir / "app"}})),
            Texts(2, "_start;outer;inner"));
}

TEST(PerfData, ReadsBothKindsOfCompressedRecord) {
  const PerfFile plain = many_samples(8000);
  for (const uint32_t type : {81, 83}) {
    PerfFile file = plain;
    file.data = compressed(plain.data, type);
    const host::model::Profile profile = read(file.file_form());
    EXPECT_EQ(stacks_of(profile), stacks_of(read(plain.file_form())));
    EXPECT_EQ(profile.measures[0].size(), 8000);
    EXPECT_FALSE(warns(profile, "ends-early"));
  }
}

TEST(PerfData, KeepsEventsApartAndWeighsByPeriodOnlyWherePeriodsDiffer) {
  PerfFile file{
      .events = {software_event(PERF_COUNT_SW_DUMMY), software_event(0), software_event(2)}};
  file.sample(1, 0x10, 1000, 2);
  file.sample(2, 0x10, 3, 3);
  file.sample(3, 0x10, 1000, 2);
  file.sample(4, 0x10, 40, 3);
  const host::model::Profile profile = read(file.file_form());
  ASSERT_EQ(profile.measures.size(), 2);
  EXPECT_EQ(profile.measures[0].name, "cpu-clock");
  EXPECT_EQ(profile.measures[0].weight, (Weights{1, 1}));
  EXPECT_EQ(profile.measures[0].period, 1000);
  EXPECT_EQ(profile.measures[1].name, "page-faults");
  EXPECT_EQ(profile.measures[1].weight, (Weights{3, 40}));
  EXPECT_EQ(profile.measures[1].unit.name(), "page-faults");
  EXPECT_EQ(profile.measures[1].cpu.front(), host::model::kUnknownCpu);
  EXPECT_TRUE(warns(profile, "several-views"));
}

TEST(PerfData, SendsThoseWhoWantAJitsNamesToPerfScript) {
  PerfFile file;
  file.map(1, 0x1000, 0x1000, 0, "//anon");
  file.sample(2, 0x1010);
  const std::string advice = read(file.file_form()).warnings.back().text;
  EXPECT_NE(advice.find("output of perf script"), std::string::npos) << advice;
}

TEST(PerfData, GivesEachMemberOfAGroupWhatItCountedSinceTheLastSample) {
  PerfFile file{.events = {software_event(0, PERF_SAMPLE_READ), software_event(2)}};
  file.events[0].read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
  file.sample(1, 0x10, 9, 1, words({2, 99, 100, 1, 5, 2}));
  file.sample(2, 0x10, 9, 1, words({2, 99, 250, 1, 5, 2}));
  file.sample(3, 0x10, 9, 1, words({2, 99, 300, 1, 12, 2}));
  const host::model::Profile profile = read(file.file_form());
  EXPECT_EQ(profile.measures[0].weight, (Weights{100, 150, 50}));
  EXPECT_EQ(profile.measures[1].weight, (Weights{5, 7}));
}

TEST(PerfData, FindsTheRegistersBehindEveryOtherField) {
  PerfFile file{.events = {software_event(0, PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
                                                 PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
                                                 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                                                 PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)}};
  perf_event_attr& attr = file.events[0];
  attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
  attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | 1 << 19;
  attr.sample_regs_user = 0xffff'ffff;  // Only riscv64 has these; its pc comes first.
  file.map(1, 0x1000, 0x1000, 0, "/bin/app");
  const std::string registers = words({PERF_SAMPLE_REGS_ABI_64, 0x1234}) + std::string(31 * 8, 0);
  file.sample(2, 0x1000, 1, 1,
              words({5, 6, 7}) + words({0}) + bytes_of(12) + "twelve bytes" +
                  words({1, 9, 9, 9, 9, 9}) + registers + words({16, 0, 0, 8}) + words({3, 4}));
  const host::model::Profile profile = read(file.file_form());
  EXPECT_EQ(profile.origin.arch, "riscv64");
  EXPECT_EQ(stacks_of(profile), Texts{"app+0x234"});
}

TEST(PerfData, JoinsADeferredWalkToTheSamplesThatWaitForIt) {
  constexpr uint64_t kDeferred = -uint64_t{640};
  PerfFile file{.events = {software_event(0, PERF_SAMPLE_CALLCHAIN)}};
  file.map(1, 0x1000, 0x1000, 0, "/bin/app");
  file.sample(2, 0x1010, 1, 1, words({2, kDeferred, 77}));
  file.sample(3, 0x1010, 1, 1, words({2, kDeferred, 77}));
  file.sample(4, 0x1050, 1, 1, words({2, kDeferred, 78}));
  file.side(22, PERF_RECORD_MISC_USER, 5, words({77, 2, 0x1010, 0x1021}));
  EXPECT_EQ(stacks_of(read(file.file_form())),
            (Texts{"app+0x20;app+0x10", "app+0x20;app+0x10", "app+0x50"}));
}

TEST(PerfData, TakesTheEndOfAPipesFeaturesForNoFeature) {
  PerfFile file = many_samples(2);
  file.data += record(80, 0, words({24}));
  EXPECT_EQ(read(file.pipe_form()).measures[0].size(), 2);
}

TEST(PerfData, SaysWhenTheKernelThrottledSampling) {
  PerfFile file = many_samples(2);
  EXPECT_FALSE(warns(read(file.file_form()), "perf-data-throttled"));
  file.side(PERF_RECORD_THROTTLE, 0, 20, words({20, 1, 1}));
  EXPECT_TRUE(warns(read(file.file_form()), "perf-data-throttled"));
}

TEST(PerfData, SkipsThePayloadsThatLieBetweenRecords) {
  PerfFile file;
  file.data = record(66, 0, bytes_of(16)) + std::string(16, 0) +
              record(71, 0, words({24, 0, 0, 0, 0})) + std::string(24, 0);
  file.sample(1, 0x10);
  EXPECT_EQ(read(file.pipe_form()).measures[0].size(), 1);
}

TEST(PerfData, CountsLossesOnceThoughPerfRepeatsThem) {
  PerfFile file = many_samples(3);
  file.side(PERF_RECORD_LOST, 0, 20, words({1, 4}));
  file.side(PERF_RECORD_LOST, 0, 21, words({1, 5}));
  file.side(PERF_RECORD_LOST_SAMPLES, 0, 0, words({9}));
  const host::model::Profile profile = read(file.file_form());
  EXPECT_EQ(profile.lost, 9);
  EXPECT_TRUE(warns(profile, "lost-in-ring"));
}

TEST(PerfData, NamesTheKernelOnlyFromTheCopyOfItsBuildMovedToThisBoot) {
  constexpr uint64_t kText = 0xffff'ffff'9000'0000;
  PerfFile file{.events = {software_event(0, PERF_SAMPLE_CALLCHAIN)}};
  file.build_id("[kernel.kallsyms]", "\xab\xcd\xef\x01", PERF_RECORD_MISC_KERNEL);
  file.map(0, kText, 0x1000, kText, "[kernel.kallsyms]_text", PERF_RECORD_MISC_KERNEL);
  file.sample(1, kText + 0x210, 1, 1, words({3, PERF_CONTEXT_KERNEL, kText + 0x210, kText + 0x200}),
              PERF_RECORD_MISC_KERNEL);
  EXPECT_TRUE(warns(read(file.file_form()), "no-kernel-symbols"));

  const TempDir archive;
  write_file(archive / ".build-id/ab/cdef01/kallsyms",
             "ffffffff81000000 T _text\nffffffff81000100 T outer\nffffffff81000200 t inner\n"
             "ffffffff81000300 T _etext\n");
  const host::model::Profile profile = read(file.file_form(), {.symbols = {archive.path()}});
  EXPECT_EQ(stacks_of(profile), Texts{"outer;inner"});
  EXPECT_FALSE(warns(profile, "no-kernel-symbols"));
}

TEST(PerfData, GivesEachKernelModuleItsOwnSamples) {
  // As on Arm, where the modules lie below the kernel, and an old perf gives the last no end.
  constexpr uint64_t kModules = 0xbf00'0000;
  constexpr uint64_t kText = 0xc000'8000;
  PerfFile file;
  const auto map = [&](uint64_t start, uint64_t length, const std::string& path) {
    file.map(0, start, length, 0, path, PERF_RECORD_MISC_KERNEL);
  };
  file.map(0, 0, UINT64_MAX, kText, "[kernel.kallsyms]_stext", PERF_RECORD_MISC_KERNEL);
  map(kModules, 0x1000, "/lib/modules/6.1.0/radio.ko");
  map(kModules + 0x2000, 0x1000, "[out_of_tree]");
  map(kModules + 0x3000, 0x1000, "__entry_SYSCALL_64_trampoline");
  map(kModules + 0x4000, UINT64_MAX - kModules - 0x4000, "/lib/modules/6.1.0/snd-pcm.ko.xz");
  for (const uint64_t address : {kModules + 0x40, kModules + 0x1040, kModules + 0x2040,
                                 kModules + 0x3040, kModules + 0x4040, kText + 0x40}) {
    file.sample(1, address, 1, 1, "", PERF_RECORD_MISC_KERNEL);
  }
  const host::model::Profile profile = read(file.file_form());
  EXPECT_EQ(stacks_of(profile),
            (Texts{"[radio]+0x40", "[kernel]+0xbf001040", "[out_of_tree]+0x40",
                   "[kernel]+0xbf003040", "[snd_pcm]+0x40", "[kernel]+0xc0008040"}));
  const host::model::Frame& frame =
      profile.frames[profile.stacks[profile.measures[0].stack[0]].frame];
  EXPECT_EQ(profile.modules.at(frame.module).path, "[radio]");
  EXPECT_TRUE(frame.kernel);
}

TEST(PerfData, NamesAPipesTracepointFromWhereverItsPerfPutTheName) {
  PerfFile file;
  file.events[0].type = PERF_TYPE_TRACEPOINT;
  file.events[0].config = 0x531;
  file.sample(1, 0x1000);
  const std::string pipe = file.pipe_form();
  EXPECT_EQ(read(pipe).measures[0].name, "type-2-config-0x531");

  const std::string name = padded("irq:softirq_entry");
  const auto sized = [](const std::string& text) { return words({text.size()}) + text; };
  const std::string tracing =
      padded(std::string("\027\010Dtracing0.6\0\0\010\0\020\0\0header_page\0", 32) + sized("page") +
             std::string("header_event\0", 13) + sized("event") + bytes_of(0) + bytes_of(1) +
             std::string("irq\0", 4) + bytes_of(2) + sized("name: other\nID: 7\nformat:\n") +
             sized("name: softirq_entry\nID: 1329\nformat:\n"));
  const std::string described = words({12}) + bytes_of(1) + bytes_of(0) + bytes_of(0) +
                                bytes_of(static_cast<uint32_t>(name.size())) + name;
  for (const std::string& naming :
       {record(66, 0, words({tracing.size()})) + tracing, record(78, 0, words({2, 1}) + name),
        record(65, 0, words({0x531}) + name), record(80, 0, described)}) {
    for (const size_t at : {size_t{16}, pipe.size() - file.data.size()}) {
      const host::model::Profile profile = read(std::string(pipe).insert(at, naming));
      EXPECT_EQ(profile.measures[0].name, "irq:softirq_entry");
      EXPECT_EQ(profile.measures[0].size(), 1);
    }
  }
}

TEST(PerfData, GivesWhatAnUnfinishedFileHolds) {
  const std::string whole = many_samples(10).file_form();
  EXPECT_FALSE(warns(read(whole), "perf-data-unfinished"));

  std::string killed = whole.substr(0, whole.size() - 16);
  killed.replace(48, 8, words({0}));
  const std::string cut = whole.substr(0, whole.size() - 20);
  for (const auto& [bytes, samples] : {std::pair(killed, 10), std::pair(cut, 9)}) {
    const host::model::Profile profile = read(bytes);
    EXPECT_EQ(profile.measures[0].size(), samples);
    EXPECT_TRUE(warns(profile, "perf-data-unfinished"));
  }
}

TEST(PerfData, KeepsWhatComesBeforeDamage) {
  PerfFile file = many_samples(4);
  file.data += std::string(64, 0);
  const host::model::Profile profile = read(file.file_form());
  EXPECT_EQ(profile.measures[0].size(), 4);
  EXPECT_TRUE(warns(profile, "damaged"));
}

TEST(PerfData, SaysWhatItCannotRead) {
  const auto says = [](const std::string& bytes, const std::string& cause) {
    EXPECT_NE(error_of([&] { read(bytes); }).find(cause), std::string::npos) << cause;
  };
  says("2ELIFREP" + std::string(96, 0), "big-endian");
  says("PERFILE2\x10", "is truncated");
  says(PerfFile().pipe_form() + record(80, 0, words({19})), "perf stat");
  says(PerfFile{.events = {software_event(PERF_COUNT_SW_DUMMY)}}.file_form(), "dummy");
}

TEST(PerfData, GivesAProfileOrAnErrorWhateverIsDamaged) {
  PerfFile file{.events = {software_event(0), software_event(2, PERF_SAMPLE_CALLCHAIN)}};
  file.build_id("/bin/app", "some build id", PERF_RECORD_MISC_USER);
  file.data = compressed(many_samples(5).data, 83);
  file.sample(50, 0x1010, 1, 2, words({3, PERF_CONTEXT_USER, 0x1010, 0x1020}));
  std::mt19937 random(1);
  int profiles = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = round % 2 == 0 ? file.file_form() : file.pipe_form();
    for (int flips = 0; flips < 3; ++flips) bytes[random() % bytes.size()] = random();
    error_of([&] { profiles += !read(bytes).measures.empty(); });
  }
  EXPECT_GT(profiles, 800);
}

}  // namespace
}  // namespace flame::test

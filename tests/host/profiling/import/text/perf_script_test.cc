#include <gmock/gmock.h>

#include <random>

#include "host/profiling/export/perf_script_writer.h"
#include "host/profiling/import/text/perf_script_reader.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/model/known_fields.h"
#include "tests/host/profiling/import/text/imported.h"
#include "tests/host/profiling/views/sketch.h"
#include "tests/support/errors.h"

namespace flame::host::text {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

const std::string kStack =
    "\t            11a6 work+0x16 (/bin/app)\n\t            1200 main (/bin/app)\n\n";
const std::string kClean = "app   412/415   [001] 10.500000:          3 cycles:u: \n" + kStack +
                           "dd   500/500   [000] 12.000000:          4 cycles:u: \n" + kStack;
const std::string kFolded = "app;main;work 3\ndd;main;work 4\n";

// Whole and a byte at a time, which take different paths.
model::Profile read(std::string_view text) {
  EXPECT_TRUE(is_perf_script(text)) << text;
  model::Profile profile = import_in_pieces(*make_perf_script_reader("in"), text, text.size());
  EXPECT_EQ(as_folded(import_in_pieces(*make_perf_script_reader("in"), text, 1)),
            as_folded(profile));
  return profile;
}

std::string fields_of(const model::Profile& profile) {
  const model::Measure& measure = profile.measures.at(0);
  const model::Thread& thread = profile.threads[measure.thread.at(0)];
  std::ostringstream out;
  out << profile.strings[thread.name] << '|' << thread.pid << '/' << thread.tid << '|'
      << static_cast<int32_t>(measure.cpu[0]) << '|' << measure.name << '|'
      << model::total_weight(measure) << ' ' << measure.unit.name();
  return out.str();
}

TEST(PerfScript, ReadsAnyChoiceOfFields) {
  const std::pair<std::string, std::string> cases[] = {
      {"app 412 [002] 1.000001: cycles: ", "app|0/412|2|cycles|2 samples"},
      {"app 412/415 1.000000001:     250000 cpu-clock:pppH: ",
       "app|412/415|-1|cpu-clock:pppH|500000 nanoseconds"},
      {"a 12 [3] b: 4 25124 [001] 13.774197:   20   cycles:u: ",
       "a 12 [3] b: 4|0/25124|1|cycles:u|40 cycles"},
      {"kworker/0:1-ev    12 [000] 1.000000: sched:sched_switch: prev_comm=a;b 2.5: prio 120",
       "kworker/0:1-ev|0/12|0|sched:sched_switch|2 samples"},
      {":-1    -1 [003] 1.000000: 1 cpu/event=0x3c/: ", ":-1|0/0|3|cpu/event=0x3c/|2 events"},
      {"Gecko\t25122 [007] 11.936601:\t\t1000 task-clock:u:",
       "Gecko|0/25122|7|task-clock:u|2000 nanoseconds"},
      {"app 7/8 U     2026-01-31 09:15:02.097683 1.000000: faults: ",
       "app|7/8|-1|faults|2 samples"},
      {"#1 worker 9 1.000000: cycles: ", "#1 worker|0/9|-1|cycles|2 samples"},
      {"dd 31912 cpu-clock: ", "dd|0/31912|-1|cpu-clock|2 samples"},
      {"worker 1   412 cycles: ", "worker 1|0/412|-1|cycles|2 samples"},
      {"worker 1   412         50 cycles: ", "worker 1|0/412|-1|cycles|100 cycles"},
      {"cc1 ", "cc1|0/0|-1|event|2 samples"},
      {"  412 ", "|0/412|-1|event|2 samples"},
      {"   5025125 ", "|0/0|-1|event|10050250 events"},
      {"", "|0/0|-1|event|2 samples"}};
  for (const auto& [line, fields] : cases) {
    const model::Profile profile = read(line + "\n" + kStack + line + "\n" + kStack);
    EXPECT_EQ(fields_of(profile), fields) << line;
    EXPECT_THAT(as_folded(profile), HasSubstr("main;work ")) << line;
    EXPECT_TRUE(profile.warnings.empty()) << line;
  }
}

TEST(PerfScript, KeepsNamesWhole) {
  const std::pair<std::string, std::string> cases[] = {
      {"(anonymous namespace)::f<int, 2>+0x1c (/opt/my (old) app)",
       "(anonymous namespace)::f<int, 2>"},
      {"run()::{lambda(int)#1}::operator()+0x4 (/tmp/a (deleted))",
       "run()::{lambda(int)#1}::operator()"},
      {"operator+ (/tmp/odd (dir/a)", "operator+"},
      {"f(void (*)(int))", "f(void (*)(int))"},
      {"<T as core::fmt::Debug>::fmt+0x1 (/bin/rs)", "<T as core::fmt::Debug>::fmt"},
      {"Ljava/lang/Thread;::run (/tmp/perf-1.map)", "Ljava/lang/Thread:::run"},
      {"LazyCompile: get 1.000000: a.js:39 (/tmp/perf-1.map)",
       "LazyCompile: get 1.000000: a.js:39"},
      {"[unknown] (/lib/libz.so.1 (deleted))", "libz.so.1+0x1a40"},
      {"[unknown] (/lib/libz.so.1+0x40)", "libz.so.1+0x40"},
      {"[unknown] ([unknown])", "[unknown]"},
      {"gettime ([vdso])", "gettime"},
      {"String.hashCode ([JIT app cache])", "String.hashCode"},
      {"start_kernel ([kernel.kallsyms].init.text)", "start_kernel_[k]"},
      {"read ([ext4])", "read_[k]"},
      {"read (/lib/modules/6.1/ext4.ko.xz)", "read_[k]"},
      {"read (/boot/vmlinux-6.1.0)", "read_[k]"}};
  for (const auto& [frame, name] : cases) {
    EXPECT_EQ(as_folded(read("app 1 1.000000: cycles: \n\t            1a40 " + frame + "\n")),
              "app;" + name + " 1\n");
  }
}

TEST(PerfScript, ReadsSamplesOfOneLine) {
  for (const std::string start : {"              dd   412 1.000000:          1 cycles: ",
                                  "              dd   412 cycles: ", "              dd "}) {
    const std::string line = start + "           401234 copy+0x4 (/bin/dd)\n";
    EXPECT_EQ(as_folded(read(line + line)), "dd;copy 2\n") << line;
  }
  EXPECT_EQ(as_folded(read("           401234 f (/bin/dd)\n           401234 f (/bin/dd)\n")),
            "f 2\n");
  EXPECT_EQ(as_folded(read("dd 1 1.000000: faults:     561b53a76020 data (/bin/dd)"
                           "           401234 code (/bin/dd)\n")),
            "dd;code 1\n");
  EXPECT_EQ(as_folded(read("dd 1 1.000000: wq:start: work ffff888000001000 function f\n")),
            "dd 1\n");
}

TEST(PerfScript, TakesNoLaterFieldForPartOfAFrame) {
  const std::string line = "app 1 1.000000: cycles:      55d0c0de11a6 work+0x16 (/bin/app)";
  for (const char* later : {" ABI:2    AX:0x1    BX:0x2 ", " ilen: 3 insn: 49 89 d1", " 4K",
                            "               0", " \t IPC: 0.50 (1/2) "}) {
    EXPECT_EQ(as_folded(read(line + later + "\n")), "app;work 1\n") << later;
  }
  EXPECT_EQ(as_folded(read(replaced(kClean, "\n\n", "\n       10a3c5000\n"))), kFolded);
  EXPECT_EQ(as_folded(read(replaced(kClean, "\n\n", "\n       10a3c5000 4K\n"))), kFolded);
}

TEST(PerfScript, AnInlinedFrameTakesItsModuleFromItsCallerAndItsLineFromBelow) {
  const model::Profile profile = read(
      "app 1 1.000000: cycles: \n\tc0101000 inner+0x1\n  inner.h:3 (inlined)\n"
      "\tc0101000 middle+0x1 (inlined)\n\tc0101000 outer+0x1 ([kernel.kallsyms])\n"
      "  [kernel.kallsyms][c0101000]\n\t1200 main (/bin/app)\n  ??:0\n");
  EXPECT_EQ(as_folded(profile), "app;main;outer_[k];middle_[k];inner_[k] 1\n");
  const model::Frame& leaf = profile.frames[profile.stacks[profile.measures[0].stack[0]].frame];
  EXPECT_TRUE(leaf.inlined);
  EXPECT_EQ(profile.strings[leaf.file] + ":" + std::to_string(leaf.line), "inner.h:3");
  EXPECT_TRUE(profile.warnings.empty());
}

TEST(PerfScript, KeepsEventsApartAndReadsTheHeaderAndLosses) {
  const model::Profile profile = read(
      "# ========\n# hostname : board-7\n# arch : riscv64\n#\n"
      "app 1 0.000000: PERF_RECORD_COMM exec: app:1/1\nPERF_RECORD_FINISHED_ROUND\n" +
      kClean + "app 1 11.000000: PERF_RECORD_LOST lost 12\napp 1 11.000000: 9 faults: \n");
  EXPECT_EQ(as_folded(profile, 0), kFolded);
  EXPECT_EQ(as_folded(profile, 1), "app 9\n");
  EXPECT_EQ(profile.measures[0].time_ns, (std::vector<uint64_t>{0, 1'500'000'000}));
  EXPECT_EQ(profile.lost, 12);
  EXPECT_EQ(profile.origin.hostname + " " + profile.origin.arch, "board-7 riscv64");
}

TEST(PerfScript, ReadsTextAsItIsSavedOrPasted) {
  const std::string flat = replaced(kClean, "\t            ", "");
  for (const std::string& text :
       {"\xEF\xBB\xBF" + kClean, replaced(kClean, "\n", "\r\n"), replaced(kClean, "\n", "\n\n"),
        replaced(kClean, "\n\n", "\n"), replaced(kClean, "\t", "    "), flat,
        replaced(flat, "   ", " "), replaced(kClean, " ", "\u00a0"), "```\n" + kClean + "```",
        "\t" + replaced(kClean, "\n", "\n\t")}) {
    const model::Profile profile = read(text);
    EXPECT_EQ(as_folded(profile), kFolded) << text;
    EXPECT_TRUE(profile.warnings.empty()) << text;
  }
}

TEST(PerfScript, SaysWhichLinesItSkips) {
  const std::pair<std::string, std::string> cases[] = {
      {"$ perf script\n" + kClean, "skipped line 1 of in"},
      {"Run 3 results:\nbad run\n\n" + kClean, "skipped line 1 of in"},
      {"2026 profile\n" + kClean, "skipped line 1 of in"},
      {kStack + kClean, "skipped line 1 of in"},
      {kClean + "Warning:\n", "skipped line 9 of in"},
      {kClean + "12 out of order events recorded.\n", "skipped line 9 of in"},
      {replaced(kClean, "0x16 (/bin/app)\n", "0x16 (/bin/app)\n\n"), "line 4 of in is a frame"}};
  for (const auto& [text, warning] : cases) {
    const model::Profile profile = read(text);
    EXPECT_EQ(as_folded(profile), kFolded) << text;
    EXPECT_THAT(profile.warnings.at(0).text, HasSubstr(warning));
  }
}

TEST(PerfScript, DropsTheSampleInWhichTheTextIsCutShort) {
  for (const char* end :
       {"app 412/415 [001] 13.000000: 10", "app 412/415 [001] 13.000000: 10 cycles:u: ",
        "app 412/415 [001] 13.000000: 10 cycles:u:      55d0c0de11a6 wo",
        "app 412/415 [001] 13.000000: 10 cycles:u: \n\t 11a6 wo"}) {
    const model::Profile profile = read(kClean + end);
    EXPECT_EQ(as_folded(profile), kFolded);
    ASSERT_EQ(profile.warnings.size(), 1);
    EXPECT_THAT(profile.warnings[0].text, HasSubstr("is truncated"));
  }
  EXPECT_TRUE(read(kClean.substr(0, kClean.size() - 2)).warnings.empty());
}

TEST(PerfScript, RefusesALineThatWouldSpoilAStack) {
  const std::pair<std::string, std::string> cases[] = {
      {replaced(kClean, "12.000000:", "12,0"), "line 5 of in"},
      {replaced(kClean, "11a6", "zzzz"), "line 2 of in"},
      {replaced(kClean, " 4 cyc", " 18446744073709551615 cyc"), "past 64 bits"},
      {"# captured on : today\n", "no sample"}};
  for (const auto& refused : cases) {
    EXPECT_THAT(test::error_of([&] { read(refused.first); }), HasSubstr(refused.second));
  }
}

TEST(PerfScript, LeavesFoldedStacksAlone) {
  for (const char* text : {"main;f 1\n", "\tadd 5\n", "dd 412 cycles: 5\n", "a 1 2.000000: b;c 3\n",
                           "# captured on : today\nmain 1\n", "add (/bin/app) 7\n"}) {
    EXPECT_FALSE(is_perf_script(text)) << text;
  }
}

std::string filtered(std::string_view text, const model::FilterFlags& flags) {
  model::Profile profile = read(text);
  try {
    model::Filter(flags).apply(profile, "in");
  } catch (const base::Error& error) {
    return error.what();
  }
  return as_folded(profile);
}

TEST(PerfScript, FiltersWorkOnTheFieldsThatItHas) {
  const std::pair<model::FilterFlags, std::string> cases[] = {{{.pids = {"412"}}, "no process ids"},
                                                              {{.tids = {"415"}}, "no thread ids"},
                                                              {{.cpus = "1"}, "-F +cpu"},
                                                              {{.time = "0,1"}, "no times"}};
  for (const auto& [flags, refusal] : cases) {
    EXPECT_EQ(filtered(kClean, flags), "app;main;work 3\n");
    EXPECT_THAT(filtered("app cycles: \n" + kStack, flags), HasSubstr(refusal));
  }
  EXPECT_EQ(filtered(kClean, {.comms = {"dd"}}), "dd;main;work 4\n");
  EXPECT_THAT(filtered("  412 \n" + kStack, {.comms = {"dd"}}), HasSubstr("no thread names"));
}

std::string written(const model::Profile& profile) {
  std::ostringstream out;
  exporter::write_perf_script(out, profile, profile.measures.at(0));
  return out.str();
}

TEST(PerfScriptWriter, WritesWhatPerfWould) {
  views::Sketch sketch;
  sketch.add("app", {"app+0x10", "main", "f_[i]", "read_[k]"}, 1);
  EXPECT_EQ(written(sketch.profile()),
            "# ========\n# weight unit : samples\n# ========\n#\n"
            "app     1/0     [000]     0.000000000: cpu-clock: \n"
            "\t               0 read ([kernel])\n"
            "\t               0 f (inlined)\n"
            "\t               0 main (/usr/bin/app)\n"
            "\t              10 [unknown] (/usr/bin/app)\n\n");
}

std::string hostile_name(std::mt19937& random) {
  const char* const parts[] = {"a",   "dd", "7", " ",   ";",         "\n",         "\t",
                               "#",   ":",  "(", ")",   " (/x)",     "+0x1",       "[003]",
                               "1/2", "é",  "U", "```", "1.000000:", " (inlined)", "PERF_RECORD_X",
                               "@[",  ","};
  std::string name;
  for (size_t count = 1 + random() % 4; count > 0; --count) {
    name += parts[random() % std::size(parts)];
  }
  return name;
}

// The writer spells out some more bytes than folded text does.
std::vector<std::string> plain_lines(std::string folded) {
  for (const auto& [spelled, plain] :
       {std::pair{"\\x20", " "}, {"\\x3a", ":"}, {"\\x23", "#"}, {"\\x60", "`"}}) {
    folded = replaced(folded, spelled, plain);
  }
  std::vector<std::string> lines;
  std::istringstream in(folded);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  std::ranges::sort(lines);
  return lines;
}

TEST(PerfScriptWriter, EveryNameWeightAndUnitComesBack) {
  std::mt19937 random(6);
  for (int round = 0; round < 300; ++round) {
    views::Sketch sketch;
    sketch.profile().measures[0].unit =
        round % 2 == 0 ? support::Unit::kSamples : support::Unit::kBytes;
    for (int row = 0; row < 5; ++row) {
      std::vector<std::string> names(random() % 4);
      for (std::string& name : names) {
        name = hostile_name(random) + std::array{"", "_[k]", "_[i]"}[random() % 3];
      }
      sketch.add(hostile_name(random), names, round % 3 == 0 ? 1 : uint64_t{random()} << row * 6);
    }
    const std::string text = written(sketch.profile());
    const model::Profile back = read(text);
    ASSERT_EQ(plain_lines(as_folded(back)), plain_lines(as_folded(sketch.profile()))) << text;
    ASSERT_EQ(back.measures[0].weight, sketch.measure().weight) << text;
    ASSERT_EQ(back.measures[0].time_ns, sketch.measure().time_ns) << text;
    ASSERT_EQ(back.measures[0].unit, sketch.measure().unit);
    ASSERT_TRUE(back.warnings.empty()) << text;
  }
}

}  // namespace
}  // namespace flame::host::text

// write_fixture_pages DIRECTORY NAME...: writes NAME.html and NAME.svg of profiles with known
// shares, or NAME.html of boards with known scores. For NAME.json it writes that profile for
// speedscope.

#include <fstream>
#include <iostream>
#include <map>
#include <random>

#include "host/profiling/export/speedscope.h"
#include "host/profiling/import/text/folded_reader.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/model/triggers.h"
#include "host/profiling/page/flame_html.h"
#include "host/profiling/views/flame_svg.h"
#include "host/scores/views/score_report.h"
#include "tests/browser/day_fixture.h"
#include "tests/browser/latency_fixtures.h"
#include "tests/browser/memory_fixtures.h"
#include "tests/browser/tracks_fixtures.h"
#include "tests/host/profiling/views/sketch.h"
#include "tests/host/scores/views/sample_boards.h"

namespace flame {
namespace {

constexpr const char* kMarkup = "</script></title><img src=x onerror=\"window.ran=1\"><!--";

// 1,000 samples.
host::model::Profile gateway() {
  host::views::Sketch sketch;
  sketch.add("gateway", {"main", "parse", "malloc"}, 100);
  sketch.add("gateway", {"main", "parse", "next_token_[i]"}, 150);
  sketch.add("gateway", {"main", "parse"}, 50);
  sketch.add("gateway", {"main", "route", "malloc"}, 200);
  sketch.add("gateway", {"main", "route", "route", "route"}, 100);
  sketch.add("gateway",
             {"main", "send", "std::vector<int, std::allocator<int> >::push_back(int const&)"},
             100);
  sketch.add("gateway", {"main", "send", "write", "ksys_write_[k]"}, 100);
  sketch.add("gateway", {"[truncated]", "libz.so+0x1a40"}, 50);
  sketch.add("worker", {"start_thread", "checksum"}, 150);
  host::model::Profile& profile = sketch.profile();
  profile.origin = {"board-7", "Test board", "riscv64", "6.12.0", "gateway", {}, 10'000'000'000};
  profile.lost = 12;
  profile.warnings = {{"no-symbols", "libz.so has no symbols; give its debug file with -s"}};
  return profile;
}

// The same names are in harness.ts, as they should be shown.
host::model::Profile odd_names() {
  host::views::Sketch sketch;
  for (const char* name :
       {"</script>", "]]>", "a<b&c>", "\x1b[31mred\n", "\"'&amp;\xef\xbf\xbf", "处理请求"}) {
    sketch.add(kMarkup, {name, "leaf"}, 10);
  }
  host::model::Profile& profile = sketch.profile();
  profile.origin.target = profile.origin.model = profile.modules[0].path = kMarkup;
  profile.measures[0].name = kMarkup;
  profile.warnings = {{kMarkup, kMarkup}};
  return profile;
}

host::model::Profile two_mallocs() {
  host::views::Sketch sketch;
  sketch.add("app", {"main", "foo", "malloc"}, 1'000);
  sketch.add("app", {"main", "bar", "malloc"}, 2'000);
  return sketch.profile();
}

host::model::Profile folded() {
  host::text::FoldedReader reader("two.folded");
  reader.feed("main;foo;malloc 1000\nmain;bar;malloc 2000\n");
  return reader.finish();
}

host::model::Profile deep() {
  std::vector<std::string> frames(20'000);
  for (size_t i = 0; i < frames.size(); ++i) frames[i] = "level_" + std::to_string(i);
  host::views::Sketch sketch;
  sketch.add("deep", frames, 3);
  sketch.add("deep", {"shallow"}, 1);
  return sketch.profile();
}

host::model::Profile wide() {
  host::views::Sketch sketch;
  for (int i = 0; i < 5'000; ++i) sketch.add("wide", {"caller_" + std::to_string(i), "leaf"}, 1);
  return sketch.profile();
}

// A million samples, in random order, over 100,000 stacks that each end in frames of their own.
host::model::Profile large() {
  constexpr size_t kFunctions = 5'000;
  constexpr size_t kStacks = 100'000;
  std::mt19937 random(1);
  host::views::Sketch sketch;
  host::model::ProfileBuilder& builder = sketch.builder();
  std::vector<host::model::FrameId> frames(4 * kFunctions);
  for (size_t i = 0; i < frames.size(); ++i) {
    frames[i] = sketch.frame("app::Stage<int>::step_" + std::to_string(i % kFunctions) + "()", i);
  }
  std::vector<host::model::StackId> leaves(kStacks);
  for (host::model::StackId& stack : leaves) {
    for (size_t depth = 0; depth < 20; ++depth) {
      const size_t choices = depth < 16 ? 2 : frames.size();
      stack = builder.stack(stack, frames[(random() % choices + depth * 97) % frames.size()]);
    }
  }
  host::model::Measure& measure = sketch.profile().measures[0];
  for (size_t i = 0; i < 10 * kStacks; ++i) {
    const auto tid = static_cast<uint32_t>(random() % 16);
    measure.time_ns.push_back(i * 250'000 + random() % 250'000);
    measure.thread.push_back(builder.thread({1, tid, builder.string("server")}));
    measure.cpu.push_back(random() % 4);
    measure.stack.push_back(leaves[i < kStacks ? i : random() % kStacks]);
    measure.weight.push_back(1);
  }
  return sketch.profile();
}

struct Run {
  uint32_t pid;
  uint32_t tid;
  std::string name;  // Of both the thread and its process.
  uint32_t cpu;
  uint64_t from_ms;
  uint64_t to_ms;
  std::vector<std::string> stack;
};

// One sample every 10 ms of each run.
host::model::Profile timed(const std::vector<Run>& runs) {
  host::views::Sketch sketch;
  host::model::Measure& measure = sketch.profile().measures[0];
  for (const Run& run : runs) {
    const host::model::StringId name = sketch.builder().string(run.name);
    for (uint64_t ms = run.from_ms; ms < run.to_ms; ms += 10) {
      sketch.add(run.name, run.stack, 1);
      measure.time_ns.back() = ms * 1'000'000;
      measure.thread.back() = sketch.builder().thread({run.pid, run.tid, name, name});
      measure.cpu.back() = run.cpu;
    }
  }
  return sketch.profile();
}

// A second measure that has only the first sample, 7 times as heavy.
host::model::Profile with_measure(host::model::Profile profile, const std::string& name) {
  const host::model::Measure first = profile.measures[0];
  host::model::Measure& added = profile.measures.emplace_back(
      host::model::Measure{.name = name, .unit = host::support::Unit::named("misses")});
  added.time_ns = {first.time_ns[0]};
  added.thread = {first.thread[0]};
  added.cpu = {first.cpu[0]};
  added.stack = {first.stack[0]};
  added.weight = {7};
  return profile;
}

// 2,000 samples in 10 s.
host::model::Profile phases() {
  return with_measure(timed({{10, 10, "server", 0, 0, 5'000, {"main", "load"}},
                             {10, 10, "server", 1, 5'000, 10'000, {"main", "serve"}},
                             {10, 11, "server", 2, 0, 6'000, {"start_thread", "compress"}},
                             {20, 20, "logger", 2, 6'000, 10'000, {"main", "flush"}}}),
                      "cache-misses");
}

// Of 20 s, the link took every sample in 2-5 s and every other one in 5-8 s, and said so in pieces.
// 10-12 s are idle, 14-16 s are damaged, and 18-20 s were not recorded.
host::model::Profile gaps() {
  using Cause = host::model::MissingSamples::Cause;
  constexpr uint64_t kMs = 1'000'000;
  std::vector<Run> runs{{10, 10, "server", 0, 0, 2'000, {"main", "load"}},
                        {10, 10, "server", 0, 8'000, 10'000, {"main", "serve"}},
                        {10, 11, "server", 0, 12'000, 14'000, {"start_thread", "compress"}},
                        {10, 10, "server", 0, 16'000, 18'000, {"main", "serve"}}};
  for (uint64_t ms = 5'000; ms < 8'000; ms += 20) {
    runs.push_back({10, 10, "server", 0, ms, ms + 10, {"main", "serve"}});
  }
  host::model::Profile profile = timed(runs);
  for (uint64_t ms = 2'000; ms < 5'000; ms += 100) {
    profile.gaps.push_back({ms * kMs, (ms + 90) * kMs, Cause::kLink, 10});
  }
  for (uint64_t ms = 5'010; ms < 8'000; ms += 20) {
    profile.gaps.push_back({ms * kMs, ms * kMs, Cause::kLink, 1});
  }
  profile.gaps.push_back({13'990 * kMs, 16'000 * kMs, Cause::kDamage});
  profile.gaps.push_back({18'000 * kMs, 20'000 * kMs, Cause::kNotRecorded});
  profile.lost = 450;
  return profile;
}

// Each name is a function, a thread and a process.
host::model::Profile odd_threads() {
  std::vector<Run> runs;
  uint32_t id = 0;
  for (const char* name : {"</script>", "=1+1", "a<b&c>", "x@y #50%&zoom=z", "处理请求"}) {
    ++id;
    runs.push_back({id, id, name, 0, 0, 1'000, {"main", name, "leaf"}});
  }
  return with_measure(timed(runs), kMarkup);
}

// 1,000 samples of three processes. Most of the busiest one's are in a library, under `matches`.
host::model::Profile board() {
  const std::vector<std::string> in_library{"serve", "matches", "std::compile", "sys_brk_[k]"};
  host::model::Profile profile = timed({{10, 11, "worker-1", 0, 0, 3'000, in_library},
                                        {10, 12, "worker-2", 0, 3'000, 6'000, in_library},
                                        {10, 10, "broker", 0, 6'000, 7'000, {"main", "decode"}},
                                        {20, 20, "logger", 0, 7'000, 9'000, {"main", "flush"}},
                                        {30, 30, "cron", 0, 9'000, 10'000, {"main"}}});
  const auto id_of = [&](const char* text) {
    return std::ranges::find(profile.strings, text) - profile.strings.begin();
  };
  for (host::model::Thread& thread : profile.threads) {
    if (thread.pid == 10) thread.process_name = id_of("broker");
  }
  for (host::model::Frame& frame : profile.frames) {
    if (frame.function == id_of("std::compile")) frame.file = host::model::kEmptyString;
  }
  profile.modules[0].found_in = host::model::FoundIn::kSymbolPath;
  profile.warnings = {{"small-ring", "the ring is small"},
                      {"callers-skipped", "a tenth lack a caller", 0.1},
                      {"frame-pointer-guess", "half are guessed", 0.5},
                      {"split-dwarf-missing", "a fifth lack inlined frames", 0.2}};
  return profile;
}

// 1,000 threads, one after another, with 50 functions each.
host::model::Profile many() {
  std::vector<Run> runs;
  for (uint32_t i = 0; i < 50'000; ++i) {
    const uint64_t ms = uint64_t{i} * 10;
    runs.push_back({1, 1 + i / 50, "pool", 0, ms, ms + 10, {"job_" + std::to_string(100'000 + i)}});
  }
  return timed(runs);
}

// 10 s of wall time in three rows.
host::model::Profile wall() {
  host::views::Sketch sketch;
  host::model::Measure& measure = sketch.profile().measures[0];
  measure = host::model::make_measure(host::model::MeasureKind::kWall);
  host::model::ProfileBuilder& builder = sketch.builder();
  const auto add = [&](host::model::ThreadState state, const char* place, const char* leaf,
                       uint64_t seconds) {
    const uint64_t start_ns = host::model::total_weight(measure) * 1'000;
    sketch.add("app", {}, seconds * 1'000'000);
    measure.time_ns.back() = start_ns;
    for (const char* name : {place, leaf}) {
      const host::model::Frame frame{
          .function = builder.string(name), .state = state, .wait_mechanism = name[0] == '['};
      measure.stack.back() = builder.stack(measure.stack.back(), builder.frame(frame));
    }
  };
  add(host::model::ThreadState::kRunning, "compute", "spin", 1);
  add(host::model::ThreadState::kSleeping, "nap", "[sleeping]", 7);
  add(host::model::ThreadState::kPreempted, "compute", "[preempted]", 2);
  return sketch.profile();
}

// `step` computes for 1 s, and then sleeps for 2 s.
host::model::Profile steps() {
  using host::model::MeasureKind;
  host::views::Sketch sketch;
  host::model::ProfileBuilder& builder = sketch.builder();
  sketch.add("app", {"main", "step", "compute"}, 99);
  host::model::StackId asleep = host::model::kEmptyStack;
  for (const std::string_view name : {"main", "step", "sleep", "[sleeping]"}) {
    const host::model::FrameId running = sketch.frame(name, 0);
    host::model::Frame frame = sketch.profile().frames[running];
    frame.state = host::model::ThreadState::kSleeping;
    frame.wait_mechanism = name.find("sleep") != std::string_view::npos;
    asleep = builder.stack(asleep, builder.frame(frame));
  }
  const host::model::StackId busy = sketch.measure().stack[0];
  const host::model::StackId allocates = builder.stack(
      sketch.profile().stacks[busy].parent, builder.frame({.function = builder.string("compute")}));
  const auto add = [&](MeasureKind kind, std::initializer_list<host::model::Measure::Row> rows) {
    sketch.profile().measures.push_back(host::model::make_measure(kind));
    for (const auto& row : rows) sketch.profile().measures.back().add(row);
  };
  const host::model::Measure::Row wait{1'000'000'000, 0, 0, asleep, 2'000'000};
  add(MeasureKind::kOffCpu, {wait});
  add(MeasureKind::kAlloc, {{0, 0, 0, allocates, 64}});
  add(MeasureKind::kWall, {{0, 0, 0, busy, 1'000'000}, wait});
  return sketch.profile();
}

host::model::Profile steps_wall() {
  host::model::Profile profile = steps();
  std::swap(profile.measures.front(), profile.measures.back());
  return profile;
}

// It sleeps for 2 s, works for 1 s, which fires a trigger, and sleeps for 2 s.
host::model::Profile idle_ends(const std::string& time) {
  host::model::Profile profile = timed({{10, 10, "app", 0, 2'000, 3'000, {"main", "work"}}});
  profile.origin.duration_ns = 5'000'000'000;
  auto triggers = std::make_shared<host::model::Triggers>();
  triggers->fired.push_back({2'725'000'000, "cpu>80%", "app used 99% of a core"});
  profile.triggers = triggers;
  host::model::Filter({.time = time}).apply(profile, "idle.flame");
  return profile;
}

// More threads than the timeline shows at once.
host::model::Profile crowd() {
  std::vector<Run> runs;
  for (uint32_t tid = 1; tid <= 30; ++tid) runs.push_back({1, tid, "pool", 0, 0, 100, {"job"}});
  return timed(runs);
}

// Names that mean something else as regular expressions.
host::model::Profile punctuated() {
  host::views::Sketch sketch;
  for (const char* name :
       {"Table::operator[]", "Table::operator()", "Table::operator|", "hot+0x1243", "[preempted]",
        "main.(*Conn).Read", "helper (net.c)", "ns::Map<int>::find(int)", "schedule_[k]", "idle"}) {
    sketch.add("(sd-pam)", {name}, 10);
  }
  return sketch.profile();
}

host::model::Profile empty() {
  return host::views::Sketch().profile();
}

// Empty for a name that is not a score page's.
std::vector<host::scores::BoardScores> boards_of(const std::string& fixture) {
  using namespace host::scores::views::samples;
  if (fixture == "one_board") return {probed_board("gateway")};
  if (fixture == "three_boards") return {probed_board("gateway"), logged_board(), emulated_board()};
  if (fixture == "two_surveys") return {surveyed_board("old"), surveyed_board("new", 0.8)};
  if (fixture == "six_boards") {
    std::vector<host::scores::BoardScores> boards{logged_board(), emulated_board()};
    for (const int speed : {1, 2, 4, 8}) {
      boards.push_back(surveyed_board("192.168.100." + std::to_string(speed) + ":7000", speed));
    }
    return boards;
  }
  if (fixture == "logs_only") return {logged_board()};
  if (fixture == "odd_boards") return {board_saying(kMarkup), board_saying(kMarkup)};
  return {};
}

bool write_pages(const std::string& directory, const std::string& fixture) {
  std::ofstream html(directory + "/" + fixture + ".html");
  if (const std::vector<host::scores::BoardScores> boards = boards_of(fixture); !boards.empty()) {
    host::scores::views::write_score_report(html, boards, host::scores::views::ScoreFormat::kHtml);
    return html.flush().good();
  }
  if (fixture == "live") {
    const host::model::Profile profile = empty();
    host::page::write_flame_html(html, profile, profile.measures[0], {.live = true});
    return html.flush().good();
  }
  const std::map<std::string, host::model::Profile (*)()> profiles{
      {"gateway", gateway},
      {"odd", odd_names},
      {"deep", deep},
      {"wide", wide},
      {"large", large},
      {"empty", empty},
      {"phases", phases},
      {"odd_threads", odd_threads},
      {"many", many},
      {"board", board},
      {"two_mallocs", two_mallocs},
      {"folded", folded},
      {"wall", wall},
      {"steps", steps},
      {"steps_wall", steps_wall},
      {"idle_ends", [] { return idle_ends(""); }},
      {"idle_ends_cut", [] { return idle_ends("1,4"); }},
      {"crowd", crowd},
      {"punctuated", punctuated},
      {"gaps", gaps},
      {"quiet_day", [] { return fixtures::day(16); }},
      {"day", [] { return fixtures::day(120); }},
      {"full_day", [] { return fixtures::day(396); }},
      {"late", [] { return fixtures::late_loop({}); }},
      {"blind", [] { return fixtures::late_loop({.has_wakeups = false}); }},
      {"spans_only", [] { return fixtures::late_loop({.has_waits = false}); }},
      {"odd_late", [] { return fixtures::late_loop({.suffix = std::string(kMarkup) + "\x1b"}); }},
      {"hot", [] { return fixtures::hot_run(100, "cpu-thermal"); }},
      {"hot_day", [] { return fixtures::hot_run(86'400, kMarkup); }},
      {"leak", [] { return fixtures::heap_run({}); }},
      {"brief_leak", [] { return fixtures::heap_run({.seconds = 3, .steps = 20}); }},
      {"nine_days", [] { return fixtures::heap_run({.seconds = 777'600, .steps = 1'000'000}); }},
      {"mapper", [] { return fixtures::heap_run({.leaks = false, .maps_memory = true}); }},
      {"odd_leak",
       [] {
         return fixtures::heap_run({.maps_memory = true, .suffix = std::string(kMarkup) + "\x1b"});
       }},
      {"storm", fixtures::storm}};
  const host::model::Profile profile = profiles.at(fixture.substr(0, fixture.find('.')))();
  if (fixture.ends_with(".json")) {
    std::ofstream json(directory + "/" + fixture);
    host::exporter::write_speedscope(json, profile, profile.measures[0]);
    return json.flush().good();
  }
  std::ofstream svg(directory + "/" + fixture + ".svg");
  host::page::write_flame_html(html, profile, profile.measures[0]);
  host::views::write_flame_svg(svg, profile, profile.measures[0], "");
  return html.flush() && svg.flush();
}

}  // namespace
}  // namespace flame

int main(int argc, char** argv) {
  for (int i = 2; i < argc; ++i) {
    if (!flame::write_pages(argv[1], argv[i])) {
      std::cerr << "cannot write " << argv[i] << " in " << argv[1] << '\n';
      return 1;
    }
  }
}

// write_fixture_pages FOLDER NAME...: writes NAME.html and NAME.svg of profiles with known shares,
// or NAME.html of boards with known scores.

#include <fstream>
#include <iostream>
#include <map>
#include <random>

#include "host/score_views/score_report.h"
#include "host/views/flame_html.h"
#include "host/views/flame_svg.h"
#include "tests/host/score_views/sample_boards.h"
#include "tests/host/views/sketch.h"

namespace flame {
namespace {

constexpr const char* kMarkup = "</script></title><img src=x onerror=\"window.ran=1\"><!--";

// 1,000 samples.
Profile gateway() {
  Sketch sketch;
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
  Profile& profile = sketch.profile();
  profile.origin = {"board-7", "Test board", "riscv64", "6.12.0", "gateway", {}, 10'000'000'000};
  profile.lost = 12;
  profile.warnings = {{"no-symbols", "libz.so has no symbols; give its debug file with -s"}};
  return profile;
}

// The same names are in harness.ts, as they should be shown.
Profile odd_names() {
  Sketch sketch;
  for (const char* name :
       {"</script>", "]]>", "a<b&c>", "\x1b[31mred\n", "\"'&amp;\xef\xbf\xbf", "处理请求"}) {
    sketch.add(kMarkup, {name, "leaf"}, 10);
  }
  Profile& profile = sketch.profile();
  profile.origin.target = profile.origin.model = profile.modules[0].path = kMarkup;
  profile.measures[0].name = kMarkup;
  profile.warnings = {{kMarkup, kMarkup}};
  return profile;
}

Profile deep() {
  std::vector<std::string> frames(20'000);
  for (size_t i = 0; i < frames.size(); ++i) frames[i] = "level_" + std::to_string(i);
  Sketch sketch;
  sketch.add("deep", frames, 3);
  sketch.add("deep", {"shallow"}, 1);
  return sketch.profile();
}

Profile wide() {
  Sketch sketch;
  for (int i = 0; i < 5'000; ++i) sketch.add("wide", {"caller_" + std::to_string(i), "leaf"}, 1);
  return sketch.profile();
}

// A million samples, in random order, over 100,000 stacks that each end in frames of their own.
Profile large() {
  constexpr size_t kFunctions = 5'000;
  constexpr size_t kStacks = 100'000;
  std::mt19937 random(1);
  Sketch sketch;
  ProfileBuilder& builder = sketch.builder();
  std::vector<FrameId> frames(4 * kFunctions);
  for (size_t i = 0; i < frames.size(); ++i) {
    frames[i] = sketch.frame("app::Stage<int>::step_" + std::to_string(i % kFunctions) + "()", i);
  }
  std::vector<StackId> leaves(kStacks);
  for (StackId& stack : leaves) {
    for (size_t depth = 0; depth < 20; ++depth) {
      const size_t choices = depth < 16 ? 2 : frames.size();
      stack = builder.stack(stack, frames[(random() % choices + depth * 97) % frames.size()]);
    }
  }
  Measure& measure = sketch.profile().measures[0];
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

Profile empty() {
  return Sketch().profile();
}

// Empty for a name that is not a score page's.
std::vector<BoardScores> boards_of(const std::string& fixture) {
  using namespace samples;
  if (fixture == "one_board") return {probed_board("gateway")};
  if (fixture == "three_boards") return {probed_board("gateway"), logged_board(), emulated_board()};
  if (fixture == "logs_only") return {logged_board()};
  if (fixture == "odd_boards") return {board_saying(kMarkup), board_saying(kMarkup)};
  return {};
}

bool write_pages(const std::string& folder, const std::string& fixture) {
  std::ofstream html(folder + "/" + fixture + ".html");
  if (const std::vector<BoardScores> boards = boards_of(fixture); !boards.empty()) {
    write_score_report(html, boards, ScoreFormat::kHtml);
    return html.flush().good();
  }
  const std::map<std::string, Profile (*)()> profiles{{"gateway", gateway}, {"odd", odd_names},
                                                      {"deep", deep},       {"wide", wide},
                                                      {"large", large},     {"empty", empty}};
  const Profile profile = profiles.at(fixture)();
  std::ofstream svg(folder + "/" + fixture + ".svg");
  write_flame_html(html, profile, profile.measures[0], "");
  write_flame_svg(svg, profile, profile.measures[0], "");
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

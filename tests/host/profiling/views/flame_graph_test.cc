// What a browser makes of the pages is tested in tests/browser.

#include <gtest/gtest.h>

#include <sstream>

#include "host/profiling/views/call_tree.h"
#include "host/profiling/views/flame_svg.h"
#include "host/profiling/views/summary.h"
#include "host/render/labels.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::host::views {
namespace {

using Texts = std::vector<std::string>;

std::string svg_of(Sketch& sketch) {
  std::ostringstream out;
  write_flame_svg(out, sketch.profile(), sketch.measure(), "");
  return out.str();
}

TEST(FlameSvg, TheLegendNamesTheStatesOfItsMeasure) {
  const auto states = [](model::MeasureKind kind, bool has_wakeups = true) {
    Sketch sketch;
    sketch.profile().measures[0] = model::make_measure(kind);
    sketch.profile().scheduling.has_wakeups = has_wakeups;
    sketch.add("app", {"main"}, 1);
    const std::string svg = svg_of(sketch);
    std::string names;
    for (const std::string name :
         {"running", "sleeping", "sleeping or runnable", "preempted", "runnable", "unknown"}) {
      if (svg.find(">" + name + "</text>") != std::string::npos) names += name + " ";
    }
    return names;
  };
  EXPECT_EQ(states(model::MeasureKind::kWall), "running sleeping preempted runnable ");
  EXPECT_EQ(states(model::MeasureKind::kOffCpu), "sleeping preempted runnable ");
  EXPECT_EQ(states(model::MeasureKind::kOffCpu, false), "sleeping or runnable preempted runnable ");
  EXPECT_EQ(states(model::MeasureKind::kAlloc), "");
}

TEST(CallTree, MergesByNameAndPlacesSiblingsInOrder) {
  Sketch sketch;
  sketch.add("app", {"main", "c_[i]"}, 1);
  sketch.add("app", {"main", "b_[i]"}, 2);
  sketch.add("app", {"main"}, 4);
  sketch.add("app", {"main", "b"}, 8);
  sketch.add("app", {"main", "weightless"}, 0);
  const FunctionTable table(sketch.profile());
  Texts nodes;
  for (const CallNode& node : build_call_tree(sketch.profile(), sketch.measure(), table).nodes) {
    std::ostringstream text;
    text << std::string(node.depth, '.') << table.functions[node.function].name << " at "
         << node.start << ": " << node.self << '/' << node.total
         << (node.inlined ? " inlined" : "");
    nodes.push_back(text.str());
  }
  EXPECT_EQ(nodes, (Texts{"all at 0: 0/15", ".app at 0: 0/15", "..main at 0: 4/15",
                          "...b at 0: 10/10", "...c at 10: 1/1 inlined"}));
}

TEST(Labels, DropParametersThenTemplateArgumentsThenScopes) {
  EXPECT_EQ(render::shorter_names("ns::Map<int, std::pair<a, b> >::find(int) const"),
            (Texts{"ns::Map<…>::find", "Map<…>::find", "find"}));
  EXPECT_EQ(render::shorter_names("unsigned int ns::sum<float>(float*)"),
            (Texts{"ns::sum<…>", "sum<…>"}));
  EXPECT_EQ(render::shorter_names("(anonymous namespace)::run(int)").back(), "run");
  EXPECT_EQ(render::shorter_names("<Vec<T> as core::ops::Drop>::drop").back(), "drop");
}

TEST(Labels, KeepAnOperatorsBrackets) {
  EXPECT_EQ(render::shorter_names("Log::operator<<(int)"),
            (Texts{"Log::operator<<", "operator<<"}));
  EXPECT_EQ(render::shorter_names("Ptr<T>::operator->() const").back(), "operator->");
  EXPECT_EQ(render::shorter_names("operator new(unsigned long)"), Texts{"operator new"});
  EXPECT_EQ(render::shorter_names("f(int)::{lambda(int)#1}::operator()(int) const"),
            (Texts{"f::{lambda(int)#1}::operator()", "{lambda(int)#1}::operator()", "operator()"}));
}

TEST(Labels, LeaveOtherNamesAlone) {
  for (const char* name : {"main", "a<b", "libc.so.6+0x10", "py::", "::", "", "LazyCompile: a b"}) {
    EXPECT_EQ(render::shorter_names(name), Texts{}) << name;
  }
}

TEST(Labels, AreCutBetweenCharacters) {
  EXPECT_EQ(render::fit_label("ns::Map<int>::find(int)", 12), "Map<…>::find");
  EXPECT_EQ(render::fit_label("ns::compress(int)", 5), "comp…");
  EXPECT_EQ(render::fit_label("处理请求", 6), "处理…");
  EXPECT_EQ(render::fit_label("main", 2), "");
}

TEST(Caveats, MentionLostSamplesOnce) {
  Sketch sketch;
  sketch.profile().lost = 1;
  EXPECT_EQ(caveats(sketch.profile(), sketch.measure()),
            Texts{"the board lost 1 sample, which the graph does not show"});
  sketch.profile().warnings = {{"lost-in-ring", "the ring was full"}};
  EXPECT_EQ(caveats(sketch.profile(), sketch.measure()), Texts{"the ring was full"});
}

TEST(Summary, OneCutStackIsNotRoundedAway) {
  Sketch sketch;
  sketch.add("app", {"[truncated]", "f"}, 1);
  sketch.add("app", {"f"}, 99'999);
  EXPECT_NE(measure_line(sketch.profile(), sketch.measure()).find("99.9% complete"),
            std::string::npos);
}

TEST(FlameSvg, KeepsTheHeaviestBoxesAndCountsTheRest) {
  Sketch sketch;
  for (int i = 0; i < 10'500; ++i) sketch.add("app", {"f" + std::to_string(i)}, 1 + i);
  const std::string svg = svg_of(sketch);
  EXPECT_NE(svg.find("<title>f502 ("), std::string::npos);
  EXPECT_EQ(svg.find("<title>f501 ("), std::string::npos);
  EXPECT_NE(svg.find("the 502 narrowest or deepest boxes are not drawn"), std::string::npos);
}

}  // namespace
}  // namespace flame::host::views

#include "host/views/flame_svg.h"

#include <fmt/format.h>

#include "host/profile/activity.h"
#include "host/support/text.h"
#include "host/support/widths.h"
#include "host/views/call_tree.h"
#include "host/views/labels.h"
#include "host/views/summary.h"
#include "host/views/svg_picture.h"

namespace flame {
namespace {

constexpr size_t kWarmTones = 6;

// The kernel's pattern is one row high, so that its dark band lies along each box's foot.
constexpr std::string_view kPatterns = R"svg(<defs>
<pattern id="kernel" width="64" height="18" patternUnits="userSpaceOnUse"><rect width="64" height="18" fill="#a9cdee"/><rect y="15" width="64" height="3" fill="#2f6ba3"/></pattern>
<pattern id="unnamed" width="4" height="4" patternUnits="userSpaceOnUse"><rect width="4" height="4" fill="#e2dfd9"/><rect width="1" height="1" fill="#a9a398"/></pattern>
<pattern id="truncated" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="6" height="6" fill="#f6dfe2"/><rect width="2" height="6" fill="#ecb9c1"/></pattern>
</defs>
)svg";

// Where there are waits, hue says what the thread did, and a darker tone marks the kernel.
constexpr std::string_view kWaitStyle = R"css(.sleeping rect { fill: #c2dbf2; }
.sleeping-kernel rect { fill: #8fbff0; }
.preempted rect { fill: #bfe3c6; }
.preempted-kernel rect { fill: #86cb9b; }
.running-kernel rect { fill: #f0916b; }
.unknown rect { fill: url(#unnamed); }
)css";

std::vector<SvgKey> legend_of(const Measure& measure) {
  if (!measure.rows_last) {
    return {{"warm1", "function"},    {"warm1 inlined", "inlined"},     {"kernel", "kernel"},
            {"unnamed", "no symbol"}, {"truncated", "truncated stack"}, {"thread", "thread"}};
  }
  std::vector<SvgKey> legend = {
      {"sleeping", "sleeping"},         {"sleeping-kernel", "in the kernel"},
      {"preempted", "preempted"},       {"preempted-kernel", "in the kernel"},
      {"truncated", "truncated stack"}, {"thread", "thread"}};
  if (measure.name == "wall") {
    legend.insert(legend.begin(), {{"warm1", "running"}, {"running-kernel", "in the kernel"}});
  }
  return legend;
}

std::string style_of(const Function& function, bool inlined, bool has_waits) {
  if (function.kind == FunctionKind::kAll) return "all";
  if (function.kind == FunctionKind::kThread) return "thread";
  if (function.kind == FunctionKind::kTruncated) return "truncated";
  uint32_t hash = 0;
  for (const unsigned char byte : function.name) hash = hash * 31 + byte;
  std::string style = fmt::format("warm{}", hash % kWarmTones);
  if (function.kind == FunctionKind::kUnnamed) style = "unnamed";
  if (function.kernel) style = "kernel";
  if (function.activity != Activity::kRunning || (has_waits && function.kernel)) {
    style = fmt::format("{}{}", activity_name(function.activity), function.kernel ? "-kernel" : "");
  }
  return inlined ? style + " inlined" : style;
}

std::string tooltip(const Profile& profile, const Measure& measure, const Function& function,
                    const CallNode& node, uint64_t whole) {
  const std::string amount =
      measure.rows_last ? time_text(node.total) : grouped(node.total) + " " + measure.unit;
  std::string text = fmt::format("{} ({}, {:.2f}%; self {:.2f}%)", function.name, amount,
                                 percent(node.total, whole), percent(node.self, whole));
  if (function.module != kNoModule) text += " · " + module_name(profile, function.module);
  if (function.kernel) text += " · kernel";
  if (function.activity != Activity::kRunning)
    text.append(" · ").append(activity_name(function.activity));
  if (node.inlined) text += " · inlined";
  return text;
}

}  // namespace

void write_flame_svg(std::ostream& out, const Profile& profile, const Measure& measure,
                     std::string_view title) {
  FunctionTable table(profile);
  for (Function& function : table.functions) {
    function.name = cut_text(function.name, kMaxDrawnNameColumns);
  }
  SvgPicture picture{.title = profile_title(profile.origin, title),
                     .facts = {measure_line(profile, measure), board_line(profile.origin)},
                     .nodes = build_call_tree(profile, measure, table),
                     .legend = legend_of(measure),
                     .notes = caveats(profile, measure),
                     .style = measure.rows_last ? kWaitStyle : "",
                     .patterns = kPatterns};
  picture.box = [&](size_t index) {
    const CallNode& node = picture.nodes[index];
    const Function& function = table.functions[node.function];
    const std::string name = printable(function.name);
    return SvgBox{
        .style = style_of(function, node.inlined, measure.rows_last),
        .name = is_searched(function.kind) ? name : "",
        .labels = function.kind == FunctionKind::kCode ? name_forms(name) : std::vector{name},
        .tooltip = tooltip(profile, measure, function, node, picture.nodes[0].total)};
  };
  write_svg(out, picture);
}

}  // namespace flame

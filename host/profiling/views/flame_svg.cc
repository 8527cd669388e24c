#include "host/profiling/views/flame_svg.h"

#include <fmt/format.h>

#include "host/profiling/views/call_tree.h"
#include "host/profiling/views/summary.h"
#include "host/profiling/views/svg_picture.h"
#include "host/profiling/views/warning_choice.h"
#include "host/render/labels.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "host/support/widths.h"

namespace flame::host::views {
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
std::string state_styles() {
  std::string css;
  for (const model::ThreadStateInfo& state : model::kThreadStates) {
    for (const auto& [suffix, fill] : {std::pair{"", state.fill}, {"-kernel", state.kernel_fill}}) {
      if (!fill.empty())
        css += fmt::format(".{}{} rect {{ fill: {}; }}\n", state.name, suffix, fill);
    }
  }
  return css;
}

std::vector<SvgKey> legend_of(const model::Profile& profile, const model::Measure& measure) {
  std::vector<SvgKey> legend;
  for (const model::ThreadState state : legend_states(measure)) {
    const std::string name(model::info_of(state).name);
    legend.push_back({state == model::ThreadState::kRunning ? "warm1" : name,
                      std::string(state_label(profile, state))});
    legend.push_back({name + "-kernel", "in the kernel"});
  }
  if (legend.empty()) {
    legend = {{"warm1", "function"},
              {"warm1 inlined", "inlined"},
              {"kernel", "kernel"},
              {"unnamed", "no symbol"}};
  }
  legend.insert(legend.end(), {{"truncated", "truncated stack"}, {"thread", "thread"}});
  return legend;
}

std::string style_of(const Function& function, const CallNode& node, bool has_waits) {
  if (function.kind == model::FunctionKind::kAll) return "all";
  if (function.kind == model::FunctionKind::kThread) return "thread";
  if (function.kind == model::FunctionKind::kProcess) return "thread process";
  if (function.kind == model::FunctionKind::kTruncated) return "truncated";
  uint32_t hash = 0;
  for (const unsigned char byte : function.name) hash = hash * 31 + byte;
  std::string style = fmt::format("warm{}", hash % kWarmTones);
  if (function.kind == model::FunctionKind::kUnnamed) style = "unnamed";
  if (function.kernel) style = "kernel";
  const model::ThreadState state = node.states.heaviest();
  if (state != model::ThreadState::kRunning || (has_waits && function.kernel)) {
    style = fmt::format("{}{}", model::info_of(state).name, function.kernel ? "-kernel" : "");
  }
  return node.inlined ? style + " inlined" : style;
}

std::string tooltip(const model::Profile& profile, const model::Measure& measure,
                    const Function& function, const CallNode& node, uint64_t whole) {
  const std::string amount = measure.has_duration()
                                 ? support::scaled_text(node.total, measure.unit)
                                 : support::grouped(node.total) + " " + measure.unit.name();
  std::string text = fmt::format("{} ({}, {:.2f}%; self {:.2f}%)", function.name, amount,
                                 percent(node.total, whole), percent(node.self, whole));
  if (function.module != model::kNoModule) text += " · " + module_name(profile, function.module);
  if (function.kernel) text += " · kernel";
  if (function.kind == model::FunctionKind::kProcess) text += " · process";
  node.states.for_each([&](model::ThreadState state, uint64_t weight) {
    if (weight < node.total) {
      text += fmt::format(" · {} {}", support::scaled_text(weight, measure.unit),
                          state_label(profile, state));
    } else if (state != model::ThreadState::kRunning) {
      text.append(" · ").append(state_label(profile, state));
    }
  });
  if (node.inlined) text += " · inlined";
  return text;
}

}  // namespace

std::string_view empty_text(const model::Measure& measure) {
  if (measure.kind == model::MeasureKind::kHeap) return "No sampled block is still allocated.";
  if (measure.kind == model::MeasureKind::kLeaks)
    return "No sampled block counts as a leak. The view heap has all that are still allocated.";
  return "No samples were recorded.";
}

void write_flame_svg(std::ostream& out, const model::Profile& profile,
                     const model::Measure& measure, std::string_view title) {
  FunctionTable table(profile);
  for (Function& function : table.functions) {
    function.name = render::cut_text(function.name, support::kMaxDrawnNameColumns);
  }
  BriefCaveats notes = brief_caveats(profile, measure);
  if (!notes.others.empty())
    notes.shown.push_back("flamehost report --all-warnings lists " + notes.others_count);
  const std::string style = measure.has_duration() ? state_styles() : "";
  CallTree tree = build_call_tree(profile, measure, table);
  SvgPicture picture{.title = profile_title(profile.origin, title),
                     .facts = {measure_line(profile, measure), board_line(profile.origin)},
                     .nodes = std::move(tree.nodes),
                     .omitted = tree.omitted,
                     .empty_text = empty_text(measure),
                     .legend = legend_of(profile, measure),
                     .notes = std::move(notes.shown),
                     .style = style,
                     .patterns = kPatterns};
  picture.box = [&](size_t index) {
    const CallNode& node = picture.nodes[index];
    const Function& function = table.functions[node.function];
    const std::string name = support::printable(function.name);
    return SvgBox{.style = style_of(function, node, measure.has_duration()),
                  .name = is_searched(function.kind) ? name : "",
                  .labels = function.kind == model::FunctionKind::kCode ? render::name_forms(name)
                                                                        : std::vector{name},
                  .tooltip = tooltip(profile, measure, function, node, picture.nodes[0].total)};
  };
  write_svg(out, picture);
}

}  // namespace flame::host::views

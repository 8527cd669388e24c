#include <fmt/format.h>

#include <cmath>

#include "host/profiling/diff/wording.h"
#include "host/profiling/diff/writers.h"
#include "host/render/labels.h"
#include "host/support/widths.h"
#include "host/viewer/assets.h"

namespace flame::host::diff {
namespace {

// Widths are whole numbers so that boxes nest exactly, and small enough for a script's doubles.
constexpr double kWholeWidth = 1e12;

views::CallTree widths_of(const Diff& diff) {
  const auto both_sides = [&](const Both<uint64_t>& weights) {
    const Change change = change_of(diff.shown, weights);
    return change.before + change.after;
  };
  const double scale = is_empty(diff) ? 0 : kWholeWidth / both_sides(diff.runs[0].total);
  std::vector<views::WeightedRun> runs;
  runs.reserve(diff.runs.size());
  for (const DiffRun& run : diff.runs) {
    const auto self = static_cast<uint64_t>(std::ceil(both_sides(run.self) * scale));
    runs.push_back({run, self, self});
  }
  for (size_t i = runs.size() - 1; i > 0; --i) runs[runs[i].parent].total += runs[i].total;
  return views::heaviest_nodes(runs, diff.function_of_node);
}

std::vector<std::string> labels_of(const Scales& scales, const DiffFunction& function,
                                   const Change& total) {
  const std::vector<std::string> forms = function.kind == model::FunctionKind::kCode
                                             ? render::name_forms(function.name)
                                             : std::vector{function.name};
  std::vector<std::string> labels;
  for (std::string form : forms) {
    const Status status = is_noise(total) ? Status::kSame : total.status;
    if (status == Status::kAdded) form.insert(0, "+ ");
    if (status == Status::kRemoved) form.insert(0, "− ");
    if (function.kernel) form += " [k]";
    if (function.kind == model::FunctionKind::kThread && !function.program.empty())
      form += " (" + function.program + ")";
    if (status != Status::kSame) labels.push_back(form + " " + change_text(scales, total));
    labels.push_back(std::move(form));
  }
  return labels;
}

views::SvgBox box_of(const Diff& diff, const DiffFunction& function, const Weights& node) {
  const Scales& scales = diff.shown;
  const bool is_searched =
      views::is_searched(function.kind) ||
      (diff.has_several_programs && function.kind == model::FunctionKind::kThread);
  const Change total = total_change(scales, node);
  const auto figures = [&](const Change& change) {
    return fmt::format(
        "{} → {}{}, {}", value_text(scales, change.before), value_text(scales, change.after),
        scales.absolute ? " " + scales.unit.name() : "", change_text(scales, change));
  };
  return {.style = shade_of(scales, total),
          .name = is_searched ? function.shown_name() : "",
          .labels = labels_of(scales, function, total),
          .tooltip = fmt::format("{} ({}{}: total {}; self {}){}{}", function.shown_name(),
                                 status_name(total.status), is_noise(total) ? ", within noise" : "",
                                 figures(total), figures(self_change(scales, node)),
                                 function.module.empty() ? "" : " · ", function.module),
          .sides = fmt::format("{} {}", node.total[kBefore], node.total[kAfter])};
}

}  // namespace

void write_diff_svg(std::ostream& out, const Diff& diff, std::string_view title) {
  auto [notes, others, others_count] = brief_diff_caveats(diff);
  if (!others.empty()) notes.push_back("flamehost diff --all-warnings lists " + others_count);
  notes.insert(notes.begin(), picture_line(diff.shown));
  std::vector<DiffFunction> functions = diff.functions;
  for (DiffFunction& each : functions)
    each.name = render::cut_text(each.name, support::kMaxDrawnNameColumns);
  const views::CallTree tree = widths_of(diff);
  const auto box = [&](size_t index) {
    const DiffRun& run = diff.runs[tree.runs[index]];
    Weights weights = run;
    if (tree.places[index] != run.last) weights.self = {};
    weights.id = tree.nodes[index].function;
    return box_of(diff, functions[weights.id], weights);
  };
  std::vector<std::string> facts = verdict_lines(diff);
  facts.insert(facts.end(),
               {side_line(diff, kBefore), side_line(diff, kAfter), figures_line(diff.shown)});
  views::write_svg(out, {.title = std::string(title),
                         .facts = std::move(facts),
                         .nodes = tree.nodes,
                         .omitted = tree.omitted,
                         .box = box,
                         .empty_text = kBothEmpty,
                         .legend = shade_legend(diff.shown),
                         .notes = std::move(notes),
                         .style = viewer::kDiffShades,
                         .patterns = viewer::kDiffPatterns});
}

}  // namespace flame::host::diff

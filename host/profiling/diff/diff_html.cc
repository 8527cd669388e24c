#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>

#include "host/profiling/diff/wording.h"
#include "host/profiling/diff/writers.h"
#include "host/render/labels.h"
#include "host/render/page_shell.h"
#include "host/support/text.h"
#include "host/viewer/assets.h"

namespace flame::host::diff {
namespace {

using PageJson = nlohmann::json;

// The page's data, which host/viewer/diff/model.ts reads.
class PageData {
 public:
  explicit PageData(const Diff& diff) : diff_(diff), scales_(diff.shown) {}

  std::string dump(std::string_view title) {
    PageJson data{
        {"version", 1},
        {"title", support::printable(title)},
        {"sides", lines({side_line(diff_, kBefore), side_line(diff_, kAfter)})},
        {"caveats", lines(diff_caveats(diff_))},
        {"explanation", support::printable(picture_line(scales_) + " " + figures_line(scales_))},
        {"suffix", scales_.absolute ? " " + support::printable(scales_.unit.name()) : "%"},
        {"groupsDigits", scales_.is_live_heap},
        {"emptyText", is_empty(diff_) ? kBothEmpty : ""},
        {"decimals", decimals_of(scales_)},
        {"valuePerWeight",
         {scales_.sides[kBefore].value_per_weight, scales_.sides[kAfter].value_per_weight}},
        {"rows", PageJson::array()}};
    for (const views::SvgKey& key : shade_legend(scales_)) {
      data["legend"].push_back(PageJson::array({key.style, key.text}));
    }
    // As text, since a value in a PageJson takes many times the room.
    std::string text = R"({"nodes":[)";
    std::vector<std::optional<size_t>> indexes(diff_.functions.size());
    for (const DiffRun& run : diff_.runs) {
      const DiffFunction& last = diff_.functions[diff_.function_of_node[run.last]];
      fmt::format_to(std::back_inserter(text), "[{},{}", fmt::join(entry_of(last, run), ","),
                     run.parent);
      for (uint32_t node = run.first; node < run.last; ++node) {
        const views::FunctionId id = diff_.function_of_node[node];
        if (!indexes[id]) indexes[id] = function_index(diff_.functions[id]);
        text.append(",").append(fmt::format_int(*indexes[id]).c_str());
      }
      text += &run == &diff_.runs.back() ? "]]," : "],";
    }
    shade_index(change_of(scales_, {}));  // For the self of the stacks within a run.
    for (const DiffRow& row : rows_by_function(diff_)) {
      data["rows"].push_back(entry_of(row.function, row));
    }
    data["functions"] = std::move(functions_);
    data["shades"] = std::move(shades_);
    text.append(boost::replace_all_copy(data.dump(), "<", "\\u003c"), 1);
    return text;
  }

 private:
  static std::vector<std::string> lines(std::vector<std::string> texts) {
    for (std::string& text : texts) text = support::printable(text);
    return texts;
  }

  std::vector<uint64_t> entry_of(const DiffFunction& function, const Weights& weights) {
    return {function_index(function),
            weights.total[kBefore],
            weights.total[kAfter],
            shade_index(total_change(scales_, weights)),
            weights.self[kBefore],
            weights.self[kAfter],
            shade_index(self_change(scales_, weights))};
  }

  size_t function_index(const DiffFunction& function) {
    const auto [entry, added] = function_ids_.try_emplace(
        {function.name, function.kind, function.kernel}, functions_.size());
    if (added) {
      const bool code = function.kind == model::FunctionKind::kCode;
      functions_.push_back(
          {{"names", code ? render::name_forms(function.name) : std::vector{function.name}},
           {"module", function.module},
           {"kernel", function.kernel},
           {"searched", views::is_searched(function.kind)}});
    }
    return entry->second;
  }

  size_t shade_index(const Change& change) {
    const auto [entry, added] = shade_ids_.try_emplace(shade_of(scales_, change), shades_.size());
    if (added) {
      shades_.push_back({{"style", entry->first},
                         {"status", status_name(change.status)},
                         {"noise", is_noise(change)}});
    }
    return entry->second;
  }

  const Diff& diff_;
  const Scales& scales_;
  PageJson functions_;
  PageJson shades_;
  std::map<std::tuple<std::string, model::FunctionKind, bool>, size_t> function_ids_;
  std::map<std::string, size_t> shade_ids_;
};

}  // namespace

void write_diff_html(std::ostream& out, const Diff& diff, std::string_view title) {
  render::write_page(out, {.title = title,
                           .style = viewer::kDiffStyle,
                           .body = viewer::kDiffBody,
                           .data = PageData(diff).dump(title),
                           .script = viewer::kDiffScript});
}

}  // namespace flame::host::diff

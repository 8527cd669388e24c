#include "host/views/flame_svg.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <sstream>

#include "host/support/text.h"
#include "host/viewer/assets.h"
#include "host/views/call_tree.h"
#include "host/views/labels.h"
#include "host/views/summary.h"

namespace flame {
namespace {

// In pixels. host/viewer/svg.ts reads those it needs from the graph's attributes.
constexpr int kWidth = 1200;
constexpr int kMargin = 16;
constexpr int kGraphWidth = kWidth - 2 * kMargin;
constexpr int kGraphTop = 100;
constexpr int kRowHeight = 18;
constexpr int kLabelInset = 4;
constexpr double kColumnWidth = 6.65;  // Of an 11px fixed-width font, at its widest.
constexpr size_t kCaveatColumns = 165;

// Beyond these a browser crawls, and rsvg refuses the picture's height.
constexpr size_t kMaxBoxes = 10'000;
constexpr uint32_t kMaxDepth = 1'000;
// A taller graph hangs from the top, so that it opens on its root and not on one thin tower.
constexpr uint32_t kMaxRisingRows = 48;

constexpr size_t kWarmTones = 6;

// The kernel's pattern is one row high, so that its dark band lies along each box's foot.
constexpr std::string_view kPatterns = R"svg(<defs>
<pattern id="kernel" width="64" height="18" patternUnits="userSpaceOnUse"><rect width="64" height="18" fill="#a9cdee"/><rect y="15" width="64" height="3" fill="#2f6ba3"/></pattern>
<pattern id="unnamed" width="4" height="4" patternUnits="userSpaceOnUse"><rect width="4" height="4" fill="#e2dfd9"/><rect width="1" height="1" fill="#a9a398"/></pattern>
<pattern id="truncated" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="6" height="6" fill="#f6dfe2"/><rect width="2" height="6" fill="#ecb9c1"/></pattern>
</defs>
)svg";

// Keeps the heaviest nodes, and with them their callers. Returns how many went.
size_t prune(std::vector<CallNode>& nodes) {
  const size_t before = nodes.size();
  std::erase_if(nodes, [](const CallNode& node) { return node.depth > kMaxDepth; });
  if (nodes.size() > kMaxBoxes) {
    const auto rank = [](const CallNode& n) { return std::tuple(~n.total, n.depth, n.start); };
    std::vector<CallNode> ranked = nodes;
    std::ranges::nth_element(ranked, ranked.begin() + kMaxBoxes, {}, rank);
    std::erase_if(nodes, [&](const CallNode& n) { return rank(n) >= rank(ranked[kMaxBoxes]); });
  }
  return before - nodes.size();
}

std::string style_of(const Function& function, bool inlined) {
  if (function.kind == FunctionKind::kAll) return "all";
  if (function.kind == FunctionKind::kThread) return "thread";
  if (function.kind == FunctionKind::kTruncated) return "truncated";
  uint32_t hash = 0;
  for (const unsigned char byte : function.name) hash = hash * 31 + byte;
  std::string style = fmt::format("warm{}", hash % kWarmTones);
  if (function.kind == FunctionKind::kUnnamed) style = "unnamed";
  if (function.kernel) style = "kernel";
  return inlined ? style + " inlined" : style;
}

std::vector<std::string> wrapped(const std::vector<std::string>& paragraphs) {
  std::vector<std::string> lines;
  for (const std::string& paragraph : paragraphs) {
    lines.emplace_back("•");
    std::istringstream words(printable(paragraph));
    for (std::string word; words >> word;) {
      if (text_columns(lines.back()) + text_columns(word) >= kCaveatColumns)
        lines.emplace_back("\u00a0");
      lines.back() += " " + word;
    }
  }
  return lines;
}

class SvgWriter {
 public:
  SvgWriter(std::ostream& out, const Profile& profile, const Measure& measure)
      : out_(out),
        profile_(profile),
        measure_(measure),
        table_(profile),
        nodes_(build_call_tree(profile, measure, table_)),
        whole_(nodes_[0].total),
        omitted_(prune(nodes_)),
        rows_(std::ranges::max(nodes_, {}, &CallNode::depth).depth + 1) {}

  void write(const std::string& title) {
    const std::vector<std::string> notes = note_lines();
    const int legend_top = kGraphTop + static_cast<int>(rows_) * kRowHeight + 12;
    const int height = legend_top + 34 + static_cast<int>(notes.size()) * 16;
    write_heading(title, height);
    if (whole_ == 0) {
      write_text("empty", kGraphTop + 12, "No samples were recorded.");
    } else {
      write_graph();
      write_legend(legend_top);
    }
    int baseline = legend_top + 22;
    for (const std::string& line : notes) write_text("note", baseline += 16, line);
    if (whole_ > 0) out_ << "<script><![CDATA[\n" << viewer::kSvgScript << "]]></script>\n";
    out_ << "</svg>\n";
  }

 private:
  std::vector<std::string> note_lines() const {
    std::vector<std::string> notes = caveats(profile_, measure_);
    if (omitted_ > 0) {
      notes.push_back(fmt::format(
          "the {} narrowest or deepest boxes are not drawn; the HTML flame graph has them all",
          grouped(omitted_)));
    }
    return wrapped(notes);
  }

  void write_text(std::string_view style, int baseline, std::string_view text) {
    out_ << fmt::format("<text class=\"{}\" x=\"{}\" y=\"{}\">{}</text>\n", style, kMargin,
                        baseline, markup_text(text));
  }

  void write_heading(const std::string& title, int height) {
    out_ << fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
        "viewBox=\"0 0 {0} {1}\">\n<title>{2}</title>\n<style><![CDATA[\n{3}]]></style>\n{4}"
        "<rect class=\"paper\" width=\"{0}\" height=\"{1}\"/>\n",
        kWidth, height, markup_text(title), viewer::kSvgStyle, kPatterns);
    write_text("heading", 30, fit_title(title));
    const std::string board = board_line(profile_.origin);
    write_text("facts", 51, measure_line(profile_, measure_));
    if (!board.empty()) write_text("facts", 68, board);
  }

  // Leaves the top right corner to the search box.
  static std::string fit_title(const std::string& title) { return cut_text(printable(title), 72); }

  void write_graph() {
    out_ << fmt::format(
        "<g id=\"graph\" transform=\"translate({} {})\" data-width=\"{}\" data-inset=\"{}\" "
        "data-column=\"{}\" data-omitted=\"{}\">\n",
        kMargin, kGraphTop, kGraphWidth, kLabelInset, kColumnWidth, omitted_);
    for (const CallNode& node : nodes_) write_box(node);
    out_ << "</g>\n";
  }

  std::string tooltip(const CallNode& node) const {
    const Function& function = table_.functions[node.function];
    std::string text =
        fmt::format("{} ({} {}, {:.2f}%; self {:.2f}%)", function.name, grouped(node.total),
                    measure_.unit, percent(node.total, whole_), percent(node.self, whole_));
    if (function.module != kNoModule) text += " · " + module_name(profile_, function.module);
    if (function.kernel) text += " · kernel";
    if (node.inlined) text += " · inlined";
    return text;
  }

  void write_box(const CallNode& node) {
    const Function& function = table_.functions[node.function];
    const std::string name = printable(function.name);
    const bool code = function.kind == FunctionKind::kCode;
    const double x = percent(node.start, whole_) / 100 * kGraphWidth;
    const double width = percent(node.total, whole_) / 100 * kGraphWidth;
    const uint32_t y = (rows_ > kMaxRisingRows ? node.depth : rows_ - 1 - node.depth) * kRowHeight;
    const auto columns = static_cast<size_t>(std::max(0.0, width - 2 * kLabelInset) / kColumnWidth);

    std::string names = markup_text(name);
    if (code) {
      for (const std::string& shorter : shorter_names(name))
        names += "&#10;" + markup_text(shorter);
    }
    out_ << fmt::format(
        "<g class=\"{}\" data-box=\"{} {} {}\" data-names=\"{}\"><title>{}</title>"
        "<rect x=\"{:.2f}\" y=\"{}\" width=\"{:.2f}\" height=\"{}\"/>"
        "<text x=\"{:.2f}\" y=\"{}\">{}</text></g>\n",
        style_of(function, node.inlined), node.depth, node.start, node.total, names,
        markup_text(tooltip(node)), x, y, width - std::min(1.0, width / 4), kRowHeight - 1,
        x + kLabelInset, y + 12,
        markup_text(code ? fit_label(name, columns) : cut_text(name, columns)));
  }

  void write_legend(int top) {
    out_ << fmt::format("<g id=\"legend\" transform=\"translate({} {})\">\n", kMargin, top);
    int x = 0;
    for (const auto& [style, text] : {std::pair{"warm1", "function"},
                                      {"warm1 inlined", "inlined"},
                                      {"kernel", "kernel"},
                                      {"unnamed", "no symbol"},
                                      {"truncated", "cut stack"},
                                      {"thread", "thread"}}) {
      out_ << fmt::format(
          "<g class=\"{}\"><rect x=\"{}\" width=\"76\" height=\"{}\"/>"
          "<text x=\"{}\" y=\"12\">{}</text></g>\n",
          style, x, kRowHeight - 1, x + kLabelInset, text);
      x += 84;
    }
    out_ << "</g>\n";
  }

  std::ostream& out_;
  const Profile& profile_;
  const Measure& measure_;
  FunctionTable table_;
  std::vector<CallNode> nodes_;
  uint64_t whole_;
  size_t omitted_;
  uint32_t rows_;
};

}  // namespace

void write_flame_svg(std::ostream& out, const Profile& profile, const Measure& measure,
                     std::string_view title) {
  SvgWriter(out, profile, measure).write(profile_title(profile.origin, title));
}

}  // namespace flame

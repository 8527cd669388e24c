#include "host/profiling/views/svg_picture.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <sstream>

#include "host/profiling/views/summary.h"
#include "host/render/labels.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "host/viewer/assets.h"

namespace flame::host::views {
namespace {

// In pixels. host/viewer/svg.ts reads those it needs from the graph's attributes.
constexpr int kWidth = 1200;
constexpr int kMargin = 16;
constexpr int kGraphWidth = kWidth - 2 * kMargin;
constexpr int kFactHeight = 17;
constexpr int kRowHeight = 18;
constexpr int kLabelInset = 4;
constexpr double kColumnWidth = 6.65;  // Of an 11px fixed-width font, at its widest.
constexpr size_t kNoteColumns = 165;
constexpr size_t kFactColumns = 170;

// Beyond these a browser crawls, and rsvg refuses the picture's height.
constexpr size_t kMaxBoxes = 10'000;
constexpr uint32_t kMaxDepth = 1'000;
// A taller graph hangs from the top, so that it opens on its root and not on one thin tower.
constexpr uint32_t kMaxRisingRows = 48;

// The heaviest nodes, and with them their callers.
std::vector<size_t> nodes_to_draw(const std::vector<CallNode>& nodes) {
  std::vector<size_t> kept;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].depth <= kMaxDepth) kept.push_back(i);
  }
  if (kept.size() > kMaxBoxes) {
    std::ranges::nth_element(kept, kept.begin() + kMaxBoxes, {}, [&](size_t i) {
      return std::tuple(~nodes[i].total, nodes[i].depth, nodes[i].start);
    });
    kept.resize(kMaxBoxes);
    std::ranges::sort(kept);
  }
  return kept;
}

std::vector<std::string> wrapped(const std::vector<std::string>& paragraphs) {
  std::vector<std::string> lines;
  for (const std::string& paragraph : paragraphs) {
    lines.emplace_back("•");
    std::istringstream words(support::printable(paragraph));
    for (std::string word; words >> word;) {
      if (render::text_columns(lines.back()) + render::text_columns(word) >= kNoteColumns)
        lines.emplace_back("\u00a0");
      lines.back() += " " + word;
    }
  }
  return lines;
}

class SvgWriter {
 public:
  SvgWriter(std::ostream& out, const SvgPicture& picture)
      : out_(out),
        picture_(picture),
        drawn_(nodes_to_draw(picture.nodes)),
        whole_(picture.nodes[0].total),
        omitted_(picture.omitted + picture.nodes.size() - drawn_.size()),
        graph_top_(66 + kFactHeight * static_cast<int>(std::max<size_t>(picture.facts.size(), 2))) {
    for (const size_t i : drawn_) rows_ = std::max(rows_, picture.nodes[i].depth + 1);
  }

  void write() {
    const std::vector<std::string> notes = note_lines();
    const int legend_top = graph_top_ + static_cast<int>(rows_) * kRowHeight + 12;
    write_heading(legend_top + 34 + static_cast<int>(notes.size()) * 16);
    if (whole_ == 0) {
      write_text("empty", graph_top_ + 12, picture_.empty_text);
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
    std::vector<std::string> notes = picture_.notes;
    if (omitted_ > 0) {
      notes.push_back(fmt::format(
          "the {} narrowest or deepest boxes are not drawn; the HTML flame graph has them all",
          support::grouped(omitted_)));
    }
    return wrapped(notes);
  }

  void write_text(std::string_view style, int baseline, std::string_view text) {
    out_ << fmt::format("<text class=\"{}\" x=\"{}\" y=\"{}\">{}</text>\n", style, kMargin,
                        baseline, render::markup_text(text));
  }

  void write_heading(int height) {
    out_ << fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
        "viewBox=\"0 0 {0} {1}\">\n<title>{2}</title>\n<style><![CDATA[\n{3}{4}]]></style>\n{5}"
        "<rect class=\"paper\" width=\"{0}\" height=\"{1}\"/>\n",
        kWidth, height, render::markup_text(picture_.title), viewer::kSvgStyle, picture_.style,
        picture_.patterns);
    // Leaves the top right corner to the search box.
    write_text("heading", 30, render::cut_text(support::printable(picture_.title), 72));
    int baseline = 34;
    for (const std::string& line : picture_.facts) {
      write_text("facts", baseline += kFactHeight,
                 render::cut_text(support::printable(line), kFactColumns));
    }
  }

  void write_graph() {
    out_ << fmt::format(
        "<g id=\"graph\" transform=\"translate({} {})\" data-top=\"{}\" data-width=\"{}\" "
        "data-inset=\"{}\" data-column=\"{}\" data-omitted=\"{}\">\n",
        kMargin, graph_top_, graph_top_, kGraphWidth, kLabelInset, kColumnWidth, omitted_);
    for (const size_t i : drawn_) write_box(picture_.nodes[i], picture_.box(i));
    out_ << "</g>\n";
  }

  void write_box(const CallNode& node, const SvgBox& box) {
    const double x = percent(node.start, whole_) / 100 * kGraphWidth;
    const double width = percent(node.total, whole_) / 100 * kGraphWidth;
    const uint32_t y = (rows_ > kMaxRisingRows ? node.depth : rows_ - 1 - node.depth) * kRowHeight;
    const auto columns = static_cast<size_t>(std::max(0.0, width - 2 * kLabelInset) / kColumnWidth);

    // A line for the name, then one for each label.
    std::string names = render::markup_text(box.name);
    for (const std::string& label : box.labels) names += "&#10;" + render::markup_text(label);
    out_ << fmt::format(
        "<g class=\"{}\" data-box=\"{} {} {}{}{}\" data-names=\"{}\"><title>{}</title>"
        "<rect x=\"{:.2f}\" y=\"{}\" width=\"{:.2f}\" height=\"{}\"/>"
        "<text x=\"{:.2f}\" y=\"{}\">{}</text></g>\n",
        box.style, node.depth, node.start, node.total, box.sides.empty() ? "" : " ", box.sides,
        names, render::markup_text(box.tooltip), x, y, width - std::min(1.0, width / 4),
        kRowHeight - 1, x + kLabelInset, y + 12,
        render::markup_text(render::fit_forms(box.labels, columns)));
  }

  void write_legend(int top) {
    out_ << fmt::format("<g id=\"legend\" transform=\"translate({} {})\">\n", kMargin, top);
    int x = 0;
    for (const auto& [style, text] : picture_.legend) {
      const int width = std::max(
          76, static_cast<int>(render::text_columns(text) * kColumnWidth) + 2 * kLabelInset);
      out_ << fmt::format(
          "<g class=\"{}\"><rect x=\"{}\" width=\"{}\" height=\"{}\"/>"
          "<text x=\"{}\" y=\"12\">{}</text></g>\n",
          style, x, width, kRowHeight - 1, x + kLabelInset, render::markup_text(text));
      x += width + 8;
    }
    out_ << "</g>\n";
  }

  std::ostream& out_;
  const SvgPicture& picture_;
  std::vector<size_t> drawn_;
  uint64_t whole_;
  size_t omitted_;
  int graph_top_;
  uint32_t rows_ = 0;
};

}  // namespace

void write_svg(std::ostream& out, const SvgPicture& picture) {
  SvgWriter(out, picture).write();
}

}  // namespace flame::host::views

#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/views/call_tree.h"

namespace flame::host::views {

// A program is often named like its functions, and its thread would match every sample.
inline bool is_searched(model::FunctionKind kind) {
  return is_code(kind) || kind == model::FunctionKind::kTruncated;
}

struct SvgBox {
  std::string style;                // CSS classes.
  std::string name;                 // What a search looks at; empty if it should not.
  std::vector<std::string> labels;  // Ever shorter; at least one.
  std::string tooltip;
  std::string sides;  // In a diff, the box's weight before and after: "10 25".
};

struct SvgKey {
  std::string style;
  std::string text;
};

// What the flame graph and the diff have in common. All text but the styles is untrusted.
struct SvgPicture {
  std::string title;
  std::vector<std::string> facts;  // Lines under the title.
  std::vector<CallNode> nodes;     // As build_call_tree orders them.
  size_t omitted = 0;              // Boxes that are not among them.
  std::function<SvgBox(size_t node)> box;
  std::string_view empty_text;  // In place of a graph of nothing.
  std::vector<SvgKey> legend;
  std::vector<std::string> notes;
  std::string_view style;     // Added to host/viewer/svg.css.
  std::string_view patterns;  // A <defs> element.
};

// The picture is complete without its script, which adds zoom and search.
void write_svg(std::ostream& out, const SvgPicture& picture);

}  // namespace flame::host::views

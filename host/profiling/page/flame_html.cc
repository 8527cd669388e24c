#include "host/profiling/page/flame_html.h"

#include <fmt/format.h>

#include "host/profiling/page/page_data.h"
#include "host/profiling/page/page_latency.h"
#include "host/profiling/views/summary.h"
#include "host/render/page_shell.h"
#include "host/viewer/assets.h"

namespace flame::host::page {

void write_flame_html(std::ostream& out, const model::Profile& profile,
                      const model::Measure& shown_first, const FlamePageOptions& options) {
  const std::string heading = views::profile_title(profile.origin, options.title);
  std::string body(viewer::kPageBody);
  std::string style(viewer::kPageStyle);
  // A live page does not know yet what it will get.
  const bool with_latency = options.live || has_waits_or_spans(profile);
  const bool with_memory = options.live || profile.heap;
  if (with_latency) {
    body += viewer::kLatencyBody;
    style += viewer::kLatencyStyle;
  }
  if (with_memory) {
    body += viewer::kMemoryBody;
    style += viewer::kMemoryStyle;
  }
  const auto embed = [&](std::string_view id, std::string_view json) {
    if (json.empty()) return;
    body += fmt::format("<script id=\"{}\" type=\"application/json\">{}</script>\n", id, json);
  };
  embed("source-data", options.source_json);
  embed("diff-data", options.diff_json);
  render::write_page(
      out, {.title = heading,
            .style = style,
            .body = body,
            .data = page_data(profile, shown_first, heading, options.diff_json.empty()),
            .script = with_latency || with_memory ? viewer::kFullScript : viewer::kPageScript,
            .live = options.live});
}

}  // namespace flame::host::page

#include "host/profiling/views/flame_html.h"

#include "host/profiling/views/page_data.h"
#include "host/profiling/views/summary.h"
#include "host/render/page_shell.h"
#include "host/viewer/assets.h"

namespace flame::host::views {

void write_flame_html(std::ostream& out, const model::Profile& profile,
                      const model::Measure& shown_first, const FlamePageOptions& options) {
  const std::string heading = profile_title(profile.origin, options.title);
  std::string body(viewer::kPageBody);
  if (!options.source_json.empty()) {
    body.append(R"(<script id="source-data" type="application/json">)")
        .append(options.source_json)
        .append("</script>\n");
  }
  render::write_page(out, {.title = heading,
                           .style = viewer::kPageStyle,
                           .body = body,
                           .data = page_data(profile, shown_first, heading),
                           .script = viewer::kPageScript,
                           .live = options.live});
}

}  // namespace flame::host::views

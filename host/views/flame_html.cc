#include "host/views/flame_html.h"

#include <ostream>

#include "host/viewer/assets.h"
#include "host/views/labels.h"
#include "host/views/page_data.h"
#include "host/views/summary.h"

namespace flame {
namespace {

enum class Source { kFile, kLive };

void write_page(std::ostream& out, const Profile& profile, const Measure& shown_first,
                std::string_view title, Source source) {
  const bool live = source == Source::kLive;
  const std::string heading = profile_title(profile.origin, title);
  out << "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      << "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      << "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
      << (live ? "connect-src 'self'; " : "") << "base-uri 'none'; form-action 'none'\">\n"
      << "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      << "<link rel=\"icon\" href=\"data:,\">\n"
      << "<title>" << markup_text(heading) << "</title>\n"
      << "<style>" << viewer::kPageStyle << "</style>\n</head>\n"
      << (live ? "<body data-live>\n" : "<body>\n") << viewer::kPageBody
      << "<script id=\"profile\" type=\"application/json\">"
      << page_data(profile, shown_first, heading) << "</script>\n"
      << "<script>" << viewer::kPageScript << "</script>\n</body>\n</html>\n";
}

}  // namespace

void write_flame_html(std::ostream& out, const Profile& profile, const Measure& shown_first,
                      std::string_view title) {
  write_page(out, profile, shown_first, title, Source::kFile);
}

void write_live_html(std::ostream& out, const Profile& profile, const Measure& shown_first,
                     std::string_view title) {
  write_page(out, profile, shown_first, title, Source::kLive);
}

}  // namespace flame

#pragma once

#include <ostream>
#include <string_view>

#include "host/render/labels.h"

namespace flame::host::render {

struct Page {
  std::string_view title;  // The only part that is escaped here.
  std::string_view style;
  std::string_view body;
  std::string_view data;  // JSON without a "<", for the element #profile.
  std::string_view script;
  bool live = false;  // It may ask its own server for more.
};

// One file that may load nothing else.
inline void write_page(std::ostream& out, const Page& page) {
  out << "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      << "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      << "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
      << (page.live ? "connect-src 'self'; " : "") << "base-uri 'none'; form-action 'none'\">\n"
      << "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      << "<link rel=\"icon\" href=\"data:,\">\n"
      << "<title>" << markup_text(page.title) << "</title>\n"
      << "<style>" << page.style << "</style>\n</head>\n"
      << (page.live ? "<body data-live>\n" : "<body>\n") << page.body
      << "<script id=\"profile\" type=\"application/json\">" << page.data << "</script>\n<script>"
      << page.script << "</script>\n</body>\n</html>\n";
}

}  // namespace flame::host::render

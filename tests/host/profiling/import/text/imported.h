#pragma once

#include <sstream>
#include <string>
#include <string_view>

#include "host/profiling/export/folded.h"
#include "host/profiling/model/importer.h"

namespace flame::host::text {

inline model::Profile import_in_pieces(model::Importer& reader, std::string_view text,
                                       size_t piece_bytes) {
  for (size_t at = 0; at < text.size(); at += piece_bytes) {
    reader.feed(text.substr(at, piece_bytes));
  }
  model::Profile profile = reader.finish();
  model::check_valid(profile);
  return profile;
}

inline std::string as_folded(const model::Profile& profile, size_t measure = 0) {
  std::ostringstream out;
  exporter::write_folded(out, profile, profile.measures.at(measure));
  return out.str();
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace flame::host::text

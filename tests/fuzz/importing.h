#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "common/base/error.h"
#include "host/profiling/model/importer.h"
#include "host/support/text.h"

// What the fuzzers of other tools' formats share.
namespace flame::test {

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "it does not hold that %s\n", what);
  std::abort();
}

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Nothing if it is refused. A profile that is not must be valid, and its text UTF-8.
inline std::optional<host::model::Profile> try_import(host::model::Importer& reader,
                                                      std::string_view bytes,
                                                      size_t piece_bytes = 1 << 20) {
  host::model::Profile profile;
  try {
    for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
      reader.feed(bytes.substr(at, piece_bytes));
    }
    profile = reader.finish();
  } catch (const base::Error&) {
    return std::nullopt;
  }
  host::model::check_valid(profile);
  require(!profile.measures.empty(), "there is a measure");
  const auto check_text = [](const std::string& text) {
    require(host::support::valid_utf8(text) == text, "text is UTF-8");
  };
  for (const host::model::Module& module : profile.modules) check_text(module.path);
  for (const host::model::Warning& warning : profile.warnings)
    check_text(warning.code + warning.text);
  for (const host::model::Measure& measure : profile.measures)
    check_text(measure.name + measure.unit.name());
  return profile;
}

}  // namespace flame::test

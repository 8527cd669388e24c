#include "host/symbolize/demangle.h"

// Or libiberty declares a basename() that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <cstdlib>
#include <memory>

namespace flame {

std::optional<std::string> demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return std::nullopt;
  // DMGL_AUTO tries Rust first, whose legacy names are valid C++ names too.
  const std::unique_ptr<char, decltype(&std::free)> name(cplus_demangle(symbol.c_str(), DMGL_AUTO),
                                                         &std::free);
  if (!name) return std::nullopt;
  return name.get();
}

}  // namespace flame

#include "host/profiling/symbolize/demangle.h"

// Or libiberty declares a basename() that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <charconv>
#include <csetjmp>

#include "host/profiling/model/shown_name.h"

namespace flame::host::symbolize {
namespace {

// Each back-reference can double a name, so a symbol of 300 bytes can spell terabytes.
constexpr size_t kMaxDemangledBytes = 64 << 10;

struct Spelling {
  std::string text;
  std::jmp_buf give_up;
};

// The demanglers are C, and have no other way to be stopped.
void append(const char* piece, size_t bytes, void* opaque) {
  Spelling& spelling = *static_cast<Spelling*>(opaque);
  if (spelling.text.size() + bytes > kMaxDemangledBytes) std::longjmp(spelling.give_up, 1);
  spelling.text.append(piece, bytes);
}

bool spell(const char* symbol, int options, Spelling& spelling) {
  if (setjmp(spelling.give_up) != 0) return false;
  // Rust first, whose legacy names are valid C++ names too.
  if (rust_demangle_callback(symbol, DMGL_AUTO, append, &spelling) != 0) return true;
  spelling.text.clear();
  return cplus_demangle_v3_callback(symbol, DMGL_AUTO | options, append, &spelling) != 0;
}

}  // namespace

std::optional<std::string> demangle(const std::string& symbol) {
  if (!is_mangled(symbol)) return std::nullopt;
  Spelling spelling;
  if (!spell(symbol.c_str(), 0, spelling)) return std::nullopt;
  return std::move(spelling.text);
}

std::string demangled_parameters(std::string_view symbol) {
  // A thunk's name has the parameters of its target already.
  if (!symbol.starts_with("_Z") || symbol.starts_with("_ZT") || symbol.starts_with("_ZG"))
    return {};
  Spelling spelling;
  if (!spell(std::string(stem_of(symbol)).c_str(), DMGL_PARAMS | DMGL_RET_DROP, spelling))
    return {};
  return model::split_name(spelling.text).parameters;
}

// The compilers mark a static function with an L before the last part of its name.
bool has_internal_linkage(std::string_view symbol) {
  if (symbol.find("12_GLOBAL__N_1") != std::string_view::npos) return true;
  symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNK"), symbol.size()));
  size_t length = 0;
  for (std::from_chars_result part;
       (part = std::from_chars(symbol.begin(), symbol.end(), length)).ec == std::errc();) {
    symbol.remove_prefix(part.ptr - symbol.begin());
    symbol.remove_prefix(std::min(length, symbol.size()));
  }
  return symbol.starts_with('L');
}

}  // namespace flame::host::symbolize

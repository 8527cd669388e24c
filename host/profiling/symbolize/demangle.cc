#include "host/profiling/symbolize/demangle.h"

// Or libiberty declares a basename() that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <csetjmp>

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

bool spell(const char* symbol, Spelling& spelling) {
  if (setjmp(spelling.give_up) != 0) return false;
  // Rust first, whose legacy names are valid C++ names too.
  if (rust_demangle_callback(symbol, DMGL_AUTO, append, &spelling) != 0) return true;
  spelling.text.clear();
  return cplus_demangle_v3_callback(symbol, DMGL_AUTO, append, &spelling) != 0;
}

}  // namespace

std::optional<std::string> demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return std::nullopt;
  Spelling spelling;
  if (!spell(symbol.c_str(), spelling)) return std::nullopt;
  return std::move(spelling.text);
}

}  // namespace flame::host::symbolize

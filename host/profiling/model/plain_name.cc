#include "host/profiling/model/plain_name.h"

#include "common/base/strings.h"
#include "host/support/text.h"

namespace flame::host::model {
namespace {

// Where the last of a symbol's suffixes starts: ".isra.0", " [clone .cold]" or a Rust hash.
size_t suffix_start(std::string_view name) {
  if (name.ends_with("_[i]")) return name.rfind('_');  // Inlined, in others' folded text.
  if (name.ends_with(']')) return name.rfind(" [clone ");
  constexpr size_t kHashBytes = 19;
  const size_t hash = name.size() - kHashBytes;
  if (name.size() >= kHashBytes && name.substr(hash).starts_with("::h") &&
      support::consists_of(name.substr(hash + 3), "0123456789abcdef")) {
    return hash;
  }
  size_t dot = name.rfind('.');
  // Go and Java names have dots too, so a bare word is a suffix only if it is one of these two.
  if (name.ends_with(".cold") || name.ends_with(".localalias")) return dot;
  while (dot != support::kAbsent &&
         support::consists_of(name.substr(dot + 1), "0123456789ABCDEF")) {
    name = name.substr(0, dot);
    dot = name.rfind('.');
    for (const std::string_view word :
         {".isra", ".constprop", ".part", ".cold", ".lto_priv", ".llvm", ".clone", ".localalias",
          ".specialized", ".__uniq"}) {
      if (name.ends_with(word)) return dot;
    }
  }
  return support::kAbsent;
}

}  // namespace

PlainName plain_name(std::string_view symbol) {
  std::string_view name = base::trimmed(symbol);
  bool piece = false;
  for (size_t start = suffix_start(name); start != support::kAbsent && start > 0;
       start = suffix_start(name)) {
    const std::string_view suffix = name.substr(start);
    piece |= suffix.find(".cold") != support::kAbsent || suffix.find(".part") != support::kAbsent;
    name = name.substr(0, start);
  }
  return {name.empty() ? "[unknown]" : support::printable(name), piece};
}

}  // namespace flame::host::model

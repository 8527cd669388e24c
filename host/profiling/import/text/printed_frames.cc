#include "host/profiling/import/text/printed_frames.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::text {
namespace {

// Of the parenthesis that the last one closes.
size_t matching_parenthesis(std::string_view text) {
  int depth = 0;
  for (size_t at = text.size(); at-- > 0;) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) return at;
  }
  return support::kAbsent;
}

// Symbols and paths may both hold spaces and parentheses, and a path need not pair them.
std::string_view take_module(std::string_view& text) {
  if (!text.ends_with(')')) return {};
  size_t open = matching_parenthesis(text);
  const bool like_module =
      text.ends_with(" (inlined)") ||
      (open != support::kAbsent && (text[open + 1] == '/' || text[open + 1] == '['));
  if (const size_t path = text.rfind(" (/"); path != support::kAbsent && !like_module) {
    const std::string_view rest = text.substr(path);
    if (std::ranges::count(rest, '(') != std::ranges::count(rest, ')')) open = path + 1;
  }
  if (open == support::kAbsent || (open > 0 && !support::is_blank(text[open - 1]))) return {};
  const std::string_view module = text.substr(open + 1, text.size() - open - 2);
  text = base::trimmed(text.substr(0, open));
  return module;
}

// perf ends a stack that it could not follow with an address of all ones.
bool is_kernel(const PrintedFrame& frame) {
  if (!frame.module.empty()) return is_kernel_module(frame.module);
  return frame.address >> 56 == 0xff && frame.address != UINT64_MAX;
}

}  // namespace

std::optional<PrintedFrame> parse_printed_frame(std::string_view line) {
  constexpr std::string_view kDeleted = " (deleted)";
  const auto address = support::whole_number(support::take_first_word(line).text, 16);
  if (!address) return {};
  PrintedFrame frame{.address = *address, .symbol = base::trimmed(line)};
  frame.module = take_module(frame.symbol);
  if (frame.module == "inlined") {
    frame.inlined = true;
    frame.module = {};
  }
  frame.address = support::take_hex_offset(frame.module).value_or(frame.address);
  if (frame.module.ends_with(kDeleted)) frame.module.remove_suffix(kDeleted.size());
  if (frame.module == kUnknownName || frame.module == "unknown") frame.module = {};
  support::take_hex_offset(frame.symbol);
  if (frame.symbol == kUnknownName) frame.symbol = {};
  return frame;
}

bool is_kernel_module(std::string_view module) {
  constexpr std::string_view kUserAreas[] = {"[anon",    "[heap]",    "[JIT",     "[sigpage]",
                                             "[stack",   "[unknown]", "[uprobes", "[vdso",
                                             "[vectors", "[vsyscall", "[vvar"};
  if (module.starts_with('[')) {
    return std::ranges::none_of(kUserAreas, [&](auto area) { return module.starts_with(area); });
  }
  const std::string_view name = support::file_name_of(module);
  return name == "vmlinux" || name.starts_with("vmlinux-") || name.starts_with("vmlinux.") ||
         name.ends_with(".ko") || name.find(".ko.") != support::kAbsent;
}

model::FrameId PrintedFrames::add(const PrintedFrame& printed) {
  const bool named = !printed.symbol.empty();
  std::string name(named ? printed.symbol : kUnknownName);
  if (!named && !printed.module.empty()) {
    name = fmt::format("{}+0x{:x}", support::file_name_of(printed.module), printed.address);
  }
  const bool is_an_address = support::has_hex_offset(name) || name.starts_with("0x");
  return builder_.frame({.function = builder_.string(name),
                         .module = module(printed.module, named),
                         .link_address = printed.address,
                         .kernel = is_kernel(printed),
                         .inlined = printed.inlined,
                         .kind = model::imported_kind(name, named && !is_an_address)});
}

model::ModuleId PrintedFrames::module(std::string_view path, bool named) {
  if (path.empty()) return model::kNoModule;
  std::vector<model::Module>& modules = builder_.profile().modules;
  const auto [entry, added] = modules_.emplace(path, modules.size());
  if (added) modules.push_back({.path = support::valid_utf8(path)});
  if (named) modules[entry->second].status = model::SymbolStatus::kSymbols;
  return entry->second;
}

}  // namespace flame::host::text

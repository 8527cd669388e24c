#include "host/profiling/spans/span_uprobes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/error.h"
#include "host/profiling/import/flame/from_wire.h"
#include "host/profiling/model/plain_name.h"
#include "host/profiling/spans/binary_functions.h"
#include "host/profiling/symbolize/demangle.h"

namespace flame::host::spans {
namespace {

using symbolize::ElfSymbol;

// A clone such as parse.isra.0 is the function. A piece such as parse.cold is only part of a call.
bool is_named(std::string_view symbol, const std::string& name) {
  if (symbol == name) return true;
  const model::PlainName plain = model::plain_name(symbol);
  if (plain.piece) return false;
  if (!symbolize::is_mangled(symbol)) return plain.name == name;
  const std::optional<std::string> demangled = symbolize::demangle(std::string(symbol));
  return demangled &&
         (*demangled == name || *demangled + symbolize::demangled_parameters(symbol) == name);
}

// Places the uprobes of --span in one of the target's binaries.
class SpanPlacer {
 public:
  SpanPlacer(const wire::Binary& binary, binaries::BinaryFiles files)
      : binary_(binary), functions_(binary, std::move(files)) {}

  bool has(const std::string& name) const {
    return std::ranges::any_of(functions_.symbols(),
                               [&](const auto& it) { return is_named(it.name, name); });
  }
  bool has_code() const { return functions_.has_code(); }

  // Adds a caveat for each function of that name that cannot be timed.
  void add_uprobes(uint32_t function, wire::SpanRequest& request) const {
    const std::string& name = request.functions(static_cast<int>(function));
    std::set<uint64_t> entries;
    std::set<uint64_t> exits;
    for (const ElfSymbol& symbol : functions_.symbols()) {
      if (!is_named(symbol.name, name) || !entries.insert(address_of(symbol)).second) continue;
      const std::optional<Exits> found =
          functions_.exits_of(symbol, std::bind_front(&BinaryFunctions::at, &functions_));
      if (const char* obstacle = obstacle_to(symbol, found)) {
        request.add_caveats(fmt::format("{} in {} {}", name, binary_.path(), obstacle));
        continue;
      }
      const auto add = [&](uint64_t address, wire::SpanUprobe::Kind kind) {
        wire::SpanUprobe* uprobe = request.add_uprobes();
        uprobe->set_binary_id(binary_.id());
        uprobe->set_file_offset(functions_.file_offset_at(address).value_or(0));
        uprobe->set_kind(kind);
        uprobe->set_function(function);
        return uprobe;
      };
      add(address_of(symbol), wire::SpanUprobe::KIND_ENTRY)
          ->set_is_loop_head(found->loops_to_entry);
      for (const Exits::Exit& exit : found->exits) {
        if (!exits.insert(exit.address).second) continue;
        add(exit.address,
            exit.is_return ? wire::SpanUprobe::KIND_RETURN : wire::SpanUprobe::KIND_JUMP)
            ->set_popped_bytes(exit.popped_bytes);
      }
    }
  }

 private:
  static uint64_t address_of(const ElfSymbol& symbol) { return symbol.entry.st_value; }

  const char* obstacle_to(const ElfSymbol& symbol, const std::optional<Exits>& found) const {
    const auto is_go = [](const ElfSymbol& it) { return it.name.starts_with("runtime.goexit"); };
    if (std::ranges::any_of(functions_.symbols(), is_go)) {
      return "is in a Go program, whose calls move between threads and stacks";
    }
    if (GELF_ST_TYPE(symbol.entry.st_info) == STT_GNU_IFUNC) {
      return "is chosen at run time (an ifunc), so name the variant that runs";
    }
    if (functions_.is_thumb(symbol))
      return "is Thumb code, for which the kernel has no uprobes; use -marm";
    if (!found) return "has instructions that cannot be told apart with certainty";
    if (found->exits.empty()) return "never returns";
    const auto is_entry = [&](const Exits::Exit& it) { return it.address == address_of(symbol); };
    return std::ranges::any_of(found->exits, is_entry) ? "leaves at its first instruction"
                                                       : nullptr;
  }

  wire::Binary binary_;
  BinaryFunctions functions_;
};

void require_uprobes_for(const wire::SpanRequest& request, int function, int caveats_before,
                         const std::string& rejections) {
  if (std::ranges::count(request.uprobes(), function, &wire::SpanUprobe::function) > 0) return;
  if (request.caveats_size() > caveats_before) {
    throw base::Error(fmt::format("--span cannot time it, because {}; or mark it with flame_span.h",
                                  request.caveats(caveats_before)));
  }
  throw base::Error(fmt::format(
      "--span found no function '{}' in the target{}; give the unstripped build with -s, and a C++ "
      "name with its namespace and class. An inlined function has no code of its own. Spans that "
      "the program marks with flame_span.h are recorded without --span",
      request.functions(function), rejections));
}

}  // namespace

void place_span_uprobes(link::AgentLink& link, const binaries::SearchPaths& paths,
                        const std::vector<std::string>& functions, wire::StartRecording& start) {
  wire::SpanRequest& request = *start.mutable_spans();
  for (const std::string& name : std::set(functions.begin(), functions.end())) {
    request.add_functions(name);
  }
  wire::Request question;
  *question.mutable_list_binaries()->mutable_target() = start;
  const wire::TargetBinaries target =
      link.ask(question, wire::Reply::kTargetBinaries).target_binaries();

  binaries::BinaryFinder finder(paths);
  std::string rejections;
  std::vector<SpanPlacer> known;
  std::vector<const wire::Binary*> without_code;
  const auto look_up = [&](const wire::Binary& binary, bool may_fetch) {
    binaries::BinaryFinder::Fetch fetch;
    if (may_fetch) fetch = [&](std::ostream& out) { link.fetch_binary(binary.id(), out); };
    binaries::FoundBinary found = finder.find(flame_file::board_binary_from_wire(binary), fetch);
    for (const binaries::RejectedFile& file : found.rejected) {
      if (!may_fetch) rejections += "; " + file.path + " was not used: " + file.reason;
    }
    return SpanPlacer(binary, std::move(found.files));
  };
  for (const wire::Binary& binary : target.binaries()) {
    if (binary.arch() != link.hello().board().arch()) continue;
    SpanPlacer here = look_up(binary, false);
    const bool is_wanted = std::ranges::any_of(functions, std::bind_front(&SpanPlacer::has, &here));
    if (!here.has_code() && !is_wanted) {
      without_code.push_back(&binary);
    } else if (is_wanted) {
      known.push_back(here.has_code() ? std::move(here) : look_up(binary, true));
    }
  }
  // Fetching takes long, so it goes on only while some function is still unknown.
  const auto is_known = [&](const std::string& name) {
    return std::ranges::any_of(known, [&](const SpanPlacer& it) { return it.has(name); });
  };
  const bool has_target =
      !start.whole_system() &&
      (!start.pids().empty() || !start.process_name().empty() || !start.command().empty());
  for (const wire::Binary* binary : without_code) {
    if (!has_target || std::ranges::all_of(functions, is_known)) break;
    known.push_back(look_up(*binary, true));
  }

  for (int function = 0; function < request.functions_size(); ++function) {
    const int caveats_before = request.caveats_size();
    for (const SpanPlacer& binary : known) binary.add_uprobes(function, request);
    require_uprobes_for(request, function, caveats_before, rejections);
  }
}

}  // namespace flame::host::spans

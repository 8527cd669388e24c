#include "host/profiling/import/gmon/gmon_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "host/profiling/import/gmon/estimate.h"
#include "host/profiling/import/gmon/program.h"
#include "host/profiling/stacks/binary_table.h"
#include "host/profiling/symbolize/demangle.h"
#include "host/profiling/unwind/unwinder.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::gmon {
namespace {

constexpr uint64_t kUsPerSecond = 1'000'000;
// gprof places the edges of bins on multiples of this.
constexpr uint64_t kStepBytes = 2;
constexpr uint64_t kMaxStepsPerBin = 256;
// The histogram is half the size of the program's code.
constexpr size_t kMaxFileBytes = 256 << 20;
// Addresses with ticks or calls, but no symbol. A -pg program has a few, in its stubs.
constexpr size_t kMaxUnnamed = 250'000;
constexpr size_t kThroughVersion = 8;

class Converter {
 public:
  Converter(const File& file, const Program& program) : file_(file), program_(program) {}

  model::Profile convert() {
    describe();
    for (const Histogram& histogram : file_.histograms) add_times(histogram);
    const std::vector<Calls> calls = count_calls();
    disambiguate_names();

    model::Profile& profile = builder_.profile();
    for (const Calls& arc : calls) {
      profile.call_counts.push_back({builder_.string(functions_[arc.caller].source.function),
                                     builder_.string(functions_[arc.callee].source.function),
                                     arc.count});
    }
    add_stacks(calls);
    return std::move(profile);
  }

 private:
  struct Function {
    uint64_t address = 0;
    symbolize::SourceFrame source;
    bool unnamed = false;
    uint64_t self_us = 0;
  };

  const binaries::ElfFile& elf() const { return *program_.files.all.front(); }

  void warn(const std::string& code, const std::string& text) {
    builder_.profile().warnings.push_back({code, text});
  }

  void describe() {
    model::Profile& profile = builder_.profile();
    const model::SymbolStatus status =
        elf().has_debug_info() ? model::SymbolStatus::kDebugInfo : model::SymbolStatus::kSymbols;
    binary_ = binaries_.add(
        {.board = {elf().name(), elf().identity()},
         .found = binaries::FoundBinary{
             .files = program_.files, .status = status, .found_in = model::FoundIn::kSymbolPath}});
    const model::ModuleId module = binaries_.resolved(binary_).module;
    profile.origin = {.arch = std::string(arch::arch_name(elf().identity().arch)),
                      .target = std::string(support::file_name_of(profile.modules[module].path)),
                      .format = model::SourceFormat::kGmon};
    builder_.thread(model::kNoThread);
    warn("estimated-stacks",
         "stacks and totals are an estimate: gmon.out has none, so each function's time is shared "
         "among its callers by their number of calls; self time and calls are measured, and time "
         "in shared libraries and the kernel is missing");
  }

  size_t function_at(uint64_t address) {
    const symbolize::FunctionSymbol* symbol = program_.function_at(address);
    if (symbol) address = symbol->address;
    if (!symbol && binaries_.symbolize(binary_, address).empty())
      address = unwind::function_start(rules_, address).value_or(address);
    if (const auto known = by_address_.find(address); known != by_address_.end()) {
      return known->second;
    }
    const std::vector<symbolize::SourceFrame> frames = binaries_.symbolize(binary_, address);
    Function function{address, frames.empty() ? symbolize::SourceFrame{} : frames.front()};
    std::string& name = function.source.function;
    if (symbol) {
      // A compiler's clone keeps its suffix, since its calls are counted apart.
      if (!(*binaries_.resolved(binary_).symbolizer)->is_folded(address))
        name = symbolize::demangle(std::string(symbol->name)).value_or(std::string(symbol->name));
    } else if (name.empty()) {
      name = stacks::unnamed_function(elf().name(), address);
      function.unnamed = true;
      if (++unnamed_ > kMaxUnnamed) {
        throw base::Error(
            fmt::format("over {} of its addresses lie in no function; copy it again, and give the "
                        "exact program that wrote it",
                        kMaxUnnamed));
      }
    } else if (const auto [stub, added] = stubs_.try_emplace(name, functions_.size()); !added) {
      return stub->second;
    }
    functions_.push_back(std::move(function));
    return by_address_[address] = functions_.size() - 1;
  }

  // A bin that straddles functions is shared by how much of it each one covers.
  void add_times(const Histogram& histogram) {
    const uint64_t steps = (histogram.high - histogram.low) / kStepBytes;
    const uint64_t bins = histogram.bins.size();
    for (uint64_t bin = 0; bin < bins; ++bin) {
      if (histogram.bins[bin] == 0) continue;
      const uint64_t first = steps * bin / bins;
      const uint64_t width = std::max<uint64_t>(steps * (bin + 1) / bins - first, 1);
      const uint64_t parts = std::min(width, kMaxStepsPerBin);
      const uint64_t time_us = histogram.bins[bin] * kUsPerSecond / histogram.rate_hz;
      for (uint64_t part = 0; part < parts; ++part) {
        const size_t id = function_at(histogram.low + (first + width * part / parts) * kStepBytes);
        functions_[id].self_us += time_us * (part + 1) / parts - time_us * part / parts;
      }
    }
  }

  std::vector<Calls> count_calls() {
    std::map<std::pair<size_t, size_t>, uint64_t> counts;
    uint64_t outside = 0;
    for (const Arc& arc : file_.arcs) {
      if (!program_.symbols.find(arc.to)) {
        outside += arc.count;
      } else if (arc.count > 0) {
        const size_t caller = function_at(arc.from);
        counts[{caller, function_at(arc.to)}] += arc.count;
      }
    }
    if (outside > 0) {
      warn("calls-outside", fmt::format("{} calls into shared libraries are left out", outside));
    } else if (counts.empty()) {
      warn("no-calls", "no call was counted; give -pg when compiling as well as when linking");
    }
    std::vector<Calls> calls;
    calls.reserve(counts.size());
    for (const auto& [ends, count] : counts) calls.push_back({ends.first, ends.second, count});
    return calls;
  }

  // Views merge by name, which would add up the calls of overloads and of static functions.
  void disambiguate_names() {
    const auto qualify = [&](const auto& suffix_of) {
      std::map<std::string, int> uses;
      for (const Function& function : functions_) ++uses[function.source.function];
      for (Function& function : functions_) {
        if (uses[function.source.function] > 1) function.source.function += suffix_of(function);
      }
    };
    qualify([](const Function& function) {
      const symbolize::SourceFrame& source = function.source;
      return source.line == 0
                 ? ""
                 : fmt::format(" ({}:{})", support::file_name_of(source.file), source.line);
    });
    qualify([](const Function& function) { return fmt::format(" ({:#x})", function.address); });
  }

  void add_stacks(const std::vector<Calls>& calls) {
    std::vector<model::FrameId> frames;
    std::vector<uint64_t> self_us;
    for (const Function& function : functions_) {
      self_us.push_back(function.self_us);
      const model::Frame place{
          .module = binaries_.resolved(binary_).module,
          .link_address = function.address,
          .kind = model::imported_kind(function.source.function, !function.unnamed)};
      frames.push_back(stacks::add_frame(builder_, function.source, place));
    }
    model::Measure measure{.name = "cpu-clock",
                           .unit = support::Unit::kMicroseconds,
                           .frequency_hz = file_.histograms.front().rate_hz,
                           .stacks_estimated = true};
    estimate_stacks(self_us, calls, [&](std::span<const size_t> path, uint64_t weight) {
      model::StackId stack = model::kEmptyStack;
      for (auto id = path.rbegin(); id != path.rend(); ++id) {
        stack = builder_.stack(stack, frames[*id]);
      }
      measure.add({.stack = stack, .weight = weight});
    });
    builder_.profile().measures.push_back(std::move(measure));
  }

  const File& file_;
  const Program& program_;
  model::ProfileBuilder builder_;
  stacks::BinaryTable binaries_{{}, builder_};
  stacks::BinaryId binary_ = 0;
  unwind::RuleSource rules_{elf().identity().arch, [this] { return program_.files; }};
  std::vector<Function> functions_;
  size_t unnamed_ = 0;
  std::map<uint64_t, size_t> by_address_;
  std::map<std::string, size_t> stubs_;  // Code with a name but no symbol, as in the PLT.
};

}  // namespace

// Folded text may start with these letters too, but has no zero bytes.
bool is_gmon(std::string_view start) {
  return start.starts_with(kMagic) && start.find('\0') < kThroughVersion;
}

void GmonReader::feed(std::string_view bytes) {
  if (bytes_.empty() && bytes.size() >= kThroughVersion) check_start(source_, bytes);
  if (bytes_.size() + bytes.size() > kMaxFileBytes) {
    throw base::Error(fmt::format("{} is over {}, far more than any gmon.out; copy it again",
                                  source_, support::size_text(kMaxFileBytes)));
  }
  bytes_ += bytes;
}

model::Profile GmonReader::finish() {
  const File file = parse(source_, bytes_);
  const std::unique_ptr<Program> program = find_program(source_, file, paths_);
  try {
    return Converter(file, *program).convert();
  } catch (const base::Error& error) {
    throw base::Error(source_ + " cannot be read: " + error.what());
  }
}

}  // namespace flame::host::gmon

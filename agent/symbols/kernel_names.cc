#include "agent/symbols/kernel_names.h"

#include <algorithm>

#include "agent/os/system.h"
#include "agent/output/record_writer.h"
#include "agent/symbols/kernel_symbol_cache.h"
#include "common/base/elf_identity.h"

namespace flame::agent::symbols {

KernelNames::KernelNames(KernelSymbols symbols, output::RecordWriter& writer, std::string root)
    : symbols_(std::move(symbols)),
      writer_(writer),
      root_(std::move(root)),
      announced_(symbols_.size()) {}

void KernelNames::announce(const wire::Sample& sample, uint64_t time_ns,
                           const std::function<void()>& meanwhile) {
  if (sample.kernel_chain().empty()) return;
  if (!std::exchange(image_announced_, true)) announce_image();
  if (symbols_.size() == 0) return;

  for (int i = 0; i < sample.kernel_chain_size(); ++i) {
    // A return address may lie just past its function's end.
    const uint64_t address = sample.kernel_chain(i) - (i > 0 ? 1 : 0);
    uint64_t& settled = settled_[address / 2 % settled_.size()];
    if (settled == address) continue;
    auto symbol = symbols_.find(address);
    if (symbol && symbol->module.empty()) {
      settled = address;
    } else if (time_ns > modules_checked_ns_ &&
               !(symbol && is_still_loaded(symbol->module, time_ns)) &&
               follow_modules(time_ns, meanwhile)) {
      // Samples are read in bursts, so this checks once per burst. Everything is sent again.
      i = -1;
      continue;
    }
    if (!symbol || announced_[symbol->index]) continue;
    // Before an unload, the address may have been another module's.
    if (symbol->module.empty() || time_ns > last_unload_ns_) announce_symbol(*symbol);
  }
}

// Then other modules do not matter, and kallsyms need not be read while the target is measured.
bool KernelNames::is_still_loaded(std::string_view module, uint64_t time_ns) {
  const auto known = symbols_.loaded_modules().find(module);
  if (known == symbols_.loaded_modules().end()) return false;
  const auto& [name, then] = *known;
  if (!then.is_live() || then.load_number == 0) return false;
  uint64_t& seen_ns = seen_loaded_ns_[name];
  if (time_ns <= seen_ns) return true;
  const uint64_t now_ns = os::now_ns();
  if (load_number_of(name, root_) != then.load_number) return false;
  seen_ns = now_ns;
  return true;
}

bool KernelNames::follow_modules(uint64_t time_ns, const std::function<void()>& meanwhile) {
  modules_checked_ns_ = std::max(os::now_ns(), time_ns);
  const LoadedModules modules = read_loaded_modules(root_);
  if (modules == symbols_.loaded_modules()) return false;
  for (const auto& [name, then] : symbols_.loaded_modules()) {
    const auto now = modules.find(name);
    if (now == modules.end() || now->second.address != then.address ||
        now->second.load_number != then.load_number) {
      last_unload_ns_ = modules_checked_ns_;
    }
  }

  symbols_ = {};  // So that two tables are never held.
  symbols_ = current_kernel_symbols(root_, [&, reported_ns = os::now_ns()]() mutable {
    if (meanwhile) meanwhile();
    if (os::now_ns() - reported_ns < base::kNsPerSecond) return;
    reported_ns = os::now_ns();
    writer_.report_progress();
  });
  settled_ = {};
  announced_.assign(symbols_.size(), false);
  section_starts_.clear();
  wire::Record out;
  out.mutable_kernel_layout()->set_modules_changed(true);
  writer_.add(out);
  return true;
}

void KernelNames::announce_image() {
  wire::Record out;
  wire::KernelImage& image = *out.mutable_kernel_layout()->mutable_image();
  image.set_build_id(base::build_id_in_notes(os::read_small_file(root_ + "/sys/kernel/notes")));
  if (symbols_.anchor_address() != 0) {
    image.set_anchor_name(std::string(KernelSymbols::kAnchorName));
    image.set_anchor_address(symbols_.anchor_address());
  }
  writer_.add(out);
}

void KernelNames::announce_symbol(const KernelSymbols::Symbol& symbol) {
  announced_[symbol.index] = true;
  wire::Record out;
  wire::KernelSymbol& message = *out.mutable_kernel_symbol();
  message.set_start(symbol.start);
  message.set_length(symbol.length);
  message.set_name(symbol.name);
  if (!symbol.module.empty()) {
    message.set_module(std::string(symbol.module));
    // The next section may have code without symbols, as a PLT has.
    const std::set<uint64_t>& starts = announce_module(message.module());
    const auto next = starts.upper_bound(symbol.start);
    if (next != starts.end()) message.set_length(std::min(symbol.length, *next - symbol.start));
  }
  writer_.add(out);
}

const std::set<uint64_t>& KernelNames::announce_module(const std::string& name) {
  const auto [known, is_new] = section_starts_.try_emplace(name);
  if (!is_new) return known->second;
  wire::Record out;
  wire::KernelModule& module = *out.mutable_kernel_layout()->mutable_module();
  const std::string directory = root_ + "/sys/module/" + name;
  module.set_name(name);
  module.set_build_id(
      base::build_id_in_notes(os::read_small_file(directory + "/notes/.note.gnu.build-id")));
  const std::string sections = directory + "/sections/";
  for (const std::string& section : os::all_names_in(sections)) {
    const std::string text = os::read_first_line(sections + section);
    const uint64_t address = os::parse_hex(text).value_or(0);
    if (address == 0) continue;
    known->second.insert(address);
    if (section.find("text") == std::string::npos) continue;
    wire::KernelModule::Section& message = *module.add_sections();
    message.set_name(section);
    message.set_address(address);
  }
  writer_.add(out);
  return known->second;
}

}  // namespace flame::agent::symbols

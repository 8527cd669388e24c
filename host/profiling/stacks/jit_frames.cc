#include "host/profiling/stacks/jit_frames.h"

namespace flame::host::stacks {

void JitFrames::apply(const JitSymbolRecord& symbol) {
  const uint64_t end = symbol.start + symbol.length;
  if (end <= symbol.start) return;
  Process& process = processes_[symbol.pid];
  auto old = process.symbols.upper_bound(symbol.start);
  while (old != process.symbols.end() && old->second.start < end) old = process.symbols.erase(old);
  const model::StringId name = builder_.string(symbol.name);
  if (name != model::kEmptyString) process.symbols[end] = {symbol.start, name};

  auto earlier = process.unnamed.lower_bound(symbol.start);
  while (earlier != process.unnamed.end() && earlier->first < end) {
    if (symbol.late && name != model::kEmptyString) {
      builder_.profile().frames[earlier->second] = frame_for(name, earlier->first);
      named_late_ = true;
    }
    earlier = process.unnamed.erase(earlier);
  }
}

model::ModuleId JitFrames::add_module() {
  if (module_ == model::kNoModule) {
    std::vector<model::Module>& modules = builder_.profile().modules;
    module_ = static_cast<model::ModuleId>(modules.size());
    modules.push_back({.path = "[jit]", .status = model::SymbolStatus::kSymbols});
  }
  return module_;
}

model::Frame JitFrames::frame_for(model::StringId name, uint64_t address) {
  return {.function = name, .module = add_module(), .link_address = address};
}

std::optional<model::FrameId> JitFrames::named_frame(uint32_t pid, uint64_t address) {
  const std::map<uint64_t, Symbol>& symbols = processes_[pid].symbols;
  const auto symbol = symbols.upper_bound(address);
  if (symbol == symbols.end() || address < symbol->second.start) return std::nullopt;
  return builder_.frame(frame_for(symbol->second.name, address));
}

model::FrameId JitFrames::unnamed_frame(uint32_t pid, uint64_t address, const model::Frame& frame) {
  std::vector<model::Frame>& frames = builder_.profile().frames;
  const auto [known, added] = processes_[pid].unnamed.try_emplace(address, frames.size());
  if (added) frames.push_back(frame);
  return known->second;
}

void JitFrames::explain(std::vector<model::Warning>& warnings) const {
  if (!named_late_) return;
  warnings.push_back({"jit-named-late",
                      "some JIT frames are named from lines that reached the perf map after they "
                      "were sampled; if the JIT reused that memory meanwhile, they show the later "
                      "function"});
}

}  // namespace flame::host::stacks

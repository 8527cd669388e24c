#include "host/profiling/import/flame/stored_names.h"

#include <algorithm>

#include "proto/analysis.pb.h"

namespace flame::host::flame_file {
namespace {

template <typename Column>
const auto& row(const Column& column, uint32_t index) {
  return column[static_cast<int>(index)];
}

}  // namespace

StoredNames::StoredNames(const wire::Analysis& analysis, std::vector<stacks::BinaryId> binaries,
                         stacks::Resolver& resolver, model::ProfileBuilder& builder)
    : analysis_(analysis),
      binaries_(std::move(binaries)),
      resolver_(resolver),
      builder_(builder),
      strings_(analysis.strings_size()) {
  uint64_t address = 0;
  for (const int64_t step : analysis.location_address()) locations_.push_back({address += step});
  for (int index = 0; index < analysis.kernel_address_size(); ++index) {
    const std::string_view symbol = row(analysis.strings(), analysis.kernel_symbol(index));
    kernel_rows_[{analysis.kernel_address(index), symbol}] = index;
  }
}

// Nothing for code that a perf map named.
std::optional<stacks::BinaryId> StoredNames::binary_of(uint32_t location) const {
  const uint32_t binary = row(analysis_.location_binary(), location);
  if (row(analysis_.binaries(), binary).kind() == wire::AnalyzedBinary::KIND_JIT) return {};
  return binaries_[binary];
}

bool StoredNames::has_better_files(uint32_t location) {
  const std::optional<stacks::BinaryId> binary = binary_of(location);
  return binary && resolver_.binaries().is_identified(*binary) &&
         resolver_.binaries().resolved(*binary).may_improve_on_stored;
}

model::ModuleId StoredNames::module_of(uint32_t location) {
  const std::optional<stacks::BinaryId> binary = binary_of(location);
  return binary ? resolver_.binaries().resolved(*binary).module : resolver_.jit().add_module();
}

model::StringId StoredNames::string(uint32_t index) {
  if (!strings_[index]) strings_[index] = builder_.string(row(analysis_.strings(), index));
  return *strings_[index];
}

// Outermost first.
std::vector<uint32_t> StoredNames::inline_chain(uint32_t innermost) const {
  std::vector<uint32_t> chain{innermost};
  while (const uint32_t back = row(analysis_.frame_inlined_in(), chain.back())) {
    chain.push_back(chain.back() - back);
  }
  std::ranges::reverse(chain);
  return chain;
}

// A name counts most, then a line, then each inlined frame.
bool StoredNames::says_more(std::span<const uint32_t> chain,
                            std::span<const symbolize::SourceFrame> from_files) const {
  if (row(analysis_.functions(), row(analysis_.frame_function(), chain.front())).is_unnamed()) {
    return false;
  }
  return from_files.empty() ||
         std::pair(row(analysis_.frame_line(), chain.back()) != 0, chain.size()) >
             std::pair(from_files.back().line != 0, from_files.size());
}

std::vector<model::FrameId> StoredNames::add_frames(std::span<const uint32_t> chain,
                                                    model::Frame place) {
  std::vector<model::FrameId> frames;
  for (const uint32_t index : chain) {
    const auto& function = row(analysis_.functions(), row(analysis_.frame_function(), index));
    place.function = string(function.name());
    place.file = string(row(analysis_.frame_file(), index));
    place.line = row(analysis_.frame_line(), index);
    place.inlined = !frames.empty();
    place.kind = function.is_unnamed() ? model::FunctionKind::kUnnamed : model::FunctionKind::kCode;
    place.definition =
        function.has_definition()
            ? builder_.definition({place.function, string(function.parameters()),
                                   string(function.file()), function.line(), function.is_local()})
            : model::kNoDefinition;
    frames.push_back(builder_.frame(place));
  }
  return frames;
}

void StoredNames::decide(uint32_t location) {
  Location& known = locations_[location];
  known.is_decided = true;
  const std::vector<uint32_t> chain = inline_chain(row(analysis_.location_frame(), location));
  if (!has_better_files(location) ||
      says_more(chain, resolver_.binaries().symbolize(binary_of(location).value_or(0),
                                                      known.link_address))) {
    known.frames =
        add_frames(chain, {.module = module_of(location), .link_address = known.link_address});
  }
}

model::StackId StoredNames::push(model::StackId caller, uint32_t location) {
  const Location& known = locations_[location];
  if (!known.is_decided) decide(location);
  for (const model::FrameId frame : known.frames) caller = builder_.stack(caller, frame);
  if (!known.frames.empty()) return caller;
  const unwind::CodeRegion region =
      resolver_.binaries().region_for({.binary = binary_of(location).value_or(0)});
  return resolver_.push_user(caller, 0, {known.link_address + region.load_bias, &region});
}

model::StackId StoredNames::push(model::StackId caller, uint32_t pid,
                                 const unwind::UnwoundFrame& frame) {
  if (by_address_.empty()) {
    for (uint32_t location = 0; location < locations_.size(); ++location) {
      const std::optional<stacks::BinaryId> binary = binary_of(location);
      if (!binary || !resolver_.binaries().is_identified(*binary)) continue;
      const auto [known, is_new] =
          by_address_.try_emplace({*binary, locations_[location].link_address}, location);
      if (!is_new) known->second.reset();
    }
  }
  if (const unwind::CodeRegion* region = frame.region) {
    const auto known = by_address_.find({region->tag, frame.lookup_address - region->load_bias});
    if (known != by_address_.end() && known->second) return push(caller, *known->second);
  }
  return resolver_.push_user(caller, pid, frame);
}

std::vector<model::FrameId> StoredNames::kernel_frames(const stacks::KernelAddress& address) {
  const auto known = kernel_rows_.find({address.address, address.symbol});
  if (known == kernel_rows_.end()) return {};
  const std::vector<uint32_t> chain = inline_chain(analysis_.kernel_frame(known->second));
  if (!says_more(chain, address.from_files)) return {};
  return add_frames(chain, {.module = address.module,
                            .link_address = analysis_.kernel_link_address(known->second),
                            .kernel = true});
}

}  // namespace flame::host::flame_file

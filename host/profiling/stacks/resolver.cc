#include "host/profiling/stacks/resolver.h"

#include <algorithm>

#include "host/profiling/model/namesakes.h"
#include "host/profiling/stacks/callchain_symbolizer.h"
#include "host/support/text.h"

namespace flame::host::stacks {

Resolver::Resolver(const binaries::SearchPaths& paths, model::ProfileBuilder& builder)
    : builder_(builder),
      binaries_(paths, builder),
      symbolizer_(std::make_unique<CallchainSymbolizer>(binaries_, jit_, builder)) {}

Resolver::~Resolver() = default;

model::StackId Resolver::resolve(const SampleRecord& sample, const SampleConfig& config,
                                 const AddressSpace& space) {
  return symbolize(sample, config, unwinder_.unwind(sample, config, space, losses_for(config)));
}

model::StackId Resolver::symbolize(const SampleRecord& sample, const SampleConfig& config,
                                   const UserStack& user) {
  DataLossStats& losses = losses_for(config);
  ++losses.samples;
  // In the other modes, neither frame pointers nor a lone kernel frame are a sign of trouble.
  if (config.call_graph == CallGraphMode::kDwarf ||
      config.call_graph == CallGraphMode::kFramePointer) {
    if (std::ranges::count(user.frames, unwind::FoundBy::kFramePointer,
                           &unwind::UnwoundFrame::found_by) > 0) {
      ++losses.frame_pointer_stacks;
    }
    if (!sample.kernel_chain.empty()) ++losses.kernel_stacks;
    if (sample.kernel_chain.size() == 1) ++losses.one_frame_kernel_stacks;
  }

  model::StackId stack = model::kEmptyStack;
  if (user.truncation) {
    const unwind::CodeRegion* last = user.frames.empty() ? nullptr : user.frames.back().region;
    const model::ModuleId module =
        last != nullptr ? binaries_.resolved(last->tag).module : model::kNoModule;
    ++losses.truncated_stacks[{*user.truncation, module}];
    stack = builder_.truncated_root();
  }
  stack = symbolizer_->push_user(stack, sample.pid, user.frames);
  if (!sample.kernel_chain.empty()) return kernel_.push(stack, sample.kernel_chain);
  return sample.in_kernel ? builder_.stack(stack, kernel_.hidden_frame()) : stack;
}

void Resolver::forget_processes() {
  processes_.forget_all();
  jit_.forget_symbols();
}

void Resolver::forget_through(uint64_t time_ns) {
  builder_.forget_through(time_ns);
  processes_.forget_through(time_ns);
  symbolizer_->forget_stacks();
}

void Resolver::explain_losses(const SampleConfig& config, model::Profile& profile) const {
  std::vector<model::Warning> warnings = explain_data_loss(losses_, config, profile);
  std::erase_if(warnings, [&](const model::Warning& warning) {
    return std::ranges::count(profile.warnings, warning.code, &model::Warning::code) > 0;
  });
  std::ranges::move(warnings, std::back_inserter(profile.warnings));
}

void Resolver::explain_names(model::Profile& profile) const {
  model::keep_namesakes_apart(profile);
  kernel_.explain(profile);
  jit_.explain(profile.warnings);
  std::ranges::move(explain_symbols(binaries_, profile), std::back_inserter(profile.warnings));
  for (model::Warning& warning : profile.warnings) warning.text = support::valid_utf8(warning.text);
}

}  // namespace flame::host::stacks

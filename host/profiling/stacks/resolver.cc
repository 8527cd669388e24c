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
  return complete(sample, config, name(sample.pid, unwind(sample, config, space)));
}

NamedStack Resolver::begin_stack(const UserStack& user) {
  NamedStack named{.truncation = user.truncation, .is_guessed = user.is_guessed()};
  if (!user.truncation) return named;
  named.stack = builder_.truncated_root();
  if (const unwind::CodeRegion* last = user.frames.empty() ? nullptr : user.frames.back().region) {
    named.truncated_in = binaries_.resolved(last->tag).module;
  }
  return named;
}

model::StackId Resolver::push_user(model::StackId caller, uint32_t pid,
                                   const unwind::UnwoundFrame& frame) {
  return symbolizer_->push_user(caller, pid, {&frame, 1});
}

NamedStack Resolver::name(uint32_t pid, const UserStack& user) {
  NamedStack named = begin_stack(user);
  named.stack = symbolizer_->push_user(named.stack, pid, user.frames);
  return named;
}

model::StackId Resolver::complete(const SampleRecord& sample, const SampleConfig& config,
                                  const NamedStack& user) {
  DataLossStats& losses = losses_for(config);
  ++losses.samples;
  // In the other modes, neither frame pointers nor a lone kernel frame are a sign of trouble.
  if (config.call_graph == CallGraphMode::kDwarf ||
      config.call_graph == CallGraphMode::kFramePointer) {
    if (user.is_guessed) ++losses.frame_pointer_stacks;
    if (!sample.kernel_chain.empty()) ++losses.kernel_stacks;
    if (sample.kernel_chain.size() == 1) ++losses.one_frame_kernel_stacks;
  }
  if (user.truncation) ++losses.truncated_stacks[{*user.truncation, user.truncated_in}];
  if (!sample.kernel_chain.empty()) return kernel_.push(user.stack, sample.kernel_chain);
  return sample.in_kernel ? builder_.stack(user.stack, kernel_.hidden_frame()) : user.stack;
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

#include "host/profiling/import/flame/sample_resolver.h"

namespace flame::host::flame_file {

void SampleResolver::use_stored(const std::shared_ptr<const wire::Analysis>& analysis,
                                std::vector<stacks::BinaryId> binaries) {
  stored_.emplace(analysis, std::move(binaries), resolver_, builder_);
  list_.emplace(*analysis).begin_packet(checksum_);
}

void SampleResolver::begin_packet(uint32_t checksum) {
  checksum_ = checksum;
  if (list_) list_->begin_packet(checksum);
  if (keeper_) keeper_->on_packet(checksum);
}

void SampleResolver::begin_sample(const wire::Sample& sample) {
  stored_id_ = sample.stored_stack();
  if (list_ && stored_id_ == kNoStoredStack) stored_id_ = list_->next();
  kept_id_ = kNoStoredStack;
  unwound_frames_ = 0;
  is_allocation_ = sample.heap_stack() != 0;
}

void SampleResolver::end_sample(const wire::Sample& sample, uint64_t time_ns) {
  if (keeper_) keeper_->on_sample(sample, time_ns, kept_id_);
}

stacks::NamedStack SampleResolver::user_stack(const stacks::SampleRecord& sample,
                                              stacks::SampleConfig config,
                                              const stacks::AddressSpace& space) {
  const bool is_stored = stored_ && stored_->has(stored_id_);
  if (is_stored && (config.is_packed || !stored_->is_worth_unwinding(stored_id_))) {
    return stored_->stack(stored_id_);
  }
  if (config.is_packed) {
    return resolver_.begin_stack({.truncation = stacks::TruncationReason::kLostToDamage});
  }
  if (is_stored) config.counts_losses = false;  // The analysis has counted this one.
  const stacks::UserStack unwound = resolver_.unwind(sample, config, space);
  unwound_frames_ = unwound.frames.size();
  return is_stored ? stored_->better_of(stored_id_, sample.pid, unwound)
                   : resolver_.name(sample.pid, unwound);
}

model::StackId SampleResolver::complete(const stacks::SampleRecord& sample,
                                        const stacks::SampleConfig& config,
                                        const stacks::NamedStack& user) {
  if (keeper_) kept_id_ = keeper_->writer().number_of(user);
  if (!allocator_frames_) return resolver_.complete(sample, config, user);
  stacks::NamedStack trimmed = user;
  trimmed.stack = is_allocation_ ? allocator_frames_->of_allocation(user.stack)
                                 : allocator_frames_->of_sample(user.stack);
  unwound_frames_ += allocator_frames_->take_frame_count();
  const model::StackId whole = resolver_.complete(sample, config, trimmed);
  return is_allocation_ ? trimmed.stack : whole;
}

model::StackId SampleResolver::resolve(const stacks::SampleRecord& sample,
                                       const stacks::SampleConfig& config,
                                       const stacks::AddressSpace& space) {
  return complete(sample, config, user_stack(sample, config, space));
}

model::StackId SampleResolver::symbolize(const stacks::SampleRecord& sample,
                                         const stacks::SampleConfig& config,
                                         const stacks::UserStack& user) {
  return complete(sample, config, resolver_.name(sample.pid, user));
}

}  // namespace flame::host::flame_file

#include "agent/record/alloc/alloc_calls.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "agent/os/system.h"

namespace flame::agent::alloc {
namespace {

using Uprobe = wire::AllocUprobe;

constexpr uint64_t kLargestRequestBytes = uint64_t{1} << (sizeof(void*) == 4 ? 31 : 47);
constexpr size_t kMaxNesting = 16;
// How far down the stack an allocator's own helpers may be.
constexpr uint64_t kHelperStackBytes = 512;
// The step changes once the samples are this far ahead of their rate, or behind it.
constexpr uint64_t kSamplesPerStep = 100;

uint64_t product(uint64_t count, uint64_t size) {
  uint64_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? 0 : bytes;
}

bool may_pass_on(const AllocCall& outer, const AllocCall& inner) {
  if (outer.form == Uprobe::FORM_NEW) return true;
  if (inner.form == Uprobe::FORM_NEW || inner.bytes != outer.bytes) return false;
  if (outer.form == Uprobe::FORM_MALLOC) return inner.form == Uprobe::FORM_MALLOC;
  return outer.resizes == inner.resizes;
}

// Only the low half is compared, since the high one may hold a signature.
bool holds_address(std::string_view stack, uint64_t address) {
  for (size_t at = 0; at + sizeof(void*) <= stack.size(); at += sizeof(void*)) {
    if (std::memcmp(&stack[at], &address, sizeof(uint32_t)) == 0) return true;
  }
  return false;
}

bool is_jump(const AllocCall& outer, const AllocCall& inner) {
  return inner.stack_pointer == outer.stack_pointer && inner.return_address == outer.return_address;
}

// A stale return address can remain on the stack, so this also requires the same size, and an outer
// function of a kind that is known to call through a helper.
bool is_through_helper(const AllocCall& outer, const AllocCall& inner, std::string_view stack) {
  const bool has_helpers = outer.form == Uprobe::FORM_NEW || outer.form == Uprobe::FORM_MEMALIGN ||
                           outer.form == Uprobe::FORM_POSIX_MEMALIGN;
  const uint64_t depth = outer.stack_pointer - inner.stack_pointer;
  return has_helpers && inner.form != Uprobe::FORM_NEW && inner.bytes == outer.bytes &&
         depth != 0 && depth <= kHelperStackBytes &&
         holds_address(stack.substr(0, depth + sizeof(void*)), outer.return_address);
}

// The pointer is nearly always a local variable. If not, the function that did the work tells.
std::optional<uint64_t> block_of(const OpenRequests::Request& request,
                                 const OpenRequests::Return& hit) {
  if (!request.result_address) return hit.value;
  if (static_cast<uint32_t>(hit.value) != 0) return 0;  // An error number.
  const uint64_t at = *request.result_address - hit.stack_pointer;
  uintptr_t block = 0;
  if (at >= hit.stack.size() || hit.stack.size() - at < sizeof block)
    return request.result_of_callee;
  std::memcpy(&block, &hit.stack[at], sizeof block);
  return block;
}

}  // namespace

void read_arguments(AllocCall& call, uint64_t first, uint64_t second, uint64_t third) {
  switch (call.form) {
    case Uprobe::FORM_CALLOC:
      call.bytes = product(first, second);
      break;
    case Uprobe::FORM_REALLOC:
    case Uprobe::FORM_MEMALIGN:
      call.bytes = second;
      break;
    case Uprobe::FORM_REALLOCARRAY:
      call.bytes = product(second, third);
      break;
    case Uprobe::FORM_POSIX_MEMALIGN:
      call.bytes = third;
      break;
    default:
      call.bytes = first;
  }
  if (call.bytes > kLargestRequestBytes) call.bytes = 0;
  call.resizes =
      first != 0 && (call.form == Uprobe::FORM_REALLOC || call.form == Uprobe::FORM_REALLOCARRAY);
}

bool AllocNesting::begins_request(const AllocCall& call, std::string_view stack) {
  const bool from_allocator = std::ranges::any_of(calls_, [&](const AllocCall& outer) {
    return call.return_address - outer.entry < outer.code_bytes;
  });
  // A uprobe that fires again is the next iteration of a loop.
  const bool passed_on =
      !calls_.empty() && std::ranges::count(calls_, call.uprobe, &AllocCall::uprobe) == 0 &&
      may_pass_on(calls_.back(), call) &&
      (is_jump(calls_.back(), call) || is_through_helper(calls_.back(), call, stack));
  if (!from_allocator && !passed_on) calls_.clear();
  if (calls_.size() == kMaxNesting) calls_.pop_back();
  calls_.push_back(call);
  return calls_.size() == 1;
}

void OpenRequests::begin(const Request& request, const OnEnd& on_end) {
  abandon_below(requests_.size() < kMaxNesting ? request.stack_pointer + 1 : UINT64_MAX, on_end);
  requests_.push_back(request);
}

bool OpenRequests::on_return(const Return& hit, const OnEnd& on_end) {
  abandon_below(hit.stack_pointer, on_end);
  if (requests_.empty()) return false;
  Request& request = requests_.back();
  if (request.stack_pointer != hit.stack_pointer) {
    request.result_of_callee = hit.value;
    return false;
  }
  on_end(request, block_of(request, hit));
  requests_.pop_back();
  return true;
}

void OpenRequests::abandon_below(uint64_t stack_pointer, const OnEnd& on_end) {
  for (; !requests_.empty() && requests_.back().stack_pointer < stack_pointer;
       requests_.pop_back()) {
    // As operator new throws when malloc fails.
    const bool has_failed = requests_.back().result_of_callee == 0;
    on_end(requests_.back(), has_failed ? std::optional<uint64_t>(0) : std::nullopt);
  }
}

void AllocThinner::earn(uint64_t time_ns) {
  constexpr uint64_t kNsPerSample = base::kNsPerSecond / kSamplesPerSecond;
  const uint64_t earned = (time_ns - std::min(time_ns, earned_until_ns_)) / kNsPerSample;
  earned_until_ns_ += earned * kNsPerSample;
  credit_ = std::min(credit_ + earned, kBurstSamples);
  for (; step_bytes_ > 1 && credit_ >= 2 * kSamplesPerStep; step_bytes_ /= 2) {
    credit_ -= kSamplesPerStep;
  }
}

uint64_t AllocThinner::weigh(uint64_t bytes, uint64_t time_ns) {
  earn(time_ns);
  const uint64_t weight = std::max(bytes, step_bytes_);
  if (::erand48(random_.data()) >= static_cast<double>(bytes) / static_cast<double>(weight))
    return 0;
  if (--credit_ == 0) {
    step_bytes_ = std::min(2 * step_bytes_, kLargestRequestBytes);
    credit_ = kSamplesPerStep;
  }
  return weight;
}

}  // namespace flame::agent::alloc

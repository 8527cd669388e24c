#include "agent/record/alloc/alloc_calls.h"

#include <gtest/gtest.h>

#include "agent/record/alloc/alloc_tracer.h"
#include "agent/record/uprobes/kernel_support.h"
#include "common/base/error.h"

namespace flame::agent::alloc {
namespace {

using Uprobe = wire::AllocUprobe;

constexpr uint64_t kSite = 0x400123;
constexpr uint64_t kCallerStack = 0x7f0000;

AllocCall call_to(size_t uprobe, Uprobe::Form form, uint64_t bytes, uint64_t from = kSite,
                  uint64_t depth = 0) {
  return {.uprobe = uprobe,
          .form = form,
          .entry = 0x1000 * (uprobe + 1),
          .code_bytes = 0x100,
          .stack_pointer = kCallerStack - depth,
          .return_address = from,
          .bytes = bytes};
}

int requests_in(const std::vector<AllocCall>& calls, const std::vector<uint64_t>& stack = {}) {
  AllocNesting nesting;
  int requests = 0;
  for (const AllocCall& call : calls) {
    requests += nesting.begins_request(
        call, {reinterpret_cast<const char*>(stack.data()), stack.size() * sizeof(uint64_t)});
  }
  return requests;
}

TEST(AllocNesting, ALoopOverFunctionsThatJumpToEachOtherCountsEachTurn) {
  const AllocCall outer = call_to(0, Uprobe::FORM_NEW, 8);
  const AllocCall inner = call_to(1, Uprobe::FORM_NEW, 8);
  EXPECT_EQ(requests_in({outer, inner, outer, inner, outer, inner}), 3);
}

TEST(AllocNesting, WhatAnAllocatorAsksForItselfIsNoRequest) {
  const AllocCall outer = call_to(0, Uprobe::FORM_NEW, 8);
  const AllocCall refill = call_to(1, Uprobe::FORM_MALLOC, 4096, outer.entry + 0x20, 32);
  EXPECT_EQ(requests_in({outer, refill, refill}), 1);
}

TEST(AllocNesting, AHelperIsKnownByTheReturnAddressAboveIt) {
  const std::vector<AllocCall> calls = {call_to(0, Uprobe::FORM_NEW, 8),
                                        call_to(1, Uprobe::FORM_MALLOC, 8, 0x9000, 16)};
  EXPECT_EQ(requests_in(calls, {0x9000, 0, kSite}), 1);
  EXPECT_EQ(requests_in(calls, {0x9000, 0, kSite + 5}), 2);
}

TEST(AllocNesting, AWrapperThatJumpsToReallocOrMallocMakesTwoRequests) {
  AllocCall grow = call_to(0, Uprobe::FORM_REALLOC, 8);
  const AllocCall fresh = call_to(1, Uprobe::FORM_MALLOC, 8);
  EXPECT_EQ(requests_in({grow, fresh}), 1);
  grow.resizes = true;
  EXPECT_EQ(requests_in({grow, fresh, grow}), 3);
}

class Requests : public testing::Test {
 protected:
  using Blocks = std::vector<std::optional<uint64_t>>;

  void call(uint64_t depth, std::optional<uint64_t> result_address = std::nullopt) {
    open_.begin({.stack_pointer = kCallerStack - depth, .result_address = result_address}, on_end_);
  }
  bool leave(uint64_t depth, uint64_t value, const std::vector<uintptr_t>& stack = {}) {
    const std::string_view bytes(reinterpret_cast<const char*>(stack.data()),
                                 stack.size() * sizeof(uintptr_t));
    return open_.on_return({kCallerStack - depth, value, bytes}, on_end_);
  }

  OpenRequests open_;
  Blocks blocks_;
  OpenRequests::OnEnd on_end_ = [this](const auto&, auto block) { blocks_.push_back(block); };
};

TEST_F(Requests, GetTheBlockOfTheirOwnReturn) {
  EXPECT_FALSE(leave(0, 0x100));  // It began before the uprobes were placed.
  call(0);
  EXPECT_FALSE(leave(32, 0x200));
  call(4096);  // In a signal handler.
  EXPECT_TRUE(leave(4096, 0x300));
  EXPECT_TRUE(leave(0, 0x210));
  EXPECT_EQ(blocks_, (Blocks{0x300, 0x210}));
}

TEST_F(Requests, ThatThrowHaveFailedAndOthersThatNeverReturnAreUnknown) {
  call(0);
  leave(32, 0);
  call(0);
  call(0);
  leave(0, 0x100);
  EXPECT_EQ(blocks_, (Blocks{0, std::nullopt, 0x100}));
}

TEST_F(Requests, ToPosixMemalignReadTheStackOrElseTrustACallee) {
  call(0, kCallerStack + sizeof(uintptr_t));
  leave(0, 0, {1, 0x100});
  call(0, 0x5000);
  leave(32, 0x200);
  leave(0, 0, {1, 2});
  call(0, 0x5000);
  leave(0, 0);
  call(0, kCallerStack);
  leave(0, ENOMEM, {0x300});
  EXPECT_EQ(blocks_, (Blocks{0x100, 0x200, std::nullopt, 0}));
}

TEST(AllocArguments, ARequestThatMustFailWeighsNothing) {
  AllocCall call{.form = Uprobe::FORM_CALLOC};
  read_arguments(call, (uint64_t{1} << 63) + 1, 2, 0);
  EXPECT_EQ(call.bytes, 0);
  call.form = Uprobe::FORM_MALLOC;
  read_arguments(call, UINT64_MAX, 0, 0);
  EXPECT_EQ(call.bytes, 0);
}

TEST(AllocThinner, BoundsAMillionRequestsASecondAndIsExactAgainAfterAPause) {
  AllocThinner thinner;
  constexpr uint64_t kRequests = 2'000'000;
  uint64_t samples = 0;
  std::array<double, 2> bytes{};
  for (uint64_t i = 0; i < kRequests; ++i) {
    const uint64_t weight = thinner.weigh(i % 2 == 0 ? 16 : 48, i * 1000);
    samples += weight != 0;
    bytes.at(i % 2) += static_cast<double>(weight);
  }
  EXPECT_LT(samples, AllocThinner::kBurstSamples + 3 * AllocThinner::kSamplesPerSecond);
  EXPECT_NEAR(bytes[0] / (8.0 * kRequests), 1, 0.05);
  EXPECT_NEAR(bytes[1] / (24.0 * kRequests), 1, 0.05);
  EXPECT_EQ(thinner.weigh(3, 5'000'000'000), 3);
}

TEST(Uprobes, OnlyRiscvKernelsWithTheCacheFlushAreTrusted) {
  for (const char* release : {"6.12.48+deb13-riscv64", "6.6.122", "6.15.0-rc7", "7.0"}) {
    EXPECT_TRUE(uprobes::flushes_xol_slots(release)) << release;
  }
  for (const char* release : {"5.15.0-starfive", "6.6.92", "6.12.9", "6.13.40", ""}) {
    EXPECT_FALSE(uprobes::flushes_xol_slots(release)) << release;
  }
}

TEST(Uprobes, ARefusalOffersPageFaults) {
  struct Refusing : perf::PerfKernel {
    int try_open(const perf_event_attr&, pid_t, uint32_t) override { return EACCES; }
  } kernel;
  try {
    require_allocation_tracing(kernel, kCountingAllocations);
    FAIL();
  } catch (const base::Error& error) {
    EXPECT_NE(std::string(error.what()).find("-e page-faults"), std::string::npos);
  }
}

}  // namespace
}  // namespace flame::agent::alloc

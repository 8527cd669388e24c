#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/board/cpuinfo.h"
#include "host/board/description.h"

namespace flame::host::board {

struct Meaning {
  std::string_view name;
  std::string_view text;
};

// Empty for a name that is not among them.
std::string meaning_of(std::span<const Meaning> meanings, std::string_view name);
const IsaFeature* find_feature(const std::vector<IsaFeature>& features, std::string_view name);

// Each extension of a lower-case string such as "rv64gc_zba1p0", once, with g spelled out.
std::vector<IsaFeature> explain_riscv_isa(std::string_view isa);

// Fills in the cluster's isa, features and vector.
void describe_instruction_set(const CpuinfoEntry& entry, ClusterDescription& cluster);

}  // namespace flame::host::board

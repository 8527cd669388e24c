#pragma once

#include <string>

#include "proto/event_meaning.pb.h"

namespace flame::host::stat {

// What a core event counts, and what it is measured against.
struct MeaningFacts {
  enum Basis { kTime, kInstructions, kCycles };

  wire::Meaning meaning;
  const char* description;  // Completes "It counts ...".
  Basis basis = kTime;      // Used where `whole` was not counted.
  const char* key = "";     // Of its percentage, of `whole` or of cycles.
  wire::Meaning whole = wire::MEANING_AS_NAMED;
};

// A number that is no Meaning gives MEANING_UNKNOWN.
wire::Meaning checked_meaning(int number);
// Null for MEANING_AS_NAMED and MEANING_UNKNOWN.
const MeaningFacts* facts_of(wire::Meaning meaning);
// Empty for MEANING_AS_NAMED.
std::string describe_meaning(wire::Meaning meaning);

}  // namespace flame::host::stat

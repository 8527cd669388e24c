// An independent implementation of Dhrystone 2.1.

#include <algorithm>
#include <climits>
#include <memory>

#include "agent/probes/dhrystone/units.h"
#include "agent/probes/probe.h"

namespace flame::agent::probes {
namespace {

using dhrystone::globals;

// The VAX 11/780's, which defines one DMIPS.
constexpr double kVaxLoopsPerSecond = 1757;
constexpr uint64_t kMaxLoops = INT_MAX / 2;

void check_final_values(ProbeRun& run, const dhrystone::Locals& locals, int loops) {
  const dhrystone::Record& p = *globals.p;
  const dhrystone::Record& q = *globals.q;
  const struct {
    const char* name;
    int value;
    int expected;
  } numbers[] = {{"global_int", globals.g, 5},
                 {"global_bool", globals.flag, 1},
                 {"array_1", globals.v[8], 7},
                 {"array_2_less_loops", globals.w[8][7] - loops, 10},
                 {"record_1_tag", p.tag, 0},
                 {"record_1_enum", p.grade, 2},
                 {"record_1_int", p.number, 17},
                 {"record_2_tag", q.tag, 0},
                 {"record_2_enum", q.grade, 1},
                 {"record_2_int", q.number, 18},
                 {"links_to_record_2", (p.link == &q) + (q.link == &q), 2},
                 {"local_int_1", locals.a, 5},
                 {"local_int_2", locals.b, 13},
                 {"local_int_3", locals.c, 7},
                 {"local_enum", locals.e, 1}};
  for (const auto& [name, value, expected] : numbers) {
    run.check(name, std::to_string(value), std::to_string(expected));
  }
  run.check("global_chars", {globals.c1, globals.c2}, "AB");
  run.check("record_1_string", p.text, "DHRYSTONE PROGRAM, SOME STRING");
  run.check("record_2_string", q.text, "DHRYSTONE PROGRAM, SOME STRING");
  run.check("local_string_1", locals.s1, "DHRYSTONE PROGRAM, 1'ST STRING");
  run.check("local_string_2", locals.s2, "DHRYSTONE PROGRAM, 2'ND STRING");
}

// Aligned so that no two threads' records share a cache line.
struct alignas(128) Records {
  dhrystone::Record p;
  dhrystone::Record q;
};

}  // namespace

template <>
void run_probe<flame::probes::probe_index("dhrystone")>(ProbeRun& run) {
  set_parameter(run, "extra_flags", FLAME_DHRYSTONE_FLAGS);
  run.measure_rate({"dmips", "DMIPS", 1 / kVaxLoopsPerSecond, 3}, [&](size_t, uint64_t count) {
    const auto records = std::make_unique<Records>();
    while (count != 0) {
      const int loops = std::min(count, kMaxLoops);
      check_final_values(run, dhrystone::run_loops(loops, records->p, records->q), loops);
      count -= loops;
    }
  });
}

}  // namespace flame::agent::probes

#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "proto/stress.pb.h"

namespace flame::agent::stress {

// Loads the board until the time is up, `stop` is set, it is too hot or a result is wrong.
// `on_record` gets the start and then a reading each second, on the calling thread. Returns the
// closing record once every load has ended. Throws Error to refuse, before any record.
// `root` is put before /sys, for tests.
wire::StressRecord run_stress(const wire::StartStress& request, const std::atomic<bool>& stop,
                              const std::function<void(const wire::StressRecord&)>& on_record,
                              const std::string& root = "");

}  // namespace flame::agent::stress

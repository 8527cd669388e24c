#pragma once

// Why a benchmark or stress run could not start, where the host acts on the cause.

#include "common/base/error.h"

namespace flame::probes {

// Another such run has the board. On the wire it is Failure.busy.
struct BusyError : base::Error {
  using base::Error::Error;
};

// The board has nowhere to write, or no room there. On the wire it is ProbeResult.no_storage.
struct NoStorageError : base::Error {
  using base::Error::Error;
};

}  // namespace flame::probes

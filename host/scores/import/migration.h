#pragma once

#include "proto/bench.pb.h"

namespace flame::host::scores::importer {

// Gives a result of the first release the typed marks that its notes stand for. Only for a run
// whose header lacks `typed_marks`: later notes are free text, and may quote a user's paths.
void migrate_marks(wire::ProbeResult& result);

}  // namespace flame::host::scores::importer

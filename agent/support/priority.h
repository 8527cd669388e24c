#pragma once

namespace flame {

// Has the calling thread run soon after it wakes, even on a busy board, as far as it is permitted.
void hurry_this_thread();

}  // namespace flame

#pragma once

namespace ucxft::sim {

// A peer's card acknowledges all that was sent, and its process dies without answering. No lane
// is busy and no knock gets through, yet whatever waits for that peer must end.
void check_unannounced_deaths();

}  // namespace ucxft::sim

#pragma once

namespace ucxft::drill {

// Makes `signal` ask every worker to break its busiest lane. Throws Error.
void listen_for(int signal);

// How many drills have been asked for so far.
unsigned count();

}  // namespace ucxft::drill

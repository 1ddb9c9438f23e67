#pragma once

namespace softnic {

// Starts the thread that runs the cards in free mode, for the rest of the process's life.
// Writing to the eventfd `wakeup` ends its sleep.
void start_card_thread(int wakeup);

}  // namespace softnic

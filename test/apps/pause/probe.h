#pragma once

#include <netinet/in.h>

#include <functional>
#include <string>

namespace ucxft::apps {

// Does one small operation and waits for its end, asleep, so that no rank's polling is timed.
using Operation = std::function<void()>;

// A server runs until it is killed. All of these throw.
Operation connect_mptcp(const sockaddr_in& server);
void serve_mptcp(const sockaddr_in& address);

// `away` is the server's part, if it stays out of the library: "sender" or "receiver".
Operation connect_ucp(const sockaddr_in& server, const std::string& away);
void serve_ucp(const sockaddr_in& address, const std::string& away);

}  // namespace ucxft::apps

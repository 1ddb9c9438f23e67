// The kernel driver's part: one opening of the device node, its commands and its objects.
#pragma once

#include <map>
#include <memory>

#include "softnic/command.h"
#include "softnic/doorbell.h"
#include "softnic/pinned.h"
#include "softnic/queue_pair.h"

namespace softnic {

class Context {
 public:
  Context(Device& device, int node);
  Context(const Context&) = delete;
  ~Context();

  void execute(const Command& command);
  void close_channel(int fd) { channels_.erase(fd); }

  // Notices what software has posted or armed. True if there were new WQEs.
  bool read_doorbells();

 private:
  // Objects hold those that they use, so a second owner means "busy".
  template <class Object>
  using Table = std::map<uint32_t, std::shared_ptr<Object>>;

  struct MemoryKey {
    std::shared_ptr<ProtectionDomain> domain;
    std::unique_ptr<Pinned> pinned;
  };

  template <class Object>
  uint32_t add(Table<Object>& table, std::shared_ptr<Object> object);

  void get_context(const Command& command);
  void allocate_domain(const Command& command);
  void register_memory(const Command& command);
  void deregister_memory(const Command& command);
  void create_address_handle(const Command& command);
  void create_channel(const Command& command);
  template <class Request>
  void create_cq(const Command& command);
  void destroy_cq(const Command& command);
  void create_srq(const Command& command);
  void query_srq(const Command& command);
  template <class Request>
  void create_qp(const Command& command);
  void modify_qp(const Command& command);
  void query_qp(const Command& command);
  void destroy_qp(const Command& command);

  Device& device_;
  DoorbellPages doorbells_;
  EventPipe async_events_;
  uint32_t last_handle_ = 0;
  Table<EventPipe> channels_;  // by the application's descriptor
  Table<ProtectionDomain> domains_;
  Table<MemoryKey> memory_keys_;  // by key
  Table<CompletionQueue> cqs_;
  Table<ReceiveQueue> srqs_;
  Table<QueuePair> qps_;
};

}  // namespace softnic

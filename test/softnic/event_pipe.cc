#include "softnic/event_pipe.h"

#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <sys/uio.h>

#include <vector>

namespace softnic {

EventPipe::EventPipe(size_t record_size) : record_size_(record_size) {
  int ends[2];
  checked(pipe2(ends, O_CLOEXEC), "pipe2");
  reader_ = Descriptor(ends[0]);
  writer_ = Descriptor(ends[1]);
  checked(fcntl(writer_.get(), F_SETFL, O_NONBLOCK), "fcntl");
}

int EventPipe::open_reader() const {
  return checked(fcntl(reader_.get(), F_DUPFD_CLOEXEC, 0), "dup");
}

void EventPipe::raise(uint64_t object, uint32_t type) {
  const ib_uverbs_async_event_desc record{.element = object, .event_type = type};
  if (write(writer_.get(), &record, record_size_) > 0) {
    ++raised_[object];
  }
}

uint32_t EventPipe::forget(uint64_t object) {
  if (!raised_.contains(object)) {
    return 0;
  }
  std::vector<ib_uverbs_async_event_desc> unread;
  ib_uverbs_async_event_desc record{};
  const iovec into{&record, record_size_};
  // Unlike read(), this cannot block, whatever flags the application gave its end.
  while (vmsplice(reader_.get(), &into, 1, SPLICE_F_NONBLOCK) > 0) {
    --raised_[record.element];
    unread.push_back(record);
  }
  for (const auto& event : unread) {
    if (event.element != object) {
      raise(event.element, event.event_type);
    }
  }
  return raised_.extract(object).mapped();
}

}  // namespace softnic

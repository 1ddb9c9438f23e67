#include "softnic/command.h"

#include <rdma/ib_user_verbs.h>

#include "softnic/posix.h"

namespace softnic {

Command::Command(Bytes written) : in_(written) {
  require(in_.size() >= sizeof(ib_uverbs_cmd_hdr), EINVAL);
  const auto header = core<ib_uverbs_cmd_hdr>();
  number_ = header.command;
  in_ = in_.subspan(sizeof(header));
  // Both forms go on with the reply's address, if there is a reply.
  auto* reply = reinterpret_cast<std::byte*>(core<uint64_t>());
  if ((number_ & IB_USER_VERBS_CMD_FLAG_EXTENDED) == 0) {
    out_ = {reply, header.out_words * sizeof(uint32_t)};
    return;
  }
  require(in_.size() >= sizeof(ib_uverbs_ex_cmd_hdr), EINVAL);
  const auto extension = core<ib_uverbs_ex_cmd_hdr>();
  in_ = in_.subspan(sizeof(extension));
  core_in_ = header.in_words * sizeof(uint64_t);
  core_out_ = header.out_words * sizeof(uint64_t);
  out_ = {reply, core_out_ + extension.provider_out_words * sizeof(uint64_t)};
}

void Command::store(size_t offset, const void* part, size_t size) const {
  if (offset < out_.size()) {
    std::memcpy(out_.data() + offset, part, std::min(size, out_.size() - offset));
  }
}

}  // namespace softnic

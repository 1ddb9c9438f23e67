#include "uct_shm/interface.h"

namespace ucxft::shm {
namespace {

const uct_iface_addr_t* as_uct(const Interface::Address& address) {
  return reinterpret_cast<const uct_iface_addr_t*>(address.data());
}

}  // namespace

Interface::Interface(const Domain& domain, std::initializer_list<Setting> settings)
    : async_(create<ucs_async_context_t>("ucs_async_context_create", ucs_async_context_create,
                                         UCS_ASYNC_MODE_THREAD_SPINLOCK)),
      worker_(create<uct_worker>("uct_worker_create", uct_worker_create, async_.get(),
                                 UCS_THREAD_MODE_SERIALIZED)) {
  const auto config =
      create<uct_iface_config_t>("uct_md_iface_config_read", uct_md_iface_config_read, domain.get(),
                                 domain.name().c_str(), nullptr, nullptr);
  for (const Setting& setting : settings) {
    check(uct_config_modify(config.get(), setting.name, setting.value.c_str()), setting.name);
  }
  uct_iface_params_t parameters{};
  parameters.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                          UCT_IFACE_PARAM_FIELD_ERR_HANDLER;
  parameters.open_mode = UCT_IFACE_OPEN_MODE_DEVICE;
  parameters.mode.device = {domain.name().c_str(), domain.device_name().c_str()};
  // The operation reports its own error. Without a handler UCT would abort.
  parameters.err_handler = [](void*, uct_ep_h, ucs_status_t) { return UCS_OK; };
  interface_ = create<uct_iface>("uct_iface_open", uct_iface_open, domain.get(), worker(),
                                 &parameters, config.get());

  check(uct_iface_query(get(), &limits_), "uct_iface_query");
  if (limits_.device_addr_len > sizeof(Address) || limits_.iface_addr_len > sizeof(Address)) {
    throw Error(UCS_ERR_UNSUPPORTED,
                domain.name() + " has too long an address; keep UCX_POSIX_USE_PROC_LINK=y");
  }
  check(uct_iface_get_device_address(get(), reinterpret_cast<uct_device_addr_t*>(device_.data())),
        "uct_iface_get_device_address");
  check(uct_iface_get_address(get(), reinterpret_cast<uct_iface_addr_t*>(address_.data())),
        "uct_iface_get_address");
}

bool Interface::reaches(const Address& remote) const {
  return uct_iface_is_reachable(get(), device(), as_uct(remote)) != 0;
}

Handle<uct_ep> Interface::connect(const Address& remote) const {
  uct_ep_params_t parameters{};
  parameters.field_mask =
      UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
  parameters.iface = get();
  parameters.dev_addr = device();
  parameters.iface_addr = as_uct(remote);
  uct_ep_h endpoint = nullptr;
  const bool connected = reaches(remote) && uct_ep_create(&parameters, &endpoint) == UCS_OK;
  return Handle<uct_ep>(connected ? endpoint : nullptr);
}

}  // namespace ucxft::shm

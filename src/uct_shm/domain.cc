#include "uct_shm/domain.h"

#include <filesystem>
#include <span>

#include "common/log.h"
#include "common/topology.h"

namespace ucxft::shm {
namespace {

// Asks the others for their names only, since listing their resources would open RDMA devices.
uct_component_h find_component(const std::string& name) {
  uct_component_h* components = nullptr;
  unsigned count = 0;
  check(uct_query_components(&components, &count), "uct_query_components");
  const std::unique_ptr<uct_component_h, decltype(&uct_release_component_list)> list(
      components, uct_release_component_list);
  for (uct_component_h component : std::span(components, count)) {
    uct_component_attr_t attributes{.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    if (uct_component_query(component, &attributes) != UCS_OK || name != attributes.name) {
      continue;
    }
    // For cma this also lets the peers read this process, where Yama asks for that.
    attributes.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    if (uct_component_query(component, &attributes) == UCS_OK && attributes.md_resource_count > 0) {
      return component;
    }
  }
  throw Error(UCS_ERR_NO_DEVICE, "UCT does not offer it");
}

std::string first_device(uct_md_h domain) {
  uct_tl_resource_desc_t* devices = nullptr;
  unsigned count = 0;
  check(uct_md_query_tl_resources(domain, &devices, &count), "uct_md_query_tl_resources");
  const std::unique_ptr<uct_tl_resource_desc_t, decltype(&uct_release_tl_resource_list)> list(
      devices, uct_release_tl_resource_list);
  if (count == 0) {
    throw Error(UCS_ERR_NO_DEVICE, "it has no device, or too little space");
  }
  return devices->dev_name;
}

uint64_t scope_of(std::string name) {
  for (const char* link : {"/proc/self/ns/pid", "/proc/self/ns/ipc"}) {
    std::error_code unknown;
    name += std::filesystem::read_symlink(link, unknown).string();
  }
  return std::hash<std::string>{}(name) ^ network_host_id();
}

}  // namespace

std::shared_ptr<const Domain> Domain::open(const std::string& name) {
  try {
    return std::make_shared<Domain>(name, find_component(name));
  } catch (const Error& error) {
    UCXFT_INFO("%s is not used: %s", name.c_str(), error.what());
    return nullptr;
  }
}

Domain::Domain(const std::string& name, uct_component_h component)
    : name_(name), component_(component), scope_(scope_of(name)) {
  const auto config = create<uct_md_config_t>("uct_md_config_read", uct_md_config_read, component,
                                              nullptr, nullptr);
  domain_ = create<uct_md>("uct_md_open", uct_md_open, component, name.c_str(), config.get());
  check(uct_md_query(get(), &limits_), "uct_md_query");
  device_name_ = first_device(get());
}

}  // namespace ucxft::shm

#include "ucp/rma/remote_key.h"

#include "common/error.h"
#include "ucp/worker.h"

namespace ucxft::rma {
namespace {

// The cards' keys follow, then those of the shared memory and of its flag.
struct Packed {
  uint32_t magic = kWireMagic;
  uint8_t version = kWireVersion;
  uint8_t rights = 0;
  uint8_t reserved = 0;
  uint8_t card_keys = 0;
  uint32_t shared_key_size = 0;
  uint32_t flag_key_size = 0;
  RegionId region = 0;
  uint64_t address = 0;
  uint64_t length = 0;
  uint64_t flag_address = 0;
};

constexpr size_t kMostSharedKey = 128;

void attach(RemoteKey& key, const Packed& header, Bytes shared_keys, const Context& context) {
  for (const auto& device : context.devices) {
    std::shared_ptr flag = device->attach(shared_keys.last(header.flag_key_size),
                                          header.flag_address, sizeof(*key.mapped));
    std::shared_ptr memory = flag ? device->attach(shared_keys.first(header.shared_key_size),
                                                   header.address, header.length)
                                  : nullptr;
    if (memory) {
      key.mapping = memory->memory.data();
      key.mapped = reinterpret_cast<const std::atomic<bool>*>(flag->memory.data());
      key.holds = {memory, flag};
      return;
    }
  }
}

}  // namespace

std::vector<std::byte> RemoteKey::pack(const Region& region) {
  const Extent& extent = region.extent();
  Packed header{.rights = extent.rights,
                .region = region.id(),
                .address = extent.address,
                .length = extent.length};
  std::vector<std::byte> packed(sizeof(header));
  const auto append = [&](Bytes bytes) { packed.insert(packed.end(), bytes.begin(), bytes.end()); };
  for (uint8_t rail = 0; rail < kMaxRails; ++rail) {
    if (const Registration* registration = region.registration(rail)) {
      append(bytes_of(RailKey{rail, registration->remote_key}));
      ++header.card_keys;
    }
  }
  if (region.shared() != nullptr) {
    append(region.shared()->key);
    append(region.shared_flag()->key);
    header.shared_key_size = region.shared()->key.size();
    header.flag_key_size = region.shared_flag()->key.size();
    header.flag_address = reinterpret_cast<uintptr_t>(region.shared_flag()->memory.data());
  }
  copy_bytes(packed.data(), bytes_of(header));
  return packed;
}

SharedKey RemoteKey::unpack(const void* packed, const Peer& peer) {
  const auto reject = [](const char* why) {
    throw Error(UCS_ERR_INVALID_PARAM, std::string("bad remote key: ") + why);
  };
  Packed header;
  std::memcpy(&header.magic, packed, sizeof(header.magic));
  if (header.magic != kWireMagic) {
    reject("it is not ucxft's");
  }
  std::memcpy(static_cast<void*>(&header), packed, sizeof(header));
  if (header.version != kWireVersion) {
    reject("it has another wire version");
  }
  const Bytes card_keys(static_cast<const std::byte*>(packed) + sizeof(header),
                        header.card_keys * sizeof(RailKey));
  const auto parsed = rndv::parse_rail_keys(card_keys);
  if (!parsed || header.shared_key_size > kMostSharedKey || header.flag_key_size > kMostSharedKey ||
      (header.region & kRegionBit) == 0 || header.address + header.length < header.address) {
    reject("it is malformed");
  }

  auto key = std::make_shared<RemoteKey>(
      RemoteKey{header.region, {header.address, header.length, header.rights}, *parsed});
  const Context& context = peer.worker().context();
  if (peer.is_self()) {
    const std::shared_ptr<Region> own = context.regions.find(header.region);
    if (!own) {
      reject("its memory is not mapped");
    }
    key->extent = own->extent();
    key->mapping = reinterpret_cast<std::byte*>(key->extent.address);
    key->mapped = &own->mapped();
    key->holds = {own};
  } else if (header.shared_key_size > 0 && peer.address().host == peer.worker().address().host) {
    attach(*key, header,
           {card_keys.data() + card_keys.size(), header.shared_key_size + header.flag_key_size},
           context);
  }
  return key;
}

}  // namespace ucxft::rma

#include "ucp/address.h"

#include <algorithm>

#include "common/error.h"
#include "ucp/wire.h"
#include "ucxft/detail/text.h"

namespace ucxft {
namespace {

// All versions start like this.
struct Preamble {
  uint32_t magic = kWireMagic;
  uint8_t version = kWireVersion;
  uint8_t reserved = 0;
  uint16_t rails = 0;
};

struct Identity {
  uint64_t worker;
  uint64_t secret;
  uint64_t host;
  uint32_t revision;
  std::array<char, 44> name;
};

[[noreturn]] void reject(const std::string& why) {
  throw Error(UCS_ERR_INVALID_ADDR, "bad worker address: " + why);
}

template <WireType T>
T take_field(Bytes& packed) {
  T field;
  if (!take(packed, field)) {
    reject("it is cut short");
  }
  return field;
}

Preamble take_preamble(Bytes& packed) {
  const auto preamble = take_field<Preamble>(packed);
  if (preamble.magic == __builtin_bswap32(kWireMagic)) {
    reject("the peer has the other byte order");
  }
  if (preamble.magic != kWireMagic) {
    reject("it is not ucxft's. Is the peer on stock UCX? Every process must load ucxft");
  }
  if (preamble.version != kWireVersion) {
    reject("the peer's ucxft has wire version " + std::to_string(preamble.version) +
           ", and this one has " + std::to_string(kWireVersion));
  }
  if (preamble.rails > kMaxRails) {
    reject("it lists " + std::to_string(preamble.rails) + " rails");
  }
  return preamble;
}

constexpr size_t packed_size(size_t rails) {
  return sizeof(Preamble) + sizeof(Identity) + rails * sizeof(RailEntry);
}

static_assert(packed_size(kMaxRails) == kMaxPackedAddress);

}  // namespace

void Address::update(const Address& news) {
  if (news.worker == worker && news.secret == secret && news.revision > revision &&
      std::ranges::equal(rails, news.rails, {}, &RailEntry::kind, &RailEntry::kind)) {
    std::ranges::copy(news.rails, rails.begin());
    revision = news.revision;
  }
}

std::vector<std::byte> Address::pack() const {
  Identity identity{worker, secret, host, revision, {}};
  name.copy(identity.name.data(), identity.name.size());
  std::vector<std::byte> packed(packed_size(rails.size()));
  std::byte* end =
      copy_bytes(packed.data(), bytes_of(Preamble{.rails = static_cast<uint16_t>(rails.size())}));
  end = copy_bytes(end, bytes_of(identity));
  for (const RailEntry& rail : rails) {
    end = copy_bytes(end, bytes_of(rail));
  }
  return packed;
}

Address Address::unpack(const void* packed) {
  const auto* start = static_cast<const std::byte*>(packed);
  Bytes preamble(start, sizeof(Preamble));
  return unpack(Bytes(start, packed_size(take_preamble(preamble).rails)));
}

Address Address::unpack(Bytes packed) {
  const Preamble preamble = take_preamble(packed);
  const auto identity = take_field<Identity>(packed);
  Address address{identity.worker, identity.secret, identity.host, printable(identity.name)};
  address.revision = identity.revision;
  address.rails.reserve(preamble.rails);
  for (unsigned i = 0; i < preamble.rails; ++i) {
    address.rails.push_back(take_field<RailEntry>(packed));
  }
  return address;
}

}  // namespace ucxft

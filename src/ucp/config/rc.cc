#include "ucp/config/rc.h"

#include <array>

#include "ucp/config/readers.h"

namespace ucxft::config {
namespace {

constexpr unsigned long kMostRetries = 7;

template <unsigned long most>
ucs_config_parser_t up_to() {
  static const std::string syntax = "0 to " + std::to_string(most) + ", or \"auto\"";
  ucs_config_parser_t parser = reading(tidied<read_up_to<most>>, UCS_CONFIG_TYPE_ULUNITS);
  parser.arg = syntax.c_str();
  return parser;
}

ucs_config_field_t* ib_fields() {
  static std::array<const char*, 6> mtus{"default", "512", "1024", "2048", "4096", nullptr};
  static auto fields = std::to_array<ucs_config_field_t>({
      {"SL", "auto", "The service level.", offsetof(RcValues, service_level), up_to<15>()},
      {"TRAFFIC_CLASS", "auto", "The traffic class.", offsetof(RcValues, traffic_class),
       up_to<UINT8_MAX>()},
      {"HOP_LIMIT", "auto", "The hop limit.", offsetof(RcValues, hop_limit), up_to<UINT8_MAX>()},
      {"PKEY", "auto", "The InfiniBand partition, such as 0x12.", offsetof(RcValues, partition),
       reading(tidied<read_partition>, UCS_CONFIG_TYPE_HEX)},
      {"PATH_MTU", "default", "The largest packet of a lane.", offsetof(RcValues, path_mtu),
       reading(tidied<ucs_config_sscanf_enum>,
               UCS_CONFIG_TYPE_ENUM(static_cast<void*>(mtus.data())))},
      {},
  });
  return fields.data();
}

ucs_config_field_t* rc_fields() {
  static const auto time = positive_time();
  static const auto count = reading(tidied<read_index>, UCS_CONFIG_TYPE_ULUNITS);
  static auto fields = std::to_array<ucs_config_field_t>({
      {"IB_", "", nullptr, 0, UCS_CONFIG_TYPE_TABLE(ib_fields())},
      {"TIMEOUT", "1s", "How long the card waits for an acknowledgement.",
       offsetof(RcValues, timeout), time},
      {"RETRY_COUNT", "7", "How often it then tries again, at most 7.",
       offsetof(RcValues, retry_count), count},
      {"RNR_TIMEOUT", "0.32ms", "How long the peer's card waits when no buffer is free here.",
       offsetof(RcValues, rnr_timeout), time},
      {"RNR_RETRY_COUNT", "7", "How often the card tries again after that; 7 is for ever.",
       offsetof(RcValues, rnr_retry_count), count},
      {},
  });
  return fields.data();
}

std::optional<uint8_t> unless_auto(unsigned long value) {
  return value == UCS_ULUNITS_AUTO ? std::nullopt : std::optional<uint8_t>(value);
}

}  // namespace

ucs_config_parser_t rc_table() {
  static auto fields = std::to_array<ucs_config_field_t>(
      {{"RC_", "", nullptr, 0, UCS_CONFIG_TYPE_TABLE(rc_fields())}, {}});
  return UCS_CONFIG_TYPE_TABLE(fields.data());
}

RcSettings to_settings(const RcValues& values) {
  const RcSettings usual;
  return {.service_level = unless_auto(values.service_level).value_or(usual.service_level),
          .traffic_class = unless_auto(values.traffic_class),
          .hop_limit = unless_auto(values.hop_limit).value_or(usual.hop_limit),
          .partition = values.partition == UCS_HEXUNITS_AUTO
                           ? std::nullopt
                           : std::optional<uint16_t>(values.partition),
          .max_mtu =
              values.path_mtu == 0 ? usual.max_mtu : static_cast<uint16_t>(256 << values.path_mtu),
          .timeout = to_duration(values.timeout),
          .retries = static_cast<uint8_t>(std::min(values.retry_count, kMostRetries)),
          .rnr_timeout = to_duration(values.rnr_timeout),
          .rnr_retries = static_cast<uint8_t>(std::min(values.rnr_retry_count, kMostRetries))};
}

}  // namespace ucxft::config

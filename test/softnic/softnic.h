// Control of the software ConnectX from a test that links `ucxft_softnic`.
//
// reset() creates devices mlx5_0, mlx5_1... on a wire in memory; the test then uses them through
// ordinary libibverbs and mlx5dv calls. A device is named here by its index. Every function may be
// called from any thread; an unknown device throws std::out_of_range.
//
// Code that drives the queues itself meets a real card's rules: a WQE needs its doorbell register
// as well as its record, and a SEND of up to 32 bytes arrives inside its CQE. See docs/softnic.md.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace softnic {

// Set-up ------------------------------------------------------------------------------------------

enum class LinkLayer {
  kRoce,        // GID 0 of device N is ::ffff:192.0.2.(N+1), RoCE v2; the LID is 0
  kInfiniBand,  // the LID of device N is N+1; GID 0 is link-local
};

enum class Mode {
  kFree,     // a card thread reads doorbells and delivers packets; time passes
  kStepped,  // nothing happens, and no time passes, except in the calls under "Stepping"
};

struct Config {
  int devices = 2;      // each reaches all of them, itself included
  uint32_t mtu = 1024;  // the ports' active MTU in bytes: 256, 512, 1024, 2048 or 4096
  LinkLayer link_layer = LinkLayer::kRoce;
  Mode mode = Mode::kFree;
  // The start of each InfiniBand port's P_Key table, which has 16 entries; the others are 0. The
  // top bit makes a full member. A RoCE port has the one entry 0xffff, whatever this says.
  std::vector<uint16_t> pkeys{0xffff};
  // GIDs of each port, at most 16. On RoCE, GID I > 0 of device N is ::ffff:198.18.I.(N+1), and any
  // address reaches any other.
  int gids = 1;
};

// Replaces all devices and forgets packets, rules, faults and counters. Close every device first:
// commands on one that is still open fail with EIO. `devices = 0` switches the model off.
void reset(const Config& config = {});

// Changes the mode and keeps everything else: connect freely, then step.
void set_mode(Mode mode);

// Packets -----------------------------------------------------------------------------------------

enum class PacketKind : uint8_t {
  kSend,  // this and the next three are RC requests
  kWrite,
  kReadRequest,
  kAtomicRequest,
  kAck,  // this and the next four are RC responses
  kNak,
  kRnrNak,
  kReadResponse,
  kAtomicResponse,
  kDatagram,  // UD
};

struct PacketInfo {
  PacketKind kind;
  int source_device;
  int dest_device;  // -1: no device has the address
  uint32_t source_qp;
  uint32_t dest_qp;
  uint32_t psn;     // kAck: the last PSN accepted; kNak and kRnrNak: the PSN refused
  uint32_t length;  // payload bytes in this packet
  bool first;       // of its message
  bool last;
  uint8_t service_level;  // 4 bits on InfiniBand, 3 on RoCE
  uint8_t traffic_class;  // 0 without a GRH
  uint16_t pkey;
  int source_gid_index;  // 0 without a GRH

  [[nodiscard]] bool is_request() const { return kind <= PacketKind::kAtomicRequest; }
  [[nodiscard]] bool is_ack() const {
    return kind >= PacketKind::kAck && kind <= PacketKind::kRnrNak;
  }
};

// Stepping ----------------------------------------------------------------------------------------
// The wire is one queue for all devices, first in, first out. A responder acknowledges the last
// packet of each message, and every 16th PSN. A queue pair has at most 4096 PSNs in flight.
// ibv_modify_qp acts at once in both modes: a move to ERR writes its flush CQEs before it returns.

// Takes newly posted WQEs of all queue pairs and puts their packets on the wire; flushes them on a
// queue pair in error. Payload is read from memory when a packet is put on the wire.
void read_doorbells();

// The packet at the head of the wire, if any.
[[nodiscard]] std::optional<PacketInfo> next_packet();

// Hands the head packet to its destination, unless a drop rule or a port that is down loses it.
// What it provokes (a response, more requests) joins the wire's tail. False if the wire was empty.
bool deliver_next();

// Loses the head packet. False if the wire was empty.
bool drop_next();

// Reads doorbells and delivers until the wire is empty. Returns how many packets left the wire.
size_t run_until_quiet();

// Moves the cards' clock on, in either mode, and fires the retry and RNR timers that are then due,
// each once. One try lasts 4.096 us x 2^timeout, so retry_cnt + 1 such advances end in an error.
void advance_clock(std::chrono::nanoseconds duration);

// Faults ------------------------------------------------------------------------------------------

// Sees each packet as it leaves the wire; true loses it. It runs under the model's lock, in free
// mode on the card thread, so it must call neither verbs nor this API.
using DropRule = std::function<bool(const PacketInfo&)>;

// Rules add up, and hold until they are cleared.
void drop_if(DropRule rule);
void drop_all(int device);        // to and from it: a silent hole
void drop_from(int device);       // one direction
void drop_to(int device);         // the other
void drop_acks_from(int device);  // its kAck, kNak and kRnrNak only
void clear_drop_rules();

// While held, the device works on but its CQEs, and the LAST_WQE_REACHED events that follow them,
// stay invisible. Releasing writes them in order and ends the hold.
void hold_cqes(int device);
void release_cqes(int device);

// Changes the port's state and raises PORT_ERR or PORT_ACTIVE. A port that is down passes nothing;
// its queue pairs keep their state.
void set_port_up(int device, bool up);

// Gives the port's GID 0 another IPv4 address (in host order), or the port another LID, or none for
// 0, and raises GID_CHANGE or LID_CHANGE.
void set_address(int device, uint32_t address);

// Replaces an InfiniBand port's P_Key table and raises PKEY_CHANGE. A queue pair keeps its index,
// and so uses whatever key is now there.
void set_pkeys(int device, const std::vector<uint16_t>& pkeys);

// A fatal internal error, which lasts until reset(). Every context gets DEVICE_FATAL, and from then
// on no packet, CQE or event. Destroying objects and moving a queue pair to ERR or RESET succeed,
// but flush nothing. Whatever else needs firmware fails with EIO: queries and opening too.
void kill_card(int device);

// How ibv_query_qp answers for the device's queue pairs that are in the error state.
enum class PsnQuery {
  kExact,
  kFails,  // with EIO
  kStale,  // rq_psn and sq_psn are the ones that the queue pair was connected with
};
void set_psn_query(int device, PsnQuery behaviour);

// Misuse ------------------------------------------------------------------------------------------
// A mistake for which a real card has no error report gets a line on stderr. If a real card would
// corrupt data, the process then aborts. docs/softnic.md lists both kinds.

// For a test that misuses the device on purpose: nothing aborts until the next reset().
void tolerate_misuse(int device);

// The causes, as printed, of the device's first 32 misuses.
[[nodiscard]] std::vector<std::string> misuses(int device);

// Counters ----------------------------------------------------------------------------------------

struct Counters {
  uint64_t doorbells;  // times that a send doorbell was found moved: close rings count as one
  uint64_t wqes;       // send WQEs taken, NOPs and flushed ones included
  uint64_t cqes;
  uint64_t packets_sent;  // put on the wire, responses and retransmissions included
  uint64_t packets_received;
  uint64_t packets_dropped;  // of those that it sent
  uint64_t bytes_sent;       // payload
  uint64_t timeouts;         // retry timers that fired
  uint64_t bad_pkeys;        // packets that it dropped for their P_Key
  uint64_t misuses;
};
[[nodiscard]] Counters counters(int device);

}  // namespace softnic
#pragma GCC visibility pop

#pragma once

// Puts and gets that leave the ordered stream, to go by the card or as bulk data.

#include "ucp/rma/remote_key.h"
#include "ucp/rndv/pull.h"

namespace ucxft::rma {

// No byte is written twice: a purge says where a half-delivered chunk resumes.
class Put final : public rndv::Transfer {
 public:
  Put(Peer& peer, Request& request, const RemoteKey& key, uint64_t address);

  void begin();
  bool run() override;
  void settle() override;

 private:
  bool post(const LaneInUse& lane, Range range, Completion& done) override;
  size_t chunk_limit(const LaneInUse& lane) override;
  bool by_card(const LaneInUse& lane);

  const RegionId region_;
  const uint64_t address_;
  const rndv::RailKeys keys_;
};

class Get final : public rndv::Pull {
 public:
  Get(Peer& peer, Request& request, const RemoteKey& key, uint64_t address);

  void begin();
  void on_receipt(ucs_status_t status) override;
  void settle() override;

 private:
  void ask_for_push(Range range) override;

  const RegionId region_;
};

// The target's end of a get that asked for bulk data.
class GetResponse final : public rndv::Transfer {
 public:
  GetResponse(Peer& peer, const GetHeader& get);

  void begin() { start_with({0, length_}); }
  bool run() override;
  void settle() override;

 private:
  bool post(const LaneInUse& lane, Range range, Completion& done) override;
  size_t chunk_limit(const LaneInUse& lane) override { return lane.channel->traits().max_bulk; }

  const GetHeader get_;
};

}  // namespace ucxft::rma

// Settings as people type them, and the devices and modes that follow.

#include <fstream>
#include <map>
#include <regex>
#include <set>

#include "gtest/ucp/fixture.h"
#include "softnic/softnic.h"

namespace ucxft::test {
namespace {

using Names = std::vector<std::string>;

// Two cards and loopback are present.
class Settings : public UcpTest {
 protected:
  Settings() : UcpTest(Transport::kCardToken) {}
  ~Settings() override { reset(); }

  // Starts as a program does that has these variables in its environment.
  ucs_status_t init(const SettingsText& variables, const char* prefix = nullptr) {
    reset();
    for (const auto& [name, value] : variables) {
      setenv(name.c_str(), value.c_str(), 1);
    }
    const ucs_status_t status = ucp_config_read(prefix, nullptr, &config_);
    for (const auto& variable : variables) {
      unsetenv(variable.first.c_str());
    }
    const ucp_params_t params = NodeOptions().params;
    return status != UCS_OK ? status : ucp_init(&params, config_, &context_);
  }

  std::string describe_settings() {
    return printed(
        [&](FILE* stream) { ucp_config_print(config_, stream, "", UCS_CONFIG_PRINT_CONFIG); });
  }

  // The setting as the library understood it.
  std::string understood(const std::string& name, const std::string& value) {
    if (init({{"UCX_TLS", "self"}, {name, value}}) != UCS_OK) {
      return "refused";
    }
    const std::string text = describe_settings();
    const size_t start = text.find(name + "=") + name.size() + 1;
    return text.substr(start, text.find('\n', start) - start);
  }

  // The word after each `marker` in the context's description.
  Names described_after(const std::string& marker) {
    if (context_ == nullptr) {
      return {"refused"};
    }
    const std::string text =
        printed([&](FILE* stream) { ucp_context_print_info(context_, stream); });
    Names words;
    for (size_t at = 0; (at = text.find(marker, at)) != std::string::npos;) {
      at += marker.size();
      words.push_back(text.substr(at, text.find('\n', at) - at));
    }
    return words;
  }

  // The network's resources, as Open MPI reads them.
  Names resources(const std::string& tls, const std::string& devices = "all") {
    std::ignore = init({{"UCX_TLS", tls}, {"UCX_NET_DEVICES", devices}});
    Names names = described_after(" flags -- ");
    std::erase_if(names, [](const std::string& name) { return name.ends_with("/memory"); });
    return names;
  }

  Names modes(SettingsText variables) {
    variables.insert({"UCX_TLS", "rc_mlx5"});
    std::ignore = init(variables);
    return described_after("failover mode ");
  }

  ucp_config_t* config_ = nullptr;

 private:
  void reset() {
    if (context_ != nullptr) {
      ucp_cleanup(std::exchange(context_, nullptr));
    }
    if (config_ != nullptr) {
      ucp_config_release(std::exchange(config_, nullptr));
    }
  }

  ucp_context_h context_ = nullptr;
};

const std::string kCard0 = "rc_mlx5/mlx5_0:1";
const std::string kCard1 = "rc_mlx5/mlx5_1:1";
const std::string kLoopback = "tcp/lo";
const Names kRefused{"refused"};

// The manual gives the settings of RDMA fabrics by their widest names.
TEST_F(Settings, TheManualListsEachWithItsDefault) {
  std::map<std::string, std::string> listed;
  std::ifstream manual(UCXFT_SETTINGS_PAGE);
  const std::regex row(R"(\| `(UCX_\w+)` \| (?:`([^`]+)`|none) \|.*)");
  std::smatch match;
  for (std::string line; std::getline(manual, line);) {
    if (std::regex_match(line, match, row)) {
      listed[match[1]] = match[2];
    }
  }

  ASSERT_EQ(init({}), UCS_OK);
  const std::string defaults = describe_settings();
  std::set<std::string> unseen;
  for (const auto& [name, value] : listed) {
    unseen.insert(name);
    EXPECT_EQ(init({{name, value}}), UCS_OK) << name;
    EXPECT_EQ(describe_settings(), defaults) << name << " has another default";
  }
  std::istringstream lines(defaults);
  const std::regex narrow("UCX_RC_(MLX5|VERBS)_");
  for (std::string line; std::getline(lines, line);) {
    const std::string name = line.substr(0, line.find('='));
    const Names spellings{name, std::regex_replace(name, narrow, "UCX_RC_"),
                          std::regex_replace(name, narrow, "UCX_IB_")};
    const auto found =
        std::ranges::find_if(spellings, [&](const auto& one) { return listed.contains(one); });
    ASSERT_NE(found, spellings.end()) << name << " is not in the manual";
    unseen.erase(*found);
  }
  EXPECT_EQ(unseen, std::set<std::string>()) << "the library has no such settings";
}

TEST_F(Settings, CaseSpacesAndUnitsDoNotMatter) {
  const std::vector<std::array<const char*, 3>> spellings{
      {"UCX_FAILOVER_MODE", " Token ", "token"},
      {"UCX_FAILOVER_MODE", "SW", "sw"},
      {"UCX_FAILOVER_TIMEOUT", "5 min", "300s"},
      {"UCX_FAILOVER_TIMEOUT", "1H", "3600"},
      {"UCX_FAILOVER_SUSPECT", "0.5 MS", "500us"},
      {"UCX_FAILOVER_LINGER", "2sec", "2000ms"},
      {"UCX_RNDV_THRESH", "64 KB", "65536"},
      {"UCX_RNDV_THRESH", "INF", "inf"},
      {"UCX_MAX_UNEXPECTED", "1.5 GiB", "1536m"},
      {"UCX_IB_INDIRECT_ATOMIC", "YES", "y"},
      {"UCX_FAILOVER_DRILL_SIGNAL", "sigusr2", "12"},
      {"UCX_RC_MLX5_PKEY", " 0X8012", "0x12"},
      {"UCX_RC_VERBS_PATH_MTU", "Default", "default"},
      {"UCX_RC_VERBS_SL", " Auto", "auto"},
      {"UCX_RC_MLX5_TIMEOUT", "0.5 S", "500ms"},
      {"UCX_NET_DEVICES", " ALL", "all"},
      {"UCX_TLS", "self  tcp", "self,tcp"},
      {"UCX_FAILOVER_BACKUP", "eth0 eth1", "eth0,eth1"},
      {"UCX_FAILOVER_LINGER", "5 minutes", "300"},
      {"UCX_FAILOVER_LINGER", "1 000 ms", "1"},
      {"UCX_RNDV_THRESH", ".5m", "512k"},
      {"UCX_RNDV_THRESH", "intra:auto, inter:AUTO", "auto"},
      {"UCX_RNDV_THRESH", "8k,inter:1m", "inter:1m,intra:8k"}};
  for (const auto& [name, typed, plain] : spellings) {
    EXPECT_NE(understood(name, typed), "refused") << name << "=" << typed;
    EXPECT_EQ(understood(name, typed), understood(name, plain)) << name << "=" << typed;
  }
  EXPECT_NE(understood("UCX_FAILOVER_TIMEOUT", "5m"), understood("UCX_FAILOVER_TIMEOUT", "5ms"));
  EXPECT_EQ(understood("UCX_RNDV_THRESH", "inter:64k"), "intra:auto,inter:64K");
  EXPECT_EQ(understood("UCX_FAILOVER_DRILL_SIGNAL", "40"), "40");
}

TEST_F(Settings, AThresholdHoldsWithinOrBetweenHostsAsItSays) {
  for (const std::string where : {"intra", "inter"}) {
    Node& sender = add_node({{{"RNDV_THRESH", where + ":10"}}});
    Node& receiver = add_node();
    const Link& link = sender.connect(receiver);
    ASSERT_TRUE(delivers(link, receiver));
    const Call& sent = send(link, pattern(kOnePiece), 1);
    ASSERT_TRUE(arrived(receiver, 1));
    EXPECT_EQ(sent.done(), where == "inter");
    EXPECT_TRUE(received(receive(receiver, kOnePiece, 1), sent.data));
  }
}

class Nonsense : public Settings {
 protected:
  // UCS's error names a setting without its transport's `prefix`.
  void expect_refused(const std::string& name, std::initializer_list<const char*> values,
                      const std::string& prefix = "") {
    const std::string variable = "UCX_" + prefix + name;
    for (const char* value : values) {
      EXPECT_EQ(understood(variable, value), "refused") << name << "=" << value;
      EXPECT_TRUE(log.took(name)) << name << "=" << value;
      log.take("");
    }
  }
};

TEST_F(Nonsense, IsRefusedByName) {
  expect_refused("FAILOVER_MODE", {"", "tokens", "1", "sw,token"});
  for (const char* name : {"FAILOVER_TIMEOUT", "FAILOVER_SUSPECT", "FAILOVER_LINGER"}) {
    expect_refused(name, {"", "soon", "-1s", "0", "5 parsecs", "nan", "1,5s"});
  }
  for (const char* name : {"RNDV_THRESH", "MAX_UNEXPECTED"}) {
    expect_refused(name, {"", "big", "-1", "-8k", "8q"});
  }
  expect_refused("FAILOVER_DRILL_SIGNAL", {"SIGNOPE", "-3", "999", "200000000", "KILL"});
  expect_refused("IB_INDIRECT_ATOMIC", {"maybe"});
  expect_refused("IB_GID_INDEX", {"first", "-1"});
}

TEST_F(Nonsense, AfterANumberOrBeyondItsRangeIsRefusedToo) {
  expect_refused("RNDV_THRESH", {"1,5m", "near:8k", "intra:", "intra:-1", "8kbit",
                                 "99999999999999999999", "99999999999t"});
  expect_refused("IB_GID_INDEX", {"3rd"});
}

TEST_F(Nonsense, InASiteSettingIsRefusedToo) {
  expect_refused("SL", {"16", "-1", "high", "3x", "inf"}, "RC_MLX5_");
  expect_refused("TRAFFIC_CLASS", {"256", "af31"}, "RC_VERBS_");
  expect_refused("PKEY", {"12", "0x", "0x0", "0x8000", "0x10012", "0x12g"}, "RC_VERBS_");
  expect_refused("PATH_MTU", {"1500", "256"}, "RC_MLX5_");
  expect_refused("TIMEOUT", {"0", "soon"}, "RC_MLX5_");
  expect_refused("RETRY_COUNT", {"-1", "many"}, "RC_VERBS_");
}

// uct_verbs/site_settings_test.cc has each setting's effect. This is the way there.
class SiteSettings : public PairTest {
 protected:
  SiteSettings()
      : PairTest({{{"IB_SL", "1"},
                   {"RC_VERBS_SL", "2"},
                   {"RC_TRAFFIC_CLASS", "96"},
                   {"IB_PATH_MTU", "2048"}}}) {}
};
ON_TRANSPORTS(SiteSettings, Transport::kCardToken, Transport::kCardVerbs);

TEST_P(SiteSettings, ReachTheWireAndTheNarrowerNameWins) {
  std::set<std::pair<int, int>> classes;
  uint32_t longest = 0;
  ASSERT_TRUE(delivers(link, receiver));
  softnic::drop_if([&](const softnic::PacketInfo& packet) {
    classes.emplace(packet.service_level, packet.traffic_class);
    longest = std::max(longest, packet.length);
    return false;
  });
  EXPECT_TRUE(delivers(link, receiver, kRendezvous));
  heal();
  EXPECT_EQ(classes, (std::set{std::pair(transport() == Transport::kCardVerbs ? 2 : 1, 96)}));
  EXPECT_EQ(longest, 2048);
}

// UCS reports once in a process, so this runs in a new one.
TEST_F(Settings, AVariableThatHasNoEffectIsReportedOnce) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto start_twice = [&] {
    setenv("UCX_ZCOPY_THRESH", "1k", 1);
    setenv("UCX_IB_SL", "3", 1);
    Node first(Transport::kTcp, {});
    Node second(Transport::kTcp, {});
    for (const std::string& line : log.take("unused env")) {
      fprintf(stderr, "%s\n", line.substr(0, line.find('\n')).c_str());
    }
    _exit(0);
  };
  EXPECT_EXIT(start_twice(), testing::ExitedWithCode(0),
              "^unused env(ironment)? variable: UCX_ZCOPY_THRESH[^,\n]*\n$");
}

TEST_F(Settings, APrefixedVariableWins) {
  ASSERT_EQ(init({{"UCX_TLS", "rc_mlx5"}, {"MPI_UCX_TLS", "tcp"}}, "MPI"), UCS_OK);
  EXPECT_EQ(described_after(" flags -- ").front(), kLoopback);
}

// UCC gives up if this fails. Stock libucp, which knows the name, is not loaded here.
TEST_F(Settings, ModifyTakesTheStockNameThatUccSets) {
  ASSERT_EQ(init({{"UCX_TLS", "self"}}), UCS_OK);
  EXPECT_EQ(ucp_config_modify(config_, "MEMTYPE_COPY_ENABLE", "n"), UCS_OK);
}

TEST_F(Settings, ModifyIgnoresWhatBelongsToAStockTransport) {
  ASSERT_EQ(init({{"UCX_TLS", "self"}}), UCS_OK);
  EXPECT_EQ(ucp_config_modify(config_, "TCP_NODELAY", "n"), UCS_OK);
  EXPECT_EQ(ucp_config_modify(config_, "TCP_NO_SUCH_THING", "n"), UCS_ERR_INVALID_PARAM);
  EXPECT_TRUE(log.took("no such setting"));
}

TEST_F(Settings, ModifyRefusesUnknownNamesAndWrongValues) {
  ASSERT_EQ(init({{"UCX_TLS", "self"}}), UCS_OK);
  EXPECT_EQ(ucp_config_modify(config_, "FAILOVER_MOOD", "sw"), UCS_ERR_INVALID_PARAM);
  EXPECT_TRUE(log.took("FAILOVER_MOOD"));
  EXPECT_EQ(ucp_config_modify(config_, "FAILOVER_MODE", "hard"), UCS_ERR_INVALID_PARAM);
  EXPECT_TRUE(log.took("FAILOVER_MODE"));
}

TEST_F(Settings, TlsChoosesTransports) {
  EXPECT_EQ(resources("all"), (Names{kCard0, kCard1, kLoopback}));
  EXPECT_EQ(resources(" TCP, Self"), Names{kLoopback});
  EXPECT_EQ(resources("self"), Names{});
  for (const char* cards : {"rc_mlx5", "rc_x,ud_x,cuda_copy", "rc", "ib", "^tcp,sm"}) {
    EXPECT_EQ(resources(cards), (Names{kCard0, kCard1})) << cards;
  }
  for (const char* cards : {"rc_verbs", "rc_v,ud_v", "^rc_x,tcp"}) {
    EXPECT_EQ(resources(cards), (Names{"rc_verbs/mlx5_0:1", "rc_verbs/mlx5_1:1"})) << cards;
  }
  EXPECT_EQ(resources("^ib"), Names{kLoopback});
  EXPECT_EQ(resources("tcp,pigeon"), kRefused);
  EXPECT_TRUE(log.took("'pigeon'"));
  EXPECT_EQ(resources("dc_mlx5"), kRefused);
  EXPECT_TRUE(log.took("no usable device"));
}

TEST_F(Settings, NetDevicesChoosesDevices) {
  EXPECT_EQ(resources("rc,tcp", "mlx5_1:1"), Names{kCard1});
  EXPECT_EQ(resources("rc,tcp", "mlx5_0, lo"), (Names{kCard0, kLoopback}));
  EXPECT_EQ(resources("rc,tcp", "^mlx5_0:1"), (Names{kCard1, kLoopback}));
  EXPECT_EQ(resources("rc,tcp", "^lo,absent0"), (Names{kCard0, kCard1}));
  EXPECT_EQ(resources("rc,tcp", "lo,absent0"), Names{kLoopback});
  EXPECT_TRUE(log.took("not available: absent0"));
  EXPECT_EQ(resources("rc,tcp", "mlx5_0:2"), kRefused);
  EXPECT_TRUE(log.took("not available: mlx5_0:2"));
}

TEST_F(Settings, AutoUsesTokensWhereTheSelfTestPasses) {
  EXPECT_EQ(modes({}), (Names{"token", "token"}));
  EXPECT_EQ(modes({{"UCX_FAILOVER_MODE", "sw"}}), (Names{"sw", "sw"}));
  EXPECT_EQ(modes({{"UCX_IB_INDIRECT_ATOMIC", "y"}}), (Names{"sw", "sw"}));
  softnic::set_psn_query(1, softnic::PsnQuery::kStale);
  EXPECT_EQ(modes({}), (Names{"token", "sw"}));
}

TEST_F(Settings, TokenRefusesOnlyASelectedCardThatCannotGiveThem) {
  const SettingsText::value_type token{"UCX_FAILOVER_MODE", "token"};
  const SettingsText::value_type indirect{"UCX_IB_INDIRECT_ATOMIC", "y"};
  EXPECT_EQ(modes({token, indirect}), kRefused);
  EXPECT_TRUE(log.took("UCX_IB_INDIRECT_ATOMIC"));

  EXPECT_EQ(modes({token, {"UCX_TLS", "rc_verbs"}}), kRefused);
  EXPECT_TRUE(log.took("only rc_mlx5 does"));

  softnic::set_psn_query(1, softnic::PsnQuery::kFails);
  EXPECT_EQ(modes({token}), kRefused);
  EXPECT_TRUE(log.took("mlx5_1:1 cannot give tokens"));
  EXPECT_EQ(modes({token, {"UCX_NET_DEVICES", "mlx5_0:1"}}), Names{"token"});
  EXPECT_EQ(modes({token, indirect, {"UCX_TLS", "tcp"}}), Names{"sw"});

  softnic::reset({.devices = 0});
  EXPECT_EQ(modes({token, indirect, {"UCX_TLS", "rc_mlx5,tcp"}}), Names{"sw"});
}

}  // namespace
}  // namespace ucxft::test

#include "store/rocks_storage.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "quota/storage/migrations.h"
#include "tests/support/paths.h"
#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class Store : public testing::Test {
 protected:
  std::unique_ptr<quota::Storage> Open() const { return store::OpenStorage(dir_.path()).value(); }

  // Opening again moves the log into a table file.
  void Fill() const {
    ASSERT_TRUE(Open()->Write({{"key", std::string(4000, 'v')}}));
    Open();
  }

  void ExpectSetAside() const {
    const std::unique_ptr<quota::Storage> storage = Open();
    EXPECT_EQ(storage->Get("key").value(), std::nullopt);
    EXPECT_TRUE(fs::exists(dir_ / "set-aside"));
    EXPECT_TRUE(storage->Write({{"key", "new"}}));
  }

  TempDir dir_;
};

TEST_F(Store, BatchesSurviveAndScansKeepToTheirPrefix) {
  ASSERT_TRUE(Open()->Write({{"a/1", "x"}, {"a/2", "x"}, {"a/3", "x"}, {"a/4", "x"}, {"b/1", "x"}}));
  const std::unique_ptr<quota::Storage> storage = Open();
  ASSERT_TRUE(storage->Write({{"a/3", std::nullopt}}));
  std::vector<std::string> keys;
  ASSERT_TRUE(storage->Scan(
      "a/", "a/1", [&](std::string_view key, std::string_view /*value*/) { return !keys.emplace_back(key).empty(); }));
  EXPECT_THAT(keys, ElementsAre("a/2", "a/4"));
}

TEST_F(Store, ALockedDirectoryIsRefusedByName) {
  const std::unique_ptr<quota::Storage> first = Open();
  EXPECT_THAT(store::OpenStorage(dir_.path()).error(), HasSubstr(dir_.path() + " is locked"));
}

TEST_F(Store, ANewerFormatIsRefusedAndLeftAlone) {
  Fill();
  dir_.Write("format", "3\n");
  EXPECT_THAT(store::OpenStorage(dir_.path()).error(), HasSubstr("has format version 3, newer than this release's 2"));
  dir_.Write("format", "2\n");
  EXPECT_NE(Open()->Get("key").value(), std::nullopt);
}

TEST_F(Store, APathThatIsAFileIsRefused) {
  EXPECT_THAT(store::OpenStorage(dir_.Write("file", "")).error(), HasSubstr("cannot be created"));
}

TEST_F(Store, DamageToAnyFileSetsItAside) {
  for (const std::string damaged : {".sst", "MANIFEST", "CURRENT", "format"}) {
    for (const bool removed : {false, true}) {
      SCOPED_TRACE(damaged + (removed ? " removed" : " overwritten"));
      fs::remove_all(dir_.path());
      Fill();
      for (const fs::path& file : std::vector<fs::path>(fs::recursive_directory_iterator(dir_.path()), {})) {
        if (file.filename().string().find(damaged) == std::string::npos) continue;
        dir_.Write(fs::relative(file, dir_.path()),
                   "garbage!" + Slurp(file).substr(std::min<size_t>(8, fs::file_size(file))));
        if (removed) fs::remove(file);
      }
      ExpectSetAside();
    }
  }
}

// Fills the world with an example of everything that the store can hold.
void Populate(World& world) {
  const Json web = Deployment("web", 2, "2");
  world.Force(
      Customization("example.com/v1", "Widget",
                    {{"replicaResource", "function GetReplicas(o) return 50, {resourceRequest = {cpu = 1}} end"}}));
  world.Force(Slice("nic-0", {{"slots", "16"}}));
  world.Given({DeviceClass("nic", "contexts: {a: {slots: 2}, b: {slots: 9}}"),
               With(Quota({{"cpu", "20"}, {"nic.deviceclass.fedquota.io/slots", "5"}}),
                    "spec: {staticAssignments: [{clusterName: m1, hard: {cpu: 9}}]}"),
               Annotated(Quota({{"pods", "9"}}, "scoped"), "fedquota.io/scope-selector",
                         R"({"matchExpressions": [{"scopeName": "NotBestEffort", "operator": "Exists"}]})"),
               web, BindingOf(web, {{"m1", 2}}), Binding("farm", 3), Deployment("promised", 2),
               Allocated(HintedClaim("c", "a"), "nic-0", {{"slots", "1"}})});
  world.Admit(Binding("in-flight", 1, "5"));
}

// To add a version's fixture, run this with FEDQUOTA_WRITE_FIXTURE set to its directory.
TEST_F(Store, EveryReleasedFormatOpensWhole) {
  if (const char* target = std::getenv("FEDQUOTA_WRITE_FIXTURE")) {
    const std::unique_ptr<quota::Storage> storage = store::OpenStorage(target).value();
    World world({}, storage.get());
    Populate(world);
    ASSERT_TRUE(storage->Reopen());
  }
  for (int version = 1; version <= quota::kFormatVersion; ++version) {
    fs::remove_all(dir_.path());
    fs::copy(SourcePath("tests/fixtures/store-v" + std::to_string(version)), dir_.path(), fs::copy_options::recursive);
    const std::unique_ptr<quota::Storage> storage = Open();
    World world({}, storage.get());
    EXPECT_EQ(world.Used() + ' ' + world.Held() + ' ' + world.Used("pods", "scoped"), "7 7 5");
    EXPECT_EQ(world.Used("nic.deviceclass.fedquota.io/slots"), "1");
    EXPECT_EQ(world.service().upkeep.Recount(), 0);
    EXPECT_EQ(world.service().watches.PositionOf(quota::SourceOf(quota::Role::kBinding))->revision.text, "8");
    EXPECT_EQ(world.service().reports.Devices().at(0).total.at("slots"), quota::Quantity::Of(2));
    EXPECT_THAT(world.Admit(Allocated(HintedClaim("d", "b"), "nic-0", {{"slots", "1"}})).verdict.message,
                HasSubstr("locked"));
    EXPECT_THAT(world.Admit(Named("example.com/v1", "Widget", "w")).verdict.message, HasSubstr("requested: cpu=50"));
    EXPECT_FALSE(fs::exists(dir_ / "set-aside"));
  }
}

// A Budget of 10 CPU has a Work of 3, a binding of 1 that is growing to 2, and a
// parked Job of 8.
TEST_F(Store, OneWithBudgetsWorksAndAQueueOpensWhole) {
  fs::copy(SourcePath("tests/fixtures/store-v1-0.2"), dir_.path(), fs::copy_options::recursive);
  const std::unique_ptr<quota::Storage> storage = Open();
  quota::Rows rows(*storage);
  const quota::Ledger ledger(rows, quota::AllConsumers, Instant());
  ASSERT_FALSE(rows.error());
  EXPECT_EQ(ledger.BrokenInvariant(), std::nullopt);
  const quota::BudgetUsage::Row cpu = TreesOf(ledger.limits(), "team").at(0).rows.back();
  EXPECT_EQ(cpu.used, quota::Quantity::Of(4));
  EXPECT_EQ(cpu.held, quota::Quantity::Of(1));
  EXPECT_NE(ledger.limits().flavors()->Find("flavor.fedquota.io/h100"), nullptr);
  ASSERT_EQ(ledger.queue_index().size(), 1U);
  const quota::EntryKey& key = *ledger.queue_index().begin();
  const quota::Ticket ticket = TicketOf(ledger, key, ledger.Get(key)).value();
  EXPECT_TRUE(ticket.spec().Parked());
  EXPECT_EQ(ticket.rank.priority, 7);
  EXPECT_EQ(quota::Positions(rows).Marked(quota::SourceOf(quota::Role::kNamespace), "", std::nullopt, 9),
            std::vector<std::string>{"/team"});
  EXPECT_FALSE(fs::exists(dir_ / "set-aside"));
}

// In namespace team, under a quota and a Budget, a Deployment of 2 CPU runs three pods on m1, and m2 has a stray pod of
// 2. A template of 4 is promised, and a pod of 3 is in flight. Namespace wide has a binding on 200 clusters.
TEST_F(Store, OneWithPodsOpensWholeAndKeepsNoRowOfFormatOne) {
  fs::copy(SourcePath("tests/fixtures/store-v1-pods"), dir_.path(), fs::copy_options::recursive);
  for (int opening = 0; opening < 2; ++opening) {
    const std::unique_ptr<quota::Storage> storage = Open();
    EXPECT_EQ(Slurp(dir_ / "format"), "2\n");
    EXPECT_TRUE(storage->Scan("", "", [](std::string_view row, std::string_view value) {
      EXPECT_THAT(std::string("jno"), testing::Not(HasSubstr(std::string(1, row[0])))) << row;
      EXPECT_NE(value, R"("by line")");
      return true;
    }));
    quota::Rows rows(*storage);
    const quota::Ledger ledger(rows, quota::AllConsumers, Instant());
    ASSERT_FALSE(rows.error());
    EXPECT_EQ(ledger.BrokenInvariant(), std::nullopt);
    std::vector<std::string> figures;
    for (const char* ns : {"team", "wide"}) {
      for (const quota::Account& account : AccountsOf(ledger.limits(), ns, true)) {
        figures.push_back(account.id.ToString() + ' ' + account.confirmed["requests.cpu"].ToString() + '+' +
                          account.held["requests.cpu"].ToString());
      }
    }
    EXPECT_THAT(figures, ElementsAre("budget 5+7", "Budget/a 5+7", "wide 200+0"));
    EXPECT_TRUE(ledger.Get({true, "team", "promised-deployment"}).holds.at(0).landed());
    EXPECT_FALSE(ledger.Get({true, "team", "in-flight-pod"}).holds.at(0).landed());
    EXPECT_EQ(ledger.pod_modes().Of("team"), quota::PodMode::kReview);
    EXPECT_EQ(ByResource(ledger.unpaid().at({"team", "m2"}))["requests.cpu"], quota::Quantity::Of(2));
    EXPECT_THAT(quota::Positions(rows).Marked(quota::SourceOf(quota::Role::kMemberPod, "m1"), "", std::nullopt, 9),
                ElementsAre("team/web-0", "team/web-1", "team/web-2"));
    EXPECT_EQ(quota::Positions(rows).All().size(), 8U);
  }
  EXPECT_FALSE(fs::exists(dir_ / "set-aside"));
}

TEST(Migration, EachSortOfHoldKeepsItsMeaningAndDamageIsLeftForTheLedgerToFind) {
  quota::MemoryStorage storage;
  const auto hold = [](const std::string& rest) { return "[18446744073709551615,[],[]," + rest + ']'; };
  storage.rows = {{"h/1", hold("false")},
                  {"h/2", hold("true,true")},
                  {"h/3", hold("true,false,true")},
                  {"h/4", hold("1,2")},
                  {"h/5", "[1,"}};
  ASSERT_TRUE(quota::MigrateStore(storage));
  EXPECT_EQ(
      storage.rows,
      (std::map<std::string, std::string>{
          {"h/1", hold("0,0")}, {"h/2", hold("1,1")}, {"h/3", hold("1,2")}, {"h/4", hold("1,2")}, {"h/5", "[1,"}}));
}

}  // namespace
}  // namespace fedquota::test

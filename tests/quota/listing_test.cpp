#include "quota/sync/listing.h"

#include <gtest/gtest.h>

#include <random>

#include "quota/cost/reading.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using NameSet = std::vector<quota::QualifiedName>;

NameSet MissingFrom(const std::vector<NameSet>& pages, const NameSet& stored, size_t step) {
  quota::MemoryStorage storage;
  quota::Rows rows(storage);
  quota::Positions tables(rows);
  const auto mark = [&](quota::Role role, const NameSet& names) {
    for (const quota::QualifiedName& qualified : names) {
      const auto [ns, name] = quota::SplitName(qualified);
      tables.Mark({quota::SourceOf(role), ns, name, "", {}, nullptr});
    }
  };
  const quota::Source source = quota::SourceOf(quota::Role::kBinding);
  mark(quota::Role::kBinding, stored);
  mark(quota::Role::kClaim, {"a/of-another-source"});
  quota::Listing listing;
  for (const NameSet& page : pages) {
    for (bool compared = false; !compared;) compared = listing.Compare(tables, source, page, step);
    mark(quota::Role::kBinding, page);
  }
  NameSet missing;
  for (NameSet more; !(more = listing.TakeMissing(tables, source, step)).empty();) {
    missing.insert(missing.end(), more.begin(), more.end());
  }
  return missing;
}

TEST(Listing, ItFindsExactlyWhatIsLeftOutInAnyOrderAndPaging) {
  std::mt19937 random(20261225);
  for (int round = 0; round < 200; ++round) {
    NameSet stored;
    NameSet listed;
    NameSet gone;
    for (int i = 0; i < 30; ++i) {
      const std::string name = std::array{"a/", "a-b/", "/"}[i % 3] + std::to_string(i);
      const bool was_there = random() % 3 != 0;
      const bool is_there = random() % 3 != 0;
      if (was_there) stored.push_back(name);
      if (is_there) listed.push_back(name);
      if (was_there && !is_there) gone.push_back(name);
    }
    std::sort(gone.begin(), gone.end());
    std::sort(listed.begin(), listed.end());
    if (round % 2 == 0) std::shuffle(listed.begin(), listed.end(), random);
    std::vector<NameSet> pages;
    for (const std::string& name : listed) {
      if (pages.empty() || random() % 5 == 0) pages.emplace_back();
      pages.back().insert(std::upper_bound(pages.back().begin(), pages.back().end(), name), name);
    }
    ASSERT_EQ(MissingFrom(pages, stored, 1 + random() % 6), gone) << "round " << round;
  }
}

TEST(Listing, ARelistOfUnchangedObjectsWritesOnlyItsPosition) {
  struct Recorder : quota::MemoryStorage {
    quota::StorageResult<> Write(const quota::Batch& batch) override {
      for (const auto& row : batch) written.insert(row.first);
      return MemoryStorage::Write(batch);
    }
    std::set<std::string> written;
  } storage;
  World world({}, &storage);
  for (int i = 0; i < 300; ++i) world.Force(Binding("b" + std::to_string(i), 1));
  storage.written.clear();
  world.Relist("resourcebindings.work.karmada.io");
  EXPECT_EQ(storage.written, std::set<std::string>{"p/resourcebindings.work.karmada.io"});
}

class Checks : public testing::Test {
 protected:
  Checks() {
    for (const char* name : {"a", "b", "c"}) world_.Force(Binding(name, 1));
    EXPECT_TRUE(world_.service().watches.BeginCheck(source_));
  }

  // A list of what the API has now.
  std::vector<quota::WatchEvent> List() {
    std::vector<quota::WatchEvent> objects;
    for (const Json& object : world_.api().All("ResourceBinding")) {
      objects.push_back({quota::ReadObject(source_, object, {}, nullptr).object});
    }
    return objects;
  }

  bool Differs(const std::vector<quota::WatchEvent>& list) {
    EXPECT_TRUE(world_.service().watches.CheckListed(source_, list));
    return world_.service().watches.Differs(source_);
  }

  const quota::Source source_ = quota::SourceOf(quota::Role::kBinding);
  World world_;
};

TEST_F(Checks, WhatTheWatchShowsDuringTheListIsNoDifference) {
  const std::vector<quota::WatchEvent> list = List();
  world_.Force(Binding("a", 2));
  world_.Delete(Binding("b", 1));
  world_.Force(Binding("d", 1));
  EXPECT_FALSE(Differs(list));
}

TEST_F(Checks, ACreateAnUpdateOrADeleteDiffersUntilTheWatchShowsIt) {
  const std::vector<std::function<void()>> changes = {
      [&] { world_.Commit(world_.Admit(Binding("d", 1))); }, [&] { world_.Commit(world_.Admit(Binding("a", 2))); },
      [&] { world_.Delete(Binding("b", 1), false); }, [&] { world_.Delete(Binding("d", 1), false); }};
  for (const auto& change : changes) {
    world_.service().watches.BeginCheck(source_);
    change();
    EXPECT_TRUE(Differs(List()));
    world_.Deliver();
    EXPECT_FALSE(world_.service().watches.Differs(source_));
  }
}

TEST_F(Checks, ARealListMakesOneNeedless) {
  world_.service().watches.With(source_, [](quota::SourceSync& sync) { sync.BeginList(); });
  EXPECT_FALSE(world_.service().watches.CheckListed(source_, List()));
  EXPECT_FALSE(world_.service().watches.BeginCheck(source_));
}

}  // namespace
}  // namespace fedquota::test

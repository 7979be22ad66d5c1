// A JSON object, read as a claim and as a class. Whatever their hints say, a device of 16 slots gives out no more.

#include "quota/devices/inventory.h"
#include "tests/fuzz/fuzz.h"

void fedquota::test::Fuzz(std::string_view input) {
  Result<quota::Document> document = quota::Document::Parse(input);
  if (!document) return;
  const quota::Hint hint = quota::ReadClassHint(document->Root());
  quota::Claim claim = quota::ReadClaim(document->Root());
  if (claim.shares.empty()) return;

  const quota::Share& share = claim.shares.front();
  const quota::DeviceKey key{{"", share.driver, share.pool}, share.device};
  quota::Slice slice;
  slice.driver = share.driver;
  slice.pool = share.pool;
  slice.devices[share.device].shareable = true;
  slice.devices[share.device].capacity["slots"].value = quota::Quantity::Of(16);
  quota::Inventory inventory;
  inventory.SetSlice("", "slice", nullptr, &slice);
  inventory.SetClass("", share.device_class, &hint);
  inventory.Resolve("", claim, nullptr);
  inventory.CheckContexts("", claim);
  if (inventory.Check("", {"team", "claim"}, claim)) return;
  inventory.SetUses({"team", "claim"}, {}, quota::UsesOf("", claim));
  const quota::DeviceState state = inventory.State(key);
  Check(state.total.at("slots") <= quota::Quantity::Of(16) &&
        (state.exclusive || state.used["slots"] <= state.total.at("slots")));
}

#include "quota/storage/migrations.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "base/json.h"
#include "quota/consumer/entry.h"

namespace fedquota::quota {

namespace {

constexpr size_t kRowsPerBatch = 2048;

// After its promise, a hold of format 1 has up to three flags: landed, for Works, and reserved by the queue.
bool MigrateHold(Json& hold) {
  if (!hold.is_array() || hold.size() < 4 || !hold[3].is_boolean()) return false;
  const Hold::State state = hold[3] == true ? Hold::State::kLanded : Hold::State::kInFlight;
  Until until = Until::kCharged;
  if (hold[5] == true) until = Until::kPlaced;
  if (hold[4] == true) until = Until::kShipped;
  hold = Json::array({hold[0], hold[1], hold[2], state, until});
  return true;
}

}  // namespace

// Format 1 has second tables for the entries, the index and the positions of some kinds, and a marker in t/. Each row
// moves in one batch, so a migration that is cut short goes on at the next start.
StorageResult<> MigrateStore(Storage& storage) {
  Batch batch;
  StorageResult<> done;
  const auto scan = [&](const std::string& table, const auto& migrate) {
    const auto visit = [&](std::string_view row, std::string_view value) {
      migrate(std::string(row), value);
      if (batch.size() >= kRowsPerBatch) done = storage.Write(std::exchange(batch, {}));
      return done.has_value();
    };
    if (done) done = storage.Scan(table, "", visit).and_then([&] { return done; });
  };
  for (const auto& [from, to] : {std::pair{"n/", 'e'}, {"j/", 'i'}, {"o/", 'p'}}) {
    scan(from, [&, letter = to](const std::string& row, std::string_view value) {
      batch[row] = std::nullopt;
      batch[letter + row.substr(1)] = value;
    });
  }
  scan("t/", [&](const std::string& row, std::string_view value) {
    if (value == R"("by line")") batch[row] = std::nullopt;
  });
  scan("h/", [&](const std::string& row, std::string_view value) {
    if (Json hold = Json::parse(value, nullptr, false); MigrateHold(hold)) batch[row] = DumpJson(hold);
  });
  return done && !batch.empty() ? storage.Write(batch) : done;
}

// Format 1 may have second lists of holds, positions and allowances, between the first three and the arrivals.
Result<std::string> MigrateHandover(std::string_view text) try {
  if (!text.starts_with("[1,")) return std::string(text);
  Json record = Json::parse(text);
  for (size_t list = 1; list <= 3; ++list) {
    for (Json& item : Json(record[list + 3])) record.at(list).push_back(std::move(item));
  }
  for (Json& aged : record.at(1)) MigrateHold(aged.at(0));
  const Json arrivals = record.size() > 7 ? record[7] : Json::array();
  return DumpJson(Json::array({2, record[1], record[2], record[3], arrivals}));
} catch (const Json::exception& error) {
  return Failure(error.what());
}

}  // namespace fedquota::quota

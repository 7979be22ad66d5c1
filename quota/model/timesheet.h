#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/calendar.h"
#include "base/json.h"

namespace fedquota::quota {

// What a Budget has of one key, in the units of `report`: at one moment, or as hours over some time.
struct Use {
  double own = 0;  // used by its own namespaces
  double all = 0;  // and by those of the Budgets below it
  double borrowed = 0;
  double owned = 0;     // its nominal and theirs
  double repeated = 0;  // the part of `own` that a Budget of another tree is billed for

  bool operator==(const Use&) const = default;
};

// What a Budget uses at one moment.
struct BudgetUse {
  std::string name;
  std::string zone{};                   // of its hours
  int64_t half_life = 0;                // of its past borrowing, if its tree keeps that
  std::map<std::string, Use> named{};   // the keys that an administrator has chosen
  std::map<std::string, Use> others{};  // a tenant can make these up, so only the first few of a day are kept

  bool operator==(const BudgetUse&) const = default;
};

// In milliseconds since 1970.
struct Stretch {
  int64_t from = 0;
  int64_t to = 0;
};

// The hours that each Budget has used, by day. They cannot be listed again, so each day is stored as one HourLog.
class Timesheet {
 public:
  static constexpr int64_t kMillisInDay = 1000 * kSecondsInDay;
  static constexpr int64_t kDaysKept = 400;

  // A Budget's hours within one day in UTC and one day in its own zone.
  struct Piece {
    Stretch time;
    std::vector<std::pair<uint32_t, Use>> hours{};  // by the number of a key
  };
  struct Day {
    Stretch time;          // that is accounted for
    int64_t sequence = 0;  // the highest is that of the day that was booked last, whatever a clock has done
    std::map<std::string, std::string> flavors{};  // the resource of each Flavor's key
    std::map<std::string, std::vector<Piece>> budgets{};
  };
  using Borrowing = std::map<std::string, std::map<std::string, double>>;  // by Budget and key

  // Adds the hours of a Budget that has used this much throughout.
  void Book(const BudgetUse& use, Stretch time);
  // Lets a Budget's past borrowing follow what it has borrowed for that long.
  void Decay(const BudgetUse& use, int64_t millis);
  // Notes that all hours of that time have been booked, and returns the numbers of its days since 1970.
  std::vector<int64_t> Close(Stretch time, const std::map<std::string, std::string>& flavors);
  void ForgetBefore(int64_t day) { days_.erase(days_.begin(), days_.lower_bound(day)); }

  // The hours of a Budget and those below it, from a time in seconds. Hours that lie ahead count too, so a clock that
  // is set back refunds nothing.
  double SpentSince(const std::string& budget, const std::string& key, int64_t seconds) const;
  // Each Budget's hours by key within a time. A piece that is partly outside counts by its share of that.
  std::map<std::string, std::map<std::string, Use>> Within(Stretch time) const;
  const std::map<int64_t, Day>& days() const { return days_; }
  // The number of the day that was booked last.
  std::optional<int64_t> latest() const { return latest_; }
  const Borrowing& borrowing() const { return borrowing_; }

  // A day as the spec of its HourLog, and back.
  Json SpecOf(int64_t day) const;
  Result<int64_t> Load(const Json& spec);

 private:
  uint32_t NumberOf(const std::string& key);
  void Add(Piece& piece, const std::string& key, const Use& use, double hours, size_t most_keys);

  std::map<int64_t, Day> days_;
  std::optional<int64_t> latest_;
  Borrowing borrowing_;
  std::vector<std::string> keys_;
  std::map<std::string, uint32_t> numbers_;
};

}  // namespace fedquota::quota

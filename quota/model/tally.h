#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>

#include "quota/model/quantity.h"

namespace fedquota::quota {

// Positive amounts by key. An absent key is zero and a zero is never kept, so equal tallies compare equal.
template <typename Key>
class Tally {
 public:
  Tally() = default;
  Tally(std::initializer_list<std::pair<Key, Quantity>> amounts) {
    for (const auto& [key, amount] : amounts) Add(key, amount);
  }

  Quantity operator[](const Key& key) const {
    const auto found = amounts_.find(key);
    return found == amounts_.end() ? Quantity() : found->second;
  }

  void Set(const Key& key, Quantity amount) {
    if (amount > Quantity()) {
      amounts_[key] = amount;
    } else {
      amounts_.erase(key);
    }
  }
  void Add(const Key& key, Quantity amount) {
    // Keys mostly come in order, and then the hint spares the search.
    if (amount > Quantity()) amounts_.try_emplace(amounts_.end(), key)->second += amount;
  }
  void Raise(const Key& key, Quantity amount) {
    if (amount > (*this)[key]) amounts_[key] = amount;
  }

  void Add(const Tally& other) {
    for (const auto& [key, amount] : other) Add(key, amount);
  }
  // Takes out what was added before. False means that it was not all there, which is a fault of the caller's
  // bookkeeping; the amount is then zero.
  [[nodiscard]] bool Subtract(const Tally& other) {
    bool covered = true;
    for (const auto& [key, amount] : other) {
      const auto found = amounts_.find(key);
      covered &= found != amounts_.end() && found->second >= amount;
      if (found == amounts_.end()) continue;
      found->second = found->second.Beyond(amount);
      if (found->second.IsZero()) amounts_.erase(found);
    }
    return covered;
  }
  // By how much this exceeds `other`, for each key.
  Tally Beyond(const Tally& other) const {
    Tally excess;
    for (const auto& [key, amount] : amounts_) excess.Add(key, amount.Beyond(other[key]));
    return excess;
  }
  // The greater of the two for each key.
  void Raise(const Tally& other) {
    for (const auto& [key, amount] : other) Raise(key, amount);
  }
  // The lesser of the two for each key.
  void Lower(const Tally& other) {
    for (auto& [key, amount] : amounts_) amount = std::min(amount, other[key]);
    std::erase_if(amounts_, [](const auto& item) { return item.second.IsZero(); });
  }
  // Keeps each amount at most Quantity::Max(), so that sums of tallies stay exact.
  void Cap() {
    for (auto& [key, amount] : amounts_) amount = std::min(amount, Quantity::Max());
  }

  bool Covers(const Tally& other) const {
    return std::all_of(other.begin(), other.end(),
                       [&](const auto& item) { return (*this)[item.first] >= item.second; });
  }

  bool empty() const { return amounts_.empty(); }
  size_t size() const { return amounts_.size(); }
  auto begin() const { return amounts_.begin(); }
  auto LowerBound(const Key& key) const { return amounts_.lower_bound(key); }
  auto end() const { return amounts_.end(); }
  bool operator==(const Tally&) const = default;

 private:
  std::map<Key, Quantity> amounts_;
};

// Amounts by resource name, such as "requests.cpu" or "pods".
using Amounts = Tally<std::string>;

// Quantities by name as an object lists them, where an explicit zero differs from an absent name.
using ResourceList = std::map<std::string, Quantity>;

}  // namespace fedquota::quota

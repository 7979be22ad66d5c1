#include "quota/ledger/book.h"

#include <algorithm>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

Amounts HeldBy(const Account& account, const Outcomes& exposure) {
  if (exposure.empty()) return {};
  Amounts held = account.Peak(exposure);
  held = held.Beyond(account.Share(exposure.front()));
  return held;
}

// Worded as the built-in ResourceQuota words it, which people and scripts already recognise.
class Explanation {
 public:
  void Add(const Limit& limit, Quantity requested, Quantity used, Quantity held) {
    const auto figure = [&](Quantity amount) {
      return limit.key + '=' +
             (amount >= Quantity::Max() ? "more than " + Quantity::Max().ToDecimal()
                                        : FormatAmount(limit.resource, amount));
    };
    requested_.push_back(figure(requested));
    used_.push_back(figure(used));
    limited_.push_back(figure(limit.amount));
    if (!held.IsZero()) held_.push_back(figure(held));
  }

  bool empty() const { return requested_.empty(); }

  std::string For(const Account& account) const {
    std::string text = "exceeded quota: " + account.quota + ", requested: " + Join(requested_, ",") +
                       ", used: " + Join(used_, ",") + ", limited: " + Join(limited_, ",");
    if (!account.cluster.empty()) text += " on cluster " + account.cluster;
    if (!held_.empty())
      text += " (of used, " + Join(held_, ",") + " is only held, for writes not yet stored or placed)";
    return text;
  }

 private:
  std::vector<std::string> requested_;
  std::vector<std::string> used_;
  std::vector<std::string> limited_;
  std::vector<std::string> held_;
};

Explanation Compare(const Account& account, const Outcomes& exposure, const Demand& demand,
                    const ClaimForecast& claims) {
  const Amounts wanted = account.Peak(demand.wanted);
  const Amounts granted = account.Peak(demand.granted);
  const Amounts own = account.Peak(exposure);
  const bool counts_claims = account.cluster.empty() && account.selector.empty();
  Explanation explanation;
  for (const Limit& limit : account.limits) {
    const std::string& resource = limit.resource;
    const Quantity others = (account.confirmed[resource] + account.held[resource]).Beyond(own[resource]);
    Quantity used = others + granted[resource];
    Quantity requested = wanted[resource].Beyond(granted[resource]);
    if (counts_claims && !claims.growth[resource].IsZero()) {
      requested = std::max(claims.growth[resource], claims.total[resource].Beyond(used));
    }
    if (!requested.IsZero() && used + requested > limit.amount) {
      explanation.Add(limit, requested, used, std::min(account.held[resource], used));
    }
  }
  return explanation;
}

}  // namespace

Amounts Account::Share(const Charge& charge) const {
  Amounts share;
  for (const auto& item : charge) {
    const Line& line = item.first;
    const auto limited = [&](const Limit& limit) { return limit.resource == line.resource; };
    if ((cluster.empty() || cluster == line.cluster) && std::any_of(limits.begin(), limits.end(), limited) &&
        Selects(selector, line.scope)) {
      share.Add(line.resource, item.second);
    }
  }
  return share;
}

Amounts Account::Peak(const Outcomes& outcomes) const {
  Amounts peak;
  for (const Charge& charge : outcomes) peak.Raise(Share(charge));
  return peak;
}

void Book::Post(const Charge& before, const Charge& after) {
  totals_ = totals_.Beyond(before);
  totals_.Add(after);
  for (auto& [name, quota] : quotas_) {
    for (Account& account : quota.accounts) {
      account.confirmed = account.confirmed.Beyond(account.Share(before));
      account.confirmed.Add(account.Share(after));
    }
  }
}

void Book::Expose(const EntryKey& key, Outcomes exposure) {
  Outcomes& current = exposures_[key];
  for (auto& [name, quota] : quotas_) {
    for (Account& account : quota.accounts) {
      account.held = account.held.Beyond(HeldBy(account, current));
      account.held.Add(HeldBy(account, exposure));
    }
  }
  current = std::move(exposure);
  if (current.empty()) exposures_.erase(key);
}

void Book::SetInheritance(const Amounts& amounts) {
  for (auto& [name, quota] : quotas_) {
    for (Account& account : quota.accounts) {
      account.held = account.held.Beyond(inheritance_);
      account.held.Add(amounts);
    }
  }
  inheritance_ = amounts;
}

Amounts Book::Limited(const Charge& charge) const {
  Amounts limited;
  for (const auto& [name, quota] : quotas_) {
    for (const Account& account : quota.accounts) limited.Raise(account.Share(charge));
  }
  return limited;
}

Quantity Book::Free(const std::string& resource) const {
  Quantity free = Quantity::MaxLimit();
  for (const auto& [name, quota] : quotas_) {
    for (const Account& account : quota.accounts) {
      for (const Limit& limit : account.limits) {
        if (limit.resource != resource || account.enforcement != Enforcement::kDeny) continue;
        free = std::min(free, limit.amount.Beyond(account.confirmed[resource] + account.held[resource]));
      }
    }
  }
  return free;
}

std::vector<Account> Book::Open(const std::string& name, const QuotaSpec& spec) const {
  const Enforcement overall = spec.audit ? Enforcement::kAudit : Enforcement::kDeny;
  std::vector<Account> accounts = {{name, "", spec.selector, spec.overall, overall, true, {}, {}}};
  for (const auto& [cluster, limits] : spec.assignments) {
    accounts.push_back(
        {name, cluster, spec.selector, limits, spec.enforce_assignments ? overall : Enforcement::kWarn, true, {}, {}});
  }
  for (Account& account : accounts) {
    account.confirmed = account.Share(totals_);
    account.held = inheritance_;
    for (const auto& [key, exposure] : exposures_) account.held.Add(HeldBy(account, exposure));
  }
  return accounts;
}

void Book::SetQuota(const std::string& name, const Entry& entry) {
  Quota quota;
  if (!entry.stored.empty()) quota.stored = entry.stored.front();
  const auto known = quotas_.find(name);
  if (known != quotas_.end() && entry.holds.empty() && quota.stored.content && known->second.stored.content &&
      known->second.accounts.back().stored) {
    // Most changes are our own status writes, which leave the accounts as they are.
    QuotaSpec before = *known->second.stored.As<QuotaSpec>();
    before.status = quota.stored.As<QuotaSpec>()->status;
    if (before == *quota.stored.As<QuotaSpec>()) {
      known->second.stored = quota.stored;
      return;
    }
  }
  for (const Object* version : entry.Candidates()) {
    for (Account& account : Open(name, *version->As<QuotaSpec>())) {
      account.stored = version->content == quota.stored.content;
      quota.accounts.push_back(std::move(account));
    }
  }
  quotas_.erase(name);
  if (!quota.accounts.empty()) quotas_.emplace(name, std::move(quota));
}

std::vector<Excess> Book::Check(const EntryKey& key, const Charge& confirmed, const Demand& demand,
                                const ClaimForecast& claims) const {
  const auto open = exposures_.find(key);
  const Outcomes exposure = open != exposures_.end() ? open->second : Outcomes{confirmed};
  std::vector<Excess> excesses;
  for (const auto& [name, quota] : quotas_) {
    for (const Account& account : quota.accounts) {
      const Explanation explanation = Compare(account, exposure, demand, claims);
      if (explanation.empty()) continue;
      Excess excess{name, account.enforcement, explanation.For(account)};
      const auto same = [&](const Excess& other) {
        return other.message == excess.message && other.enforcement == excess.enforcement;
      };
      if (std::none_of(excesses.begin(), excesses.end(), same)) excesses.push_back(std::move(excess));
    }
  }
  return excesses;
}

}  // namespace fedquota::quota

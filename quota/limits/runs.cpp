#include "quota/limits/runs.h"

namespace fedquota::quota {

Charge ActiveRun::Left(std::optional<int64_t> cap, int64_t now) const {
  const int64_t seconds = End(cap, now).value_or(now) - now;
  Charge left;
  if (seconds <= 0) return left;
  for (const auto& [bucket, amount] : charge) left.Add(bucket, amount.Times(seconds));
  return left;
}

void Runs::Set(const std::string& name, std::optional<ActiveRun> run) {
  if (sum_ && all_.contains(name)) sum_->left = sum_->left.Beyond(all_.at(name).Left(sum_->cap, sum_->at));
  if (!run) return void(all_.erase(name));
  if (sum_) sum_->left.Add(run->Left(sum_->cap, sum_->at));
  all_.insert_or_assign(name, std::move(*run));
}

const ActiveRun* Runs::Find(const std::string& name) const {
  const auto found = all_.find(name);
  return found == all_.end() ? nullptr : &found->second;
}

const Charge& Runs::Left(std::optional<int64_t> cap, int64_t now) const {
  if (sum_ && sum_->cap == cap && sum_->at == now) return sum_->left;
  sum_ = {cap, now};
  for (const auto& [name, run] : all_) sum_->left.Add(run.Left(cap, now));
  return sum_->left;
}

}  // namespace fedquota::quota

#include "cli/simulate/rehearsal.h"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "base/text.h"
#include "quota/cost/workload.h"
#include "quota/hours/timekeeper.h"
#include "quota/model/nodes.h"
#include "quota/queue/queue.h"
#include "quota/storage/memory_storage.h"

namespace fedquota::cli {

namespace {

using quota::Object;
using quota::Role;

constexpr Duration kNever = std::chrono::years(50);
constexpr const char* kCluster = "cluster";
constexpr const char* kNameLabel = "kubernetes.io/metadata.name";
// Jobs that wait for hours or for a Grant are given up after this long in which nothing has run.
constexpr int64_t kLongestIdleness = 367 * kSecondsInDay;

template <typename Content>
Object WithContent(Object object, Content content) {
  object.content = std::make_shared<const quota::Content>(std::move(content));
  return object;
}

// A file of jobs has neither namespaces nor nodes. So a Budget selects the namespace of its name, and a Flavor the
// nodes that have its name under a label for its resource.
Object ForRehearsal(const Object& object, const std::set<std::string>& with_jobs) {
  if (const auto* flavor = object.As<quota::Flavor>())
    return WithContent(object,
                       quota::Flavor{flavor->resource, {{"flavor-" + Digest(flavor->resource), object.name}}, {}});
  if (object.As<quota::Budget>() == nullptr) return object;
  quota::Budget budget{object.As<quota::Budget>()->spec, 0, {}};
  budget.spec.namespace_limit.clear();
  budget.spec.created.clear();
  if (budget.spec.selector || with_jobs.contains(object.name))
    budget.spec.selector = {{kNameLabel, quota::Requirement::Operator::kIn, {object.name}}};
  return WithContent(object, std::move(budget));
}

class Rehearsal {
 public:
  Rehearsal(std::vector<Object> limits, const std::vector<PastJob>& jobs, Duration patience)
      : jobs_(jobs), queue_(ledger_, {patience, SIZE_MAX, false, true, kNever}), outcomes_(jobs.front().submitted) {
    std::set<std::string> with_jobs;
    for (const PastJob& job : jobs) with_jobs.insert(job.budget);
    for (const std::string& name : with_jobs)
      limits.push_back(WithContent({SourceOf(Role::kNamespace), "", name, name, {}, nullptr},
                                   quota::Namespace{{{kNameLabel, name}}}));
    for (const Object& given : limits) {
      Object object = ForRehearsal(given, with_jobs);
      Store(object);
      const auto* budget = object.As<quota::Budget>();
      keeps_time_ |= budget != nullptr && (budget->spec.hours || budget->spec.half_life);
      spares_victims_ |= budget != nullptr && budget->spec.timing.min_run_time > 0;
    }
    timekeeper_.Open({}, now());
  }

  Outcomes Run() && {
    for (std::optional<int64_t> next = seconds_; next; next = NextEvent()) {
      outcomes_.Pass(*next, ledger_.limits(), waiting_);
      seconds_ = *next;
      ledger_.SetTime(seconds_);
      KeepTime();
      while (!ends_.empty() && ends_.begin()->first <= seconds_) Finish(ends_.begin()->second);
      Dispatch();
      for (; submitted_ < jobs_.size() && jobs_[submitted_].submitted <= seconds_; Dispatch()) Submit(submitted_++);
      KeepTime();
      rows_.Flush();
    }
    return std::move(outcomes_);
  }

 private:
  // A job that waits or runs.
  struct Live {
    Object workload;
    Object binding;
    quota::Amounts measure;
    int64_t started = 0;
    int64_t end = 0;
  };

  Instant now() const { return Instant(std::chrono::seconds(seconds_)); }

  void Store(Object& object) {
    object.revision = {std::to_string(++revision_)};
    ledger_.Observe(object, false, now());
  }

  std::optional<int64_t> NextEvent() const {
    int64_t next = ends_.empty() ? INT64_MAX : ends_.begin()->first;
    if (submitted_ < jobs_.size()) next = std::min(next, jobs_[submitted_].submitted);
    const bool idle = next == INT64_MAX;
    if (idle && live_.empty()) return std::nullopt;
    const quota::Limits& limits = ledger_.limits();
    next = std::min(next, limits.stored_budgets().valid().to);
    for (const auto& [name, versions] : limits.budgets()) {
      if (const std::optional<quota::HoursStatus>& hours = limits.PastOf(name).hours)
        next = std::min(next, hours->runs_out_at > seconds_ ? hours->runs_out_at : hours->period.to);
    }
    if (spares_victims_ && !idle)
      next = std::min(next, std::max(queue_.next_look().time_since_epoch() / std::chrono::seconds(1), seconds_ + 1));
    return idle && next > last_end_ + kLongestIdleness ? std::nullopt : std::optional(next);
  }

  void KeepTime() {
    if (!keeps_time_) return;
    while (timekeeper_.Measure()) continue;
    timekeeper_.Note(now(), true);
    timekeeper_.Book({});
    for (const auto& [name, node] : ledger_.limits().stored_budgets().nodes()) timekeeper_.Show(node, now(), {});
  }

  quota::PodSet PodOf(const PastJob& job) const {
    quota::PodSet pod{"pod", 1, {{quota::kPods, quota::Quantity::Of(1)}}, {.pod = true}, {}};
    quota::NodeChoice nodes;
    for (const auto& [key, amount] : job.request) {
      const quota::Flavor* flavor = ledger_.limits().flavors()->Find(key);
      pod.cost.Raise(flavor != nullptr ? flavor->resource : key, amount);
      if (flavor != nullptr) nodes.Select(flavor->node_labels.begin()->first, flavor->node_labels.begin()->second);
    }
    pod.scope.nodes = nodes.Text();
    return pod;
  }

  void Submit(size_t number) {
    const PastJob& job = jobs_[number];
    const std::string name = std::to_string(number);
    BudgetOutcome& outcome = outcomes_.budgets[job.budget];
    ++outcome.jobs;
    last_end_ = seconds_;
    quota::Workload workload;
    workload.self = {"batch", "Job", name};
    workload.sets = {PodOf(job)};
    workload.divisible = true;
    workload.created = seconds_;
    workload.preemptible = job.preemptible;
    workload.run_time = {true, std::nullopt, job.limit};
    quota::Binding binding;
    binding.bound = workload.self;
    binding.bound_uid = name;
    binding.divided = true;
    binding.replicas = 1;
    binding.priority = job.priority;
    Live live{WithContent({{"", "batch", "v1", "jobs", "Job"}, job.budget, name, name, {}, nullptr}, workload),
              WithContent({SourceOf(Role::kBinding), job.budget, BindingName(workload.self), name + "b", {}, nullptr},
                          std::move(binding)),
              ledger_.limits().flavors()->Measure(CostOf(workload.sets), quota::Unplaced::kCounted)};
    if (!Admits(queue_.Review({live.workload, std::nullopt}, judge_, now()).outcome)) return void(++outcome.refused);
    Store(live.workload);
    const bool parks = queue_.Mutate({live.binding, std::nullopt}, true, now()).parks.has_value();
    live_.emplace(number, std::move(live));
    CountWaiting(number, 1);
    parks ? Park(number, 0) : Place(number);
  }

  void CountWaiting(size_t number, int64_t more) {
    Outcomes::Waiting& line = waiting_[jobs_[number].budget];
    auto alike = std::ranges::find(line, live_.at(number).measure, &Outcomes::Waiting::value_type::first);
    if (alike == line.end()) alike = line.emplace(line.end(), live_.at(number).measure, 0);
    if ((alike->second += more) == 0) line.erase(alike);
  }

  void Park(size_t number, int64_t taken_back) {
    Object& object = live_.at(number).binding;
    quota::Binding binding = *object.As<quota::Binding>();
    binding.placed.clear();
    binding.suspended = true;
    quota::Parking& parking = binding.parking.emplace();
    parking.parked = parking.annotated = true;
    parking.created = jobs_[number].submitted;
    parking.arrived = static_cast<int64_t>(number) + 1;
    parking.priority = std::clamp<int64_t>(jobs_[number].priority, INT32_MIN, INT32_MAX);
    parking.taken_back = taken_back;
    Store(object = WithContent(object, std::move(binding)));
  }

  void Place(size_t number) {
    const PastJob& job = jobs_[number];
    Live& live = live_.at(number);
    quota::Binding binding = *live.binding.As<quota::Binding>();
    binding.placed = {{kCluster, 1}};
    binding.suspended.reset();
    binding.parking.reset();
    Store(live.binding = WithContent(live.binding, std::move(binding)));
    CountWaiting(number, -1);
    live.started = seconds_;
    live.end =
        seconds_ + *quota::Shorter(job.duration, quota::Shorter(job.limit, ledger_.limits().MaxRunTimeOf(job.budget)));
    ends_.emplace(live.end, number);
  }

  // A victim starts again from nothing.
  void TakeBack(size_t number) {
    const Live& live = live_.at(number);
    BudgetOutcome& outcome = outcomes_.budgets[jobs_[number].budget];
    ++outcome.taken_back;
    for (const auto& [key, amount] : live.measure)
      outcome.lost_hours[key] += amount.ToDouble() / ledger_.limits().flavors()->UnitOf(key).size *
                                 static_cast<double>(seconds_ - live.started) / kSecondsInHour;
    ends_.erase({live.end, number});
    CountWaiting(number, 1);
    Park(number, std::max<int64_t>(seconds_, 1));
  }

  void Finish(size_t number) {
    Live live = std::move(live_.extract(number).mapped());
    BudgetOutcome& outcome = outcomes_.budgets[jobs_[number].budget];
    outcome.waits.push_back(live.started - jobs_[number].submitted);
    outcome.cut_short += live.end - live.started < jobs_[number].duration ? 1 : 0;
    ends_.erase({live.end, number});
    last_end_ = seconds_;
    for (Object* object : {&live.binding, &live.workload}) ledger_.Observe(std::move(*object), true, now());
  }

  void Dispatch() {
    for (bool more = true; more;) {
      more = queue_.Advance(judge_, now(), {});
      for (const quota::Order& order : queue_.TakeOrders()) {
        if (order.kind == quota::Order::Kind::kTell) continue;
        const size_t number = IntegerIn(order.binding.name);
        if (order.kind == quota::Order::Kind::kTakeBack) {
          TakeBack(number);
        } else if (order.kind == quota::Order::Kind::kRelease || order.kind == quota::Order::Kind::kUnpark) {
          Place(number);
        } else {
          throw std::logic_error("the queue has given an order that the simulator cannot carry out: " + order.patch);
        }
        queue_.Done(order, true, now());
        more = true;
      }
    }
  }

  const std::vector<PastJob>& jobs_;
  int64_t seconds_ = jobs_.front().submitted;
  quota::MemoryStorage storage_;
  quota::Rows rows_{storage_};
  quota::Ledger ledger_{rows_, quota::AllConsumers, now()};
  const quota::AdmissionOptions policy_{.max_holds_per_namespace = SIZE_MAX, .has_members = false};
  const quota::Judge judge_ = [this](quota::Write write) {
    return Evaluate(ledger_, std::move(write), policy_, "", now());
  };
  quota::Queue queue_;
  quota::Timekeeper timekeeper_{ledger_, Duration::max()};
  bool keeps_time_ = false;
  bool spares_victims_ = false;  // so the queue has things to do between events
  int64_t revision_ = 0;
  size_t submitted_ = 0;
  int64_t last_end_ = 0;         // or submission
  std::map<size_t, Live> live_;  // by the job's number
  std::set<std::pair<int64_t, size_t>> ends_;
  std::map<std::string, Outcomes::Waiting> waiting_;
  Outcomes outcomes_;
};

}  // namespace

Outcomes Rehearse(std::vector<Object> limits, const std::vector<PastJob>& jobs, Duration patience) {
  return Rehearsal(std::move(limits), jobs, patience).Run();
}

}  // namespace fedquota::cli

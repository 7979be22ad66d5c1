#include "quota/karmada/pods.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "quota/cost/workload.h"
#include "quota/model/nodes.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

using Pods = std::vector<Running>;

// Only one write can follow each version of a pod, so of those that are admitted for it the greatest counts.
Pods WithAdmitted(const Entry& entry, const Object* extra = nullptr) {
  Pods pods = entry.running;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const Charge*> named;
  const auto add = [&](const Object& object) {
    const auto* pod = object.As<MemberPod>();
    if (pod == nullptr || pod->Waits()) return;
    const auto [known, fresh] =
        named.try_emplace({object.source.cluster, object.name, object.revision.text}, &pod->cost);
    Running& sums = SumsOf(pods, object);
    (object.source.IsMemberVolumes() ? sums.volumes : sums.live)
        .Add(fresh ? pod->cost : pod->cost.Beyond(*known->second));
  };
  for (const Hold& hold : entry.holds) add(hold.object);
  if (extra != nullptr) add(*extra);
  return pods;
}

ResourceNames NamesIn(const Amounts& amounts) {
  ResourceNames names;
  for (const auto& [resource, amount] : amounts) names.insert(resource);
  return names;
}

bool IsFor(const Object& object, const ObjectName& root) {
  if (const auto* workload = object.As<Workload>()) return workload->self == root;
  if (const auto* binding = object.As<Binding>()) return binding->bound == root;
  const auto* work = object.As<Work>();
  return work != nullptr && work->Counts() && work->object == root;
}

// The pods' buckets that only say more of paid ones. Pods of an earlier template must not hide what the present one has
// paid for, since its pods are yet to start.
Charge Refining(const Charge& pods, const Charge& paid) {
  Charge refining;
  for (const auto& item : pods) {
    const Bucket& bucket = item.first;
    const auto refines = [&](const auto& other) {
      const Scope& scope = other.first.scope;
      return other.first.resource == bucket.resource && (!scope.terminating || bucket.scope.terminating) &&
             (scope.priority_class.empty() || scope.priority_class == bucket.scope.priority_class) &&
             (scope.nodes.empty() || scope.nodes == ChoiceIn(bucket.scope.nodes));
    };
    if (std::any_of(paid.begin(), paid.end(), refines)) refining.Add(bucket, item.second);
  }
  return refining;
}

// What the versions of one Work show at most.
struct Shown {
  const Work* work = nullptr;
  Charge pods{};
  Charge rescoped{};  // old pods of a priority class or a node selector that the manifest no longer has

  void Raise(const Work& version) {
    work = &version;
    Charge other;
    for (const auto& item : version.OldPods()) {
      const auto alike = [&](const auto& bucket) { return bucket.first.scope == item.first.scope; };
      if (item.first.scope.pod && std::ranges::none_of(version.Pod(), alike)) other.Add(item.first, item.second);
    }
    pods = AtLeast(version.Shown().Beyond(other), pods);
    rescoped.Raise(other);
  }
};

// Rescoped pods count on top of what is paid, as a stranger's do. Otherwise they would free the limit of their scope.
void AddShown(const Shown& shown, Pods& pods) {
  const Work& work = *shown.work;
  Charge& live = SumsOf(pods, Running{work.cluster, work.object}).live;
  // The status of such a Work never says that the last old pod has gone.
  if (work.rollout.update == Update::kLeavesAlone && !live.empty()) return;
  const Amounts rescoped = ByResource(shown.rescoped);
  const Charge counted = AtLeast(AtMost(live.Beyond(Refining(live, work.Runs())), rescoped), AtMost(live, rescoped));
  live = AtLeast(live.Beyond(counted), shown.pods);
  if (!shown.rescoped.empty()) SumsOf(pods, Running{work.cluster, {}}).live.Add(shown.rescoped);
}

bool ShowsMore(const Object& object) { return object.As<Work>() != nullptr && object.As<Work>()->ShowsMore(); }

// The followed pods if they count, and at least those that the stored and the admitted Works show.
Pods CountedPods(const Entry& entry) {
  Pods pods = entry.pod_mode != PodMode::kOff ? WithAdmitted(entry) : Pods();
  std::map<std::pair<std::string_view, std::string_view>, Shown> works;
  const auto add = [&](const Object& object) {
    if (ShowsMore(object)) works[{object.ns, object.name}].Raise(*object.As<Work>());
  };
  std::ranges::for_each(entry.stored, add);
  std::ranges::for_each(entry.holds, add, &Hold::object);
  for (const auto& [name, shown] : works) AddShown(shown, pods);
  return pods;
}

// Lays an entry's pods over what it has paid for, or may come to.
class Overlay {
 public:
  // `write` is a version that the entry does not have yet, or null.
  Overlay(const Entry& entry, Charge paid, const Object* write = nullptr)
      : entry_(entry), paid_(std::move(paid)), write_(write) {}

  // For what is paid now: the pods' own buckets, and the rest of what is paid.
  Charge Confirmed(const Pods& pods) const {
    const Excess excess = Over(paid_, pods);
    Charge total = paid_;
    for (const Running& some : pods) {
      if (!Own(some)) continue;
      const Charge paid = PartOn(paid_, some.cluster);
      total = total.Beyond(paid);
      Amounts most = ByResource(paid);
      most.Add(ByResource(PartOn(excess.own, some.cluster)));
      const Charge all = some.All();
      total.Add(AtLeast(AtLeast(AtMost(Refining(all, paid), most), paid), AtMost(all, most)));
    }
    return Finish(std::move(total), excess);
  }

  // For what may come to be paid, whose pods may be of another scope than those that run: its own buckets come first.
  Charge Foreseen(Charge outcome, const Pods& pods) const {
    const Excess excess = Over(outcome, pods);
    outcome.Add(excess.own);
    return Finish(std::move(outcome), excess);
  }

 private:
  struct Excess {
    Charge own;
    Charge others;    // of namesakes that Karmada has not made
    Charge departed;  // the last pods on a cluster that the workload has left
  };

  static Charge Finish(Charge total, const Excess& excess) {
    total = AtLeast(std::move(total), excess.departed);
    total.Add(excess.others);
    total.Cap();
    return total;
  }

  bool Own(const Running& pods) const {
    return PaysFor(entry_, pods.root) || (write_ != nullptr && IsFor(*write_, pods.root));
  }

  // The most that a cluster has been told to run, or is about to be.
  Amounts Told(const Charge& outcome, const std::string& cluster) const {
    Amounts told = ByResource(PartOn(outcome, cluster));
    told.Raise(ByResource(PartOn(paid_, cluster)));
    for (const Object& object : entry_.stored) {
      const auto* work = object.As<Work>();
      if (work != nullptr && work->cluster == cluster) told.Raise(ByResource(work->Runs()));
    }
    return told;
  }

  Excess Over(const Charge& outcome, const Pods& pods) const {
    Excess excess;
    for (const Running& some : pods) {
      const Charge all = some.All();
      if (!Own(some)) {
        excess.others.Add(all);
        continue;
      }
      const Amounts told = Told(outcome, some.cluster);
      const bool left = some.live.empty() && told.empty() && entry_.StoredContent<Binding>() != nullptr;
      if (left) excess.departed.Add(some.terminating);
      excess.own.Add(left ? all.Beyond(some.terminating) : AtMost(all, ByResource(all).Beyond(told)));
    }
    // What is paid for on no cluster in particular may be these very pods.
    if (!excess.own.empty())
      excess.own = AtMost(excess.own, ByResource(excess.own).Beyond(ByResource(PartOn(outcome, ""))));
    return excess;
  }

  const Entry& entry_;
  const Charge paid_;
  const Object* const write_;
};

// A rollout that may make no pod unavailable needs one pod more than it pays for, or it never ends. Each cluster has
// that one while it has old pods left to replace, and no more pods than it is asked for.
bool IsFirstOfSurge(const Entry& entry, const Running& live, const MemberPod& pod) {
  const auto surges = [&](const Charge& foreseen, int64_t wanted) {
    const Amounts running = ByResource(live.live);
    // The member may add to each pod, as it has to those that run.
    const Amounts dearer = ByResource(pod.cost).Beyond(ByResource(foreseen));
    return running[kPods] == Quantity::Of(wanted) &&
           running.Covers(ByResource(OnCluster(Only(pod.cost, NamesIn(dearer)), "", wanted)));
  };
  return !ByResource(pod.cost)[kPods].IsZero() && std::ranges::any_of(entry.stored, [&](const Object& object) {
    if (const Direct* direct = object.direct()) {
      const Workload& workload = *object.As<Workload>();
      return direct->rolling && !direct->binding.suspended && workload.sets.size() == 1 &&
             workload.sets.front().replicas > 0 && surges(CostOfPod(workload), workload.sets.front().replicas);
    }
    const auto* work = object.As<Work>();
    return work != nullptr && !work->leaving && work->cluster == live.cluster && work->object == live.root &&
           work->rollout.update == Update::kScalesOld && !work->OldPods().empty() &&
           surges(work->Pod(), work->WantedPods());
  });
}

// Keeps the resources that the outcome has.
Charge Within(const Charge& charge, const Charge& outcome) {
  ResourceNames resources;
  AddGrowing({}, outcome, resources);
  return Only(charge, resources);
}

template <typename Change>
Charge WithNodes(const Charge& charge, Change change) {
  Charge changed;
  for (const auto& [bucket, amount] : charge) {
    Bucket other = bucket;
    other.scope.nodes = change(bucket.scope.nodes);
    changed.Add(other, amount);
  }
  return changed;
}

}  // namespace

bool HasPodsToCount(const Entry& entry) {
  return !entry.running.empty() || std::ranges::any_of(entry.stored, ShowsMore);
}

bool CountsPods(const Entry& entry) {
  return (entry.pod_mode != PodMode::kOff && (!entry.running.empty() || !entry.holds.empty())) ||
         std::ranges::any_of(entry.stored, ShowsMore) || std::ranges::any_of(entry.holds, ShowsMore, &Hold::object);
}

bool PaysFor(const Entry& entry, const ObjectName& root) {
  return std::ranges::any_of(entry.stored, [&](const Object& object) { return IsFor(object, root); }) ||
         std::ranges::any_of(entry.holds, [&](const Hold& hold) { return IsFor(hold.object, root); });
}

Quantity LivePodsOf(const Entry& entry) {
  Quantity count;
  for (const Running& pods : WithAdmitted(entry)) count = count + ByResource(pods.live)[kPods];
  return count;
}

Charge WithPods(const Entry& entry, const Charge& paid) {
  // Holds have no bearing on what is confirmed.
  if (!entry.holds.empty())
    return WithPods(
        {.stored = entry.stored, .charge = {}, .holds = {}, .running = entry.running, .pod_mode = entry.pod_mode},
        paid);
  return Overlay(entry, paid).Confirmed(CountedPods(entry));
}

Charge UnpaidOf(const Entry& entry) {
  if (entry.pod_mode == PodMode::kOff || entry.running.empty()) return {};
  const Charge paid = PaidCharge(entry);
  Charge unpaid;
  for (auto pods = entry.running.begin(); pods != entry.running.end(); ++pods) {
    if (pods != entry.running.begin() && std::prev(pods)->cluster == pods->cluster) continue;
    const Charge counted = PartOn(entry.charge, pods->cluster);
    unpaid.Add(AtMost(counted, ByResource(counted).Beyond(ByResource(PartOn(paid, pods->cluster)))));
  }
  return WithNodes(unpaid, [](const std::string& /*nodes*/) { return ""; });
}

Charge Unbound(const Charge& charge) { return WithNodes(charge, ChoiceIn); }

void AddPods(const Entry& entry, Outcomes& outcomes) {
  const Pods pods = CountedPods(entry);
  if (pods.empty()) return;
  const Overlay overlay(entry, outcomes.front());
  for (Charge& outcome : outcomes)
    outcome = &outcome == outcomes.data() ? overlay.Confirmed(pods) : overlay.Foreseen(std::move(outcome), pods);
}

void AddPods(const Entry& entry, const Object& write, Demand& demand) {
  const Pods pods = CountedPods(entry);
  if (pods.empty()) return;
  const Overlay overlay(entry, PaidCharge(entry), &write);
  // A Work that overlaps another, and starts more than its member has, has no claim on the room of the other's last
  // pods.
  const auto* work = write.As<Work>();
  const auto runs_it = [&](const Running& some) {
    return some.cluster == work->cluster && some.root == work->object &&
           ByResource(some.live).Covers(ByResource(work->Runs()));
  };
  const bool beside = work != nullptr && demand.overlaps && std::ranges::none_of(pods, runs_it);
  // Unpaid pods may go at any moment, so they grant nothing. Those that stay unpaid count on both sides.
  std::optional<Charge> staying;
  const Amounts counted = ByResource(entry.charge);
  for (Charge& wanted : demand.wanted) {
    if (wanted.empty()) continue;
    const Charge all = Within(overlay.Foreseen(wanted, pods), wanted);
    // A write that only pays for pods which count already, as a rollback does, is not refused for the surge beside
    // them. Claims that are there may not be the ones that it will make, so they do stand in its way.
    ResourceNames rising;
    for (const auto& [resource, amount] : ByResource(all)) {
      if (beside || amount > counted[resource] || IsStorage(resource)) rising.insert(resource);
    }
    const Charge unpaid = Only(all.Beyond(wanted), rising);
    if (staying) staying->Lower(unpaid);
    if (!staying) staying = unpaid;
    wanted.Add(unpaid);
  }
  if (beside) return;
  demand.granted.emplace_back();
  if (!staying || staying->empty()) return;
  // A promise may have paid for some of them, and is held without those.
  for (Charge& granted : demand.granted)
    granted.Add(AtMost(*staying, ByResource(overlay.Foreseen(granted, pods)).Beyond(ByResource(granted))));
}

Demand PodDemand(const Entry& entry, const Object& pod) {
  Pods before = WithAdmitted(entry);
  Pods after = WithAdmitted(entry, &pod);
  SumsOf(before, pod).terminating = SumsOf(after, pod).terminating = {};
  const Outcomes paid = PaidOutcomes(entry);
  const Overlay overlay(entry, paid.front());
  Demand demand;
  demand.granted = {overlay.Confirmed(before)};
  const Charge wanted = overlay.Confirmed(after);
  const Charge growth = AtMost(wanted, ByResource(wanted).Beyond(ByResource(demand.granted.front())));
  if (growth.empty() || IsFirstOfSurge(entry, SumsOf(before, pod), *pod.As<MemberPod>())) return demand;
  demand.wanted = {Within(wanted, growth)};
  for (auto outcome = std::next(paid.begin()); outcome != paid.end(); ++outcome) {
    demand.granted.push_back(overlay.Foreseen(*outcome, before));
    demand.wanted.push_back(Within(overlay.Foreseen(*outcome, after), growth));
  }
  return demand;
}

}  // namespace fedquota::quota

#include "tests/simulation/batch.h"

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/pods.h"
#include "tests/support/scheduler.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

constexpr int kNominal = 4;

}  // namespace

Batch::Batch(Network& network, std::function<void(const Flight&)> send, std::map<std::string, int>& counts)
    : network_(network), send_(std::move(send)), counts_(counts) {
  api_.Put(Budget("pool", "{}"));
  for (const char* team : kTeams) {
    api_.Put(Budget(team, "{parent: pool, nominal: {cpu: 4}, whenFull: Queue, reclaim: true}", team));
    api_.Put(TeamNamespace(team, team));
    const Json dear = With(
        OverrideFor(Job("dear", 1), "", kCpuPath, "2"),
        "spec: {resourceSelectors: [{apiVersion: batch/v1, kind: Job, labelSelector: {matchLabels: {dear: 'true'}}}]}");
    api_.Put(InNamespace(dear, team));
  }
  for (const char* cluster : {"m1", "m2"}) api_.Put(ReadyCluster(cluster));
  api_.Put(ReadyCluster(
      "lost", "status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: '1970-01-01T00:01:00Z'}]}"));
  api_.Put(PriorityClass("high", 1));
  api_.TableOf(Job("j", 1));
}

void Batch::Submit() {
  const std::string name = "j" + std::to_string(lives_.size() + 1);
  Life& life = lives_[name] = {static_cast<Sort>(chance_.Below(7)), kTeams.at(chance_.OneIn(3) ? 1 : 0)};
  const int pods = 1 + chance_.Below(life.sort == Sort::kGrowing ? 3 : kNominal);
  life.cpu = pods * (life.sort == Sort::kDuplicated || life.sort == Sort::kOverridden ? 2 : 1) +
             (life.sort == Sort::kGrowing ? 1 : 0);
  Json job = Job(name, pods);
  if (life.cpu > kNominal || !chance_.OneIn(4)) job = Preemptible(job);
  if (chance_.OneIn(5)) job = WithPriority(job, "high");
  if (life.sort == Sort::kWithClaim) job = Mounting(job, name);
  if (life.sort == Sort::kOverridden) job = With(job, "metadata: {labels: {dear: 'true'}}");
  send_(api_.Prepare(api_.Dated(InNamespace(job, life.team))));
}

void Batch::SubmitWhole(Sort sort, const char* team) {
  const std::string name = "j" + std::to_string(lives_.size() + 1);
  Life& life = lives_[name] = {sort, team};
  life.cpu = kNominal;
  life.lasts = 12s;
  const Json job = Preemptible(Job(name, kNominal));
  send_(api_.Prepare(api_.Dated(InNamespace(sort == Sort::kWithClaim ? Mounting(job, name) : job, team))));
}

void Batch::Borrow() {
  const Sort sort = chance_.OneIn(2) ? Sort::kWithClaim : Sort::kPlain;
  for (int i = 0; i < 2; ++i) SubmitWhole(sort, kTeams[0]);
}

void Batch::WantBack() { SubmitWhole(Sort::kPlain, kTeams[1]); }

Json Batch::BindingFor(const Json& job) const {
  const Sort sort = lives_.at(job["metadata"]["name"]).sort;
  Json binding = Unplaced(job, sort == Sort::kDuplicated ? "Duplicated" : "Divided");
  Json& clusters = binding["spec"]["placement"]["clusterAffinity"]["clusterNames"];
  clusters = sort == Sort::kDuplicated ? Json{"m1", "m2"} : Json::array({sort == Sort::kUnplaceable ? "none" : "m1"});
  binding["spec"]["propagateDeps"] = sort == Sort::kWithClaim;
  return binding;
}

// The other team must have had work waiting that can start, and that is owed its room. All such work runs in the end.
void Batch::NoteVictim(const std::string& name, const Json& binding) {
  if (TextAt(binding, {"metadata", "annotations", "fedquota.io/taken-back"}).empty()) return;
  ++counts_[lives_.at(name).has_claim ? "Jobs taken back with a claim" : "Jobs taken back"];
  const bool owed = std::ranges::any_of(lives_, [&](const auto& item) {
    const Life& other = item.second;
    return other.team != lives_.at(name).team && other.sort != Sort::kUnplaceable && other.cpu <= kNominal &&
           api_.now - other.last_waited < 20s;
  });
  if (!owed && broken_.empty()) broken_ = name + " was taken back for no work that could start";
}

void Batch::Run(const Json& job, const Json& binding) {
  const std::string name = job["metadata"]["name"];
  Life& life = lives_.at(name);
  const int pods = job["spec"]["parallelism"];
  life.has_claim = life.sort == Sort::kWithClaim;
  const Json work = WorkOf(Job(name, pods, life.sort == Sort::kOverridden ? "2" : "1"),
                           life.sort == Sort::kStranded ? "lost" : "m1", life.team);
  if (life.sort == Sort::kOverridden && api_.Stored(work).is_null()) {
    if (api_.now < life.next_try) return;
    life.next_try = api_.now + 1s;
    return send_(api_.Prepare(api_.Dated(work)));
  }
  if (!life.ends) life.ends = api_.now + life.lasts + chance_.UpTo(3s);
  if (life.sort == Sort::kGrowing && pods < life.cpu && chance_.OneIn(3)) {
    ++counts_["Jobs scaled up"];
    *life.ends += 2s;
    send_(api_.Prepare(With(job, "spec: {parallelism: " + std::to_string(life.cpu) + '}')));
  }
  if (api_.now < *life.ends) return;
  ++counts_["Jobs that ran"];
  for (const Json& object : {binding, job, work}) api_.Erase(object);
  if (life.sort != Sort::kStranded) return;
  ++counts_["copies left on a lost cluster"];
  api_.Put(With(work, "metadata: {deletionTimestamp: '1970-01-01T00:02:00Z'}"));
}

void Batch::Advance(const Json& job, Node* mutator) {
  const std::string name = job["metadata"]["name"];
  Life& life = lives_.at(name);
  const Json fresh = BindingFor(job);
  const Json binding = api_.Stored(fresh);
  const bool placed = PlacedReplicas(binding) > 0;
  if (std::exchange(life.placed, placed) && !placed) NoteVictim(name, binding);
  if (life.has_claim && PlacementOf(binding).empty() && broken_.empty())
    broken_ = "the claim of " + name + " was deleted";
  if (!placed || IsParked(binding)) life.last_waited = api_.now;
  if (!placed) {
    life.ends.reset();
    api_.Erase(WorkOf(job, "m1", life.team));
  }
  // Its owner gives up on it.
  if (life.sort == Sort::kUnplaceable && chance_.OneIn(60)) {
    ++counts_["Jobs that fitted no cluster"];
    for (const Json& object : {fresh, job}) api_.Erase(object);
    return;
  }
  if (placed) Run(job, binding);
  if (api_.now < life.next_try || api_.Stored(job).is_null()) return;

  Flight write;
  if (binding.is_null()) {
    write = api_.Prepare(api_.Dated(fresh));
    if (mutator != nullptr && !chance_.OneIn(5)) write.object = mutator->replica().Mutate(write);
    counts_["Jobs parked"] += IsParked(write.object) ? 1 : 0;
  } else if (binding["spec"]["replicas"] != fresh["spec"]["replicas"]) {
    write = api_.Prepare(With(binding, "spec: {replicas: " + fresh["spec"]["replicas"].dump() + '}'));
  } else if (IsParked(binding) && network_.faulty && chance_.OneIn(40)) {
    write = api_.Prepare(With(binding, "spec: {suspension: null}"));
  } else if (NeedsScheduling(binding) && Scheduled(binding, {}) != binding) {
    write = api_.Prepare(Scheduled(binding, {}));
  } else {
    return;
  }
  life.next_try = api_.now + 1s;
  send_(write);
}

std::vector<Json> Batch::Jobs() const {
  std::vector<Json> jobs = api_.All("Job");
  std::erase_if(jobs, [&](const Json& job) { return !lives_.contains(job["metadata"]["name"]); });
  return jobs;
}

void Batch::Step(Node* mutator) {
  for (const Json& job : Jobs()) Advance(job, mutator);
  // A create that was sent twice can land after its Job has gone. The garbage collector is slow to see that.
  if (!chance_.OneIn(40)) return;
  const auto is_gone = [&](const Json& name, const std::string& ns) {
    return api_.Stored(InNamespace(Job(name, 1), ns)).is_null();
  };
  for (const Json& binding : api_.All("ResourceBinding")) {
    const Json& bound = binding["spec"]["resource"];
    if (bound["kind"] == "Job" && is_gone(bound["name"], binding["metadata"]["namespace"])) api_.Erase(binding);
  }
  for (const auto& [name, life] : lives_) {
    if (life.sort == Sort::kOverridden && is_gone(name, life.team)) api_.Erase(WorkOf(Job(name, 1), "m1", life.team));
  }
}

std::vector<std::string> Batch::Unfinished() const {
  std::vector<std::string> names;
  for (const Json& job : Jobs()) {
    if (lives_.at(job["metadata"]["name"]).sort != Sort::kUnplaceable) names.push_back(job["metadata"]["name"]);
  }
  return names;
}

}  // namespace fedquota::test

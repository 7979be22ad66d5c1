#include "tests/simulation/batch.h"

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/waiting.h"

namespace fedquota::test {

Batch::Batch(Network& network, std::function<void(const Flight&)> send, std::map<std::string, int>& counts)
    : network_(network), send_(std::move(send)), counts_(counts) {
  api_.Put(Budget("pool", "{}"));
  for (const char* team : kTeams) {
    api_.Put(Budget(team, "{parent: pool, nominal: {cpu: 4}, whenFull: Queue, reclaim: true}", team));
    api_.Put(TeamNamespace(team, team));
  }
  api_.Put(PriorityClass("high", 1));
  api_.TableOf(Job("j", 1));
}

void Batch::Submit() {
  Json job = Job("j" + std::to_string(++submitted_), 1 + chance_.Below(4));
  if (!chance_.OneIn(4)) job = Preemptible(job);
  if (chance_.OneIn(5)) job = WithPriority(job, "high");
  send_(api_.Prepare(api_.Dated(InNamespace(job, kTeams.at(chance_.OneIn(4) ? 1 : 0)))));
}

void Batch::Advance(const Json& job, Node* mutator) {
  const std::string name = job["metadata"]["name"];
  // A third go to two clusters, which the queue learns only from a refusal.
  const bool twice = std::stoi(name.substr(1)) % 3 == 0;
  const Json fresh = Unplaced(job, twice ? "Duplicated" : "Divided");
  const Json binding = api_.Stored(fresh);
  if (!At(binding, {"spec", "clusters"}).is_null()) {
    if (api_.now < ends_.try_emplace(name, api_.now + 1s + chance_.UpTo(3s)).first->second) return;
    ++counts_["Jobs that ran"];
    for (const Json& object : {binding, job}) api_.Erase(object);
    return;
  }
  counts_["Jobs taken back"] += static_cast<int>(ends_.erase(name));
  if (api_.now < next_try_[name]) return;
  if (At(binding, {"spec", "suspension", "scheduling"}) == true) {
    if (network_.faulty && chance_.OneIn(40)) send_(api_.Prepare(With(binding, "spec: {suspension: null}")));
    return;
  }
  next_try_[name] = api_.now + 1s;
  if (!binding.is_null())
    return send_(
        api_.Prepare(Placed(binding, twice ? std::vector<std::string>{"m1", "m2"} : std::vector<std::string>{"m1"})));
  Flight created = api_.Prepare(api_.Dated(fresh));
  if (mutator != nullptr && !chance_.OneIn(5)) created.object = mutator->replica().Mutate(created);
  counts_["Jobs parked"] += created.object["spec"].contains("suspension") ? 1 : 0;
  send_(created);
}

void Batch::Step(Node* mutator) {
  for (const Json& job : api_.All("Job")) Advance(job, mutator);
  // A create that was sent twice can land after its Job has gone. The garbage collector is slow to see that.
  if (!chance_.OneIn(40)) return;
  for (const Json& binding : api_.All("ResourceBinding")) {
    const Json& bound = binding["spec"]["resource"];
    if (bound["kind"] == "Job" &&
        api_.Stored(InNamespace(Job(bound["name"], 1), binding["metadata"]["namespace"])).is_null())
      api_.Erase(binding);
  }
}

std::vector<std::string> Batch::Unfinished() const {
  std::vector<std::string> names;
  for (const Json& job : api_.All("Job")) names.push_back(job["metadata"]["name"]);
  return names;
}

}  // namespace fedquota::test

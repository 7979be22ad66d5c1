// Random writes through a real API server at three replicas, which are killed, paused, wiped and cut off meanwhile.
// scripts/soak sets the size and the seed; the defaults are the short run.

#include <future>
#include <random>
#include <shared_mutex>

#include "tests/support/e2e.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/lone_writer.h"
#include "tests/support/overrun_checker.h"
#include "tests/support/placer.h"
#include "tests/support/pod_load.h"
#include "tests/support/replica_set.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

constexpr int kClaimLimit = 8;
constexpr int kSlots = 4;
constexpr int kClients = 16;
constexpr int kQueueLimit = 10;
constexpr unsigned kLabs = 4;
constexpr unsigned kTeams = 2;
constexpr const char* kClaimKey = "count/resourceclaims.resource.k8s.io";
constexpr std::chrono::minutes kLongestRun{30};
// This short window is safe here because no write is kept in flight for longer than the webhook's 10 s.
constexpr std::chrono::seconds kWriteWindow{15};

using Causes = std::map<std::string, int>;

class Soak : public NamespaceTest {
 protected:
  void Prepare(const Arguments& flags, const std::string& program = BuildPath("fedquota")) {
    api_.InstallBudgetCrds();
    const auto prepare = [&](Replica& replica) {
      replica.program = program;
      replica.flags =
          replica.flags + flags + proxies_.try_emplace(replica.webhook_port(), api_).first->second.Flags() +
          Arguments{"--lease-duration", "2s",  "--write-window",   std::to_string(kWriteWindow.count()) + 's',
                    "--promise-ttl",    "10s", "--shutdown-delay", "200ms"};
    };
    replicas_.emplace(api_, 3, ns_, prepare,
                      Relay::Inspection{api_.certificate(), api_.key(), [](const auto&...) { return true; }, true,
                                        [this](const Relay::Exchanged& exchange) { log_.Note(exchange); }});
    // From always full to roomy enough for an allowance.
    for (const int limit : {20, 60, 100, 400}) {
      const std::string ns = ns_ + '-' + std::to_string(limit);
      Must(api_.Create(Named("v1", "Namespace", ns)));
      Must(api_.Create(
          InNamespace(Quota({{"cpu", std::to_string(limit)}, {kClaimKey, std::to_string(kClaimLimit)}}), ns)));
      limits_[ns] = limit;
    }
    for (int i = 0; i < 2; ++i) Must(api_.Create(Slice(Device(i), {{"slots", "16"}})));
    Must(api_.Create(Named("v1", "Namespace", Batch())));
    Must(api_.Create(InNamespace(QueueingQuota(kQueueLimit), Batch())));
    RegisterMutating(api_, replicas_->port());
    placer_ = StartPlacer(api_, Batch());
    std::map<std::string, int> followed = limits_;
    followed[Batch()] = kQueueLimit;
    for (unsigned i = 0; i < kLabs; ++i) followed[Lab(i)] = BudgetModel::kUnlimited;
    checker_.emplace(api_.client(), OverrunChecker::Limits{followed, kClaimLimit, kSlots});
    Must(api_.Create(Budget(ns_, "{nominal: {cpu: 20}, hours: {limit: {cpu: 1000000}}}")));
    std::mt19937 random(seed_);
    for (unsigned i = 0; i < kTeams; ++i) Must(api_.Create(RandomBudget(i, random)));
    for (unsigned i = 0; i < kLabs; ++i) Must(api_.Create(TeamNamespace(Lab(i), Team(i % kTeams))));
    for (const char* ns : {"karmada-es-m1", "karmada-es-m2"}) api_.Create(Named("v1", "Namespace", ns));
    for (const auto& [ns, limit] : followed) {
      Must(api_.Create(InNamespace(Deployment("shipped", 1), ns)));
      Must(api_.Create(InNamespace(BindingOf(Deployment("shipped", 1), {{"m1", 1}, {"m2", 1}}, "Duplicated"), ns)));
    }
  }

  void TearDown() override { Unregister(api_); }

  std::string Device(unsigned number) const { return ns_ + "-nic-" + std::to_string(number); }

  // Workloads wait in this namespace.
  std::string Batch() const { return ns_ + "-batch"; }
  // These namespaces have no quota, but one tree of Budgets.
  std::string Lab(unsigned number) const { return ns_ + "-lab-" + std::to_string(number); }
  std::string Team(unsigned number) const { return ns_ + "-team-" + std::to_string(number); }

  Json RandomBudget(unsigned number, std::mt19937& random) const {
    Json budget = Budget(Team(number), "{}", Team(number));
    budget["spec"]["parent"] = number > 0 && random() % 3 == 0 ? Team(0) : ns_;
    for (const char* field : {"nominal", "borrowingLimit", "lendingLimit", "namespaceLimit"})
      budget["spec"][field]["cpu"] = 15 + random() % 40;
    return budget;
  }

  // Room that was granted outlasts an edit, so an edit waits for the writes in flight.
  Answer WriteInLab(std::mt19937& random) const {
    const std::string ns = Lab(random() % kLabs);
    if (random() % 30 == 0) {
      const std::unique_lock lock(tree_);
      return random() % 2 == 0 ? Put(RandomBudget(random() % kTeams, random))
                               : api_.Patch(TeamNamespace(ns, ""), TeamNamespace(ns, Team(random() % kTeams)));
    }
    const std::shared_lock lock(tree_);
    if (random() % 8 == 0) return WriteWork(ns, random);
    const Json binding =
        InNamespace(Binding("b" + std::to_string(random() % 16), 1 + static_cast<int>(random() % 5)), ns);
    return random() % 4 == 0 ? api_.Delete(binding) : Put(binding);
  }

  Answer Put(const Json& object) const {
    const Answer edited = api_.Patch(object, {{"spec", object["spec"]}, {"metadata", object["metadata"]}});
    return edited.code == 404 ? api_.Create(object) : edited;
  }

  // Templates keep their count, since a resize may pass over a limit for a moment. A binding's own figure is 0, so that
  // deleting its template is no growth.
  Answer WriteWorkload(const std::string& ns, std::mt19937& random) const {
    const std::string name = "d" + std::to_string(random() % 6);
    Json object = Deployment(name, 2, std::to_string(1 + random() % 3).c_str());
    if (random() % 2 == 0) {
      object = BindingOf(object, random() % 2 == 0 ? Clusters{{"m1", 2}} : Clusters{{"m1", 2}, {"m2", 2}}, "Duplicated",
                         "0");
    }
    return random() % 5 == 0 ? api_.Delete(InNamespace(object, ns)) : Put(InNamespace(object, ns));
  }

  // As overrides would change the copies of a Deployment that stays as it is.
  Answer WriteWork(const std::string& ns, std::mt19937& random) const {
    const Json manifest = Deployment("shipped", 1 + static_cast<int>(random() % 6));
    const Json work = Overridden(WorkOf(manifest, random() % 2 == 0 ? "m1" : "m2", ns),
                                 Json{{"spec", {{"replicas", manifest["spec"]["replicas"]}}}}.dump());
    return random() % 4 == 0 ? api_.Delete(work) : Put(work);
  }

  // Work arrives and ends, and some tenants try to jump the queue.
  Answer WriteInBatch(std::mt19937& random) const {
    const Json binding =
        InNamespace(Unplaced(Job("j" + std::to_string(random() % 16), 1 + static_cast<int>(random() % 3))), Batch());
    if (random() % 8 == 0) return api_.Patch(binding, Yaml("spec: {suspension: null}"));
    return random() % 3 == 0 ? api_.Delete(binding) : api_.Create(binding);
  }

  // How many of its workloads are not placed, though there is room for them.
  int Stranded() const {
    int free = kQueueLimit - 2;  // for the Deployment that each namespace has
    std::vector<int> waiting;
    for (const Json& binding : api_.List(InNamespace(Binding("", 0), Batch()))) {
      if (binding["spec"]["resource"]["kind"] != "Job") continue;
      const int cpu = binding["spec"]["replicas"];
      if (binding["spec"].contains("clusters")) {
        free -= cpu;
      } else {
        waiting.push_back(cpu);
      }
    }
    return static_cast<int>(std::ranges::count_if(waiting, [&](int cpu) { return cpu <= free; }));
  }

  // Writes one object of each kind where no webhook looks, which takes every stream past all earlier changes.
  void AwaitChecker() const {
    const Json last = Must(api_.Create(InNamespace(Named("v1", "ConfigMap", ns_), "kube-system")));
    for (const Json& marker :
         {Deployment(ns_, 0), Binding(ns_, 0), WorkOf(Deployment(ns_, 0), "m1"), Claim(ns_, "none")}) {
      Must(api_.Create(InNamespace(marker, "kube-system")));
    }
    for (const Json& marker : {Budget(ns_ + "-marker", "{}"), TeamNamespace(ns_ + "-marker", "")})
      Must(api_.Create(marker));
    const int64_t revision = std::stoll(TextAt(last, {"metadata", "resourceVersion"}));
    Require("the checker", [&] { return checker_->Horizon() > revision; });
  }

  Answer Write(int index) const {
    std::seed_seq seeds{seed_, index};
    std::mt19937 random(seeds);
    const auto below = [&](size_t bound) { return static_cast<int>(random() % bound); };
    const std::string& ns = std::next(limits_.begin(), below(limits_.size()))->first;
    if (below(8) == 0) return WriteInBatch(random);
    if (below(4) == 0) return WriteInLab(random);
    if (below(4) == 0) return WriteWorkload(ns, random);
    if (below(8) == 0) return WriteWork(ns, random);
    const int choice = below(100);
    if (choice < 70) {
      const Json binding = InNamespace(Binding("b" + std::to_string(below(40)), {{"cpu", std::to_string(1 + below(2))}},
                                               {{"m1", below(4)}, {"m2", below(3)}}),
                                       ns);
      if (choice < 15) return api_.Delete(binding);
      return Put(binding);
    }
    const int number = below(14);
    const Json claim = InNamespace(HintedClaim("c" + std::to_string(number), number % 3 == 0 ? "x" : "z"), ns);
    if (choice < 77) return api_.Delete(claim);
    const Json status =
        choice < 84 ? Yaml("allocation: null") : Allocated(claim, Device(below(2)), {{"slots", "1"}})["status"];
    const Answer allocated = api_.Patch(claim, {{"status", status}}, "status");
    return allocated.code == 404 ? api_.Create(claim) : allocated;
  }

  // Work of 3 CPU, which only a Grant makes room for. It returns that work's binding.
  Json StartMeteredWork() const {
    const std::string ns = ns_ + "-metered";
    Must(api_.Create(Budget(ns, "{nominal: {cpu: 1}, hours: {period: Year, limit: {cpu: 1000}}}", ns)));
    Must(api_.Create(Grant(ns, "{budget: " + ns + ", nominal: {cpu: '2'}, end: '2100-01-01T00:00:00Z'}")));
    Must(api_.Create(TeamNamespace(ns, ns)));
    const Json binding = InNamespace(Binding("work", 3), ns);
    Require("the Grant", [&] { return TextAt(api_.Get(Budget(ns, "{}")).object, {"status", "free", "cpu"}) == "3"; });
    return Must(api_.Create(binding));
  }

  // Work in this namespace may run for an hour, or for as long as it states.
  std::string Timed() const { return ns_ + "-timed"; }

  void StartTimedJob(const Json& job) const {
    for (const Json& object : {job, BindingOf(job, {{"m1", 1}})})
      Require("a timed Job", [&] { return api_.Create(InNamespace(object, Timed())).code == 200; });
  }

  Json DeadlineOf(const std::string& name) const {
    return At(api_.Get(InNamespace(Job(name, 1), Timed())).object, {"spec", "activeDeadlineSeconds"});
  }

  // Half of the faults strike the leader.
  void Strike(std::mt19937& random) {
    Replica& leader = replicas_->Leader();
    Replica& victim = random() % 2 == 0 ? leader : *std::next(replicas_->all().begin(), static_cast<int>(random() % 3));
    FaultProxy& proxy = proxies_.at(victim.webhook_port());
    const unsigned kind = random() % 6;
    const std::chrono::milliseconds time(500 + random() % 3000);
    const size_t fault =
        log_.Begin({victim.webhook_port(), &victim == &leader, kind != 1, std::chrono::steady_clock::now()});
    if (kind == 0) {
      replicas_->Pause(victim);
      std::this_thread::sleep_for(time);
      replicas_->Resume(victim);
    } else if (kind == 4) {
      proxy.Fail("^(PUT|POST|PATCH) ", 500);
      std::this_thread::sleep_for(time + 2s);
      proxy.Heal();
    } else {
      EXPECT_EQ(replicas_->Stop(victim, kind == 1 ? SIGTERM : SIGKILL), kind == 1 ? 0 : 128 + SIGKILL);
      if (kind == 2 || kind == 5) victim.Wipe();
      if (kind == 5) StartWithoutARight(victim, random() % 2 == 0 ? "/budgets\\?" : "/works\\?");
      replicas_->Start(victim);
    }
    replicas_->Leader();
    log_.End(fault);
  }

  void StartWithoutARight(Replica& replica, const std::string& resource) {
    FaultProxy& proxy = proxies_.at(replica.webhook_port());
    proxy.Fail(resource, 403);
    const int before = proxy.struck();
    replica.Launch();
    Require("the 403s", [&] { return proxy.struck() >= before + 5; });
    EXPECT_EQ(replica.Readiness(), 503);
    replica.Stop(SIGKILL);
    proxy.Heal();
  }

  // Every verdict that is no plain yes or no, by its cause.
  Causes TraceReviews() const {
    Causes causes;
    for (const SeenReview& review : log_.reviews()) {
      // The set-up probes until a new registration is in force.
      if ((review.code != 0 && review.code != 429 && review.code < 500) || review.name == "probe") continue;
      const std::string seen = review.kind + ' ' + review.ns + '/' + review.name +
                               (review.withdrawn ? ", withdrawn for " + review.manager : "") + " after " +
                               std::to_string((review.ended - review.began) / 1ms) + " ms: " + review.message;
      ++causes[log_.CauseOf(review).value_or(kUntraced + seen)];
    }
    return causes;
  }

  Causes DenialsThatDoNotAddUp(const PodLoad& pods) const {
    Causes faults;
    for (const SeenReview& review : log_.reviews()) {
      const bool of_device = review.kind == "ResourceClaim" && review.message.starts_with("device ");
      const bool of_turn =
          (review.ns == Batch() || review.ns == pods.direct_ns()) && review.message.ends_with("has to wait its turn");
      if (review.code != 403 || of_device || of_turn) continue;
      std::map<std::string, int> limits = {{kClaimKey, kClaimLimit}};
      if (limits_.contains(review.ns)) limits["cpu"] = limits_.at(review.ns);
      if (review.ns == Batch()) limits["cpu"] = kQueueLimit;
      if (review.ns == pods.ns() || review.ns == pods.direct_ns()) limits["cpu"] = PodLoad::kLimit;
      if (const auto fault = FaultInDenial(review.message, limits)) ++faults[*fault + ": " + review.message];
    }
    return faults;
  }

  static void ExpectTraced(const char* what, const Causes& causes) {
    std::cout << what << " by cause: " << testing::PrintToString(causes) << '\n';
    EXPECT_THAT(causes, testing::Each(testing::Key(Not(testing::StartsWith(kUntraced))))) << what;
  }

  const int seed_ = Setting("FEDQUOTA_SOAK_SEED", 1);
  std::map<std::string, int> limits_;
  mutable std::shared_mutex tree_;
  ReviewLog log_{kWriteWindow};
  std::map<int, FaultProxy> proxies_;  // between each replica and the API server, by the replica's port
  std::optional<ReplicaSet> replicas_;
  std::optional<OverrunChecker> checker_;
  std::jthread placer_;
};

TEST_F(Soak, NoMomentIsOverALimitAndTheEndIsExact) {
  const int writes = Setting("FEDQUOTA_SOAK_WRITES", 2500);
  const int faults = Setting("FEDQUOTA_SOAK_FAULTS", 5);
  PodLoad pods(ns_ + "-pods");
  Prepare(pods.Flags());
  pods.Start(api_, replicas_->port(), seed_);
  Must(api_.Create(Budget(Timed(), "{maxRunTime: 1h}", Timed())));
  Must(api_.Create(TeamNamespace(Timed(), Timed())));
  StartTimedJob(Job("long", 1));
  const Json metered = StartMeteredWork();
  const Instant metered_since = std::chrono::steady_clock::now();
  const auto deadline = std::chrono::steady_clock::now() + kLongestRun;
  std::atomic<int> done = 0;
  LoneWriter lone(api_, ns_ + "-lone", seed_);

  std::mutex mutex;
  std::vector<FailedWrite> failed;
  auto load = std::async([&] {
    return InParallel(writes, kClients, [&](int index) {
      const Instant began = std::chrono::steady_clock::now();
      const Answer answer = began < deadline ? Write(index) : Answer{-1, "", nullptr};
      ++done;
      const std::lock_guard lock(mutex);
      if (answer.code == 0 || answer.code == 429 || answer.code >= 500)
        failed.push_back({answer, began, std::chrono::steady_clock::now()});
      return answer.code;
    });
  });
  std::mt19937 random(seed_);
  std::optional<size_t> cut;
  for (int fault = 1; fault <= faults; ++fault) {
    Require(
        "the load", [&] { return done >= int64_t{writes} * fault / (faults + 2); }, kLongestRun);
    if (cut) log_.End(*std::exchange(cut, std::nullopt));
    if (fault % 4 == 2) cut = log_.Begin({.began = std::chrono::steady_clock::now(), .member = "p2"});
    pods.SetCutOff(cut.has_value());
    StartTimedJob(Lasting(Job("short-" + std::to_string(fault), 1), "2s"));
    Strike(random);
  }
  Codes codes = load.get();
  pods.Stop();
  lone.Stop();
  Must(api_.Delete(metered));
  const double metered_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - metered_since).count();
  std::cout << "seed " << seed_ << ", " << writes << " writes, " << faults
            << " faults; answers by code: " << testing::PrintToString(codes) << '\n';
  EXPECT_FALSE(codes.contains(-1)) << "the run was cut short";
  ExpectTraced("reviews with a 503, a 429 or no verdict", TraceReviews());
  // A refusal of fedquota's is one of those reviews. Anything else must be a call that a fault has cut.
  Causes failed_calls;
  std::vector<FailedWrite> all_failed = pods.failed();
  all_failed.insert(all_failed.end(), failed.begin(), failed.end());
  for (const auto& [answer, began, ended] : all_failed) {
    if (answer.message.find("denied the request") != std::string::npos) continue;
    const bool of_call = answer.message.find("failed calling webhook") != std::string::npos;
    ++failed_calls[(of_call ? log_.CauseOfFailedCall("", began, ended) : std::nullopt)
                       .value_or(kUntraced + answer.message)];
  }
  ExpectTraced("failed writes", failed_calls);
  ExpectTraced("unchecked pods", pods.TraceUnchecked(log_));
  EXPECT_THAT(DenialsThatDoNotAddUp(pods), testing::IsEmpty());
  EXPECT_THAT(lone.DenialsWithoutCause(log_.faults(), kWriteWindow), testing::IsEmpty());
  EXPECT_GT(lone.denials(), 0);
  // A fault may cost each client the review that it has at that replica, and no more.
  EXPECT_LE(std::ssize(failed), kClients * faults) << "too few were decided";
  EXPECT_GT(codes[200], writes / 4);
  EXPECT_GT(codes[403], writes / 20);

  EXPECT_EQ(Await([&] { return Stranded(); }, 0, 60s), 0);
  AwaitChecker();
  for (const auto& limit : limits_) {
    const std::string& ns = limit.first;
    const Json recount = {{"cpu", std::to_string(checker_->Cpu(ns))},
                          {kClaimKey, std::to_string(checker_->Claims(ns))}};
    EXPECT_SOON_EQ(At(api_.Get(InNamespace(Quota({}), ns)).object, {"status", "overallUsed"}), recount);
  }
  const BudgetModel model = checker_->Budgets();
  for (const Json& budget : model.budgets) {
    // The model knows no Grants.
    if (model.FreeOf(budget) == BudgetModel::kUnlimited || budget["metadata"]["name"] == ns_ + "-metered") continue;
    EXPECT_SOON_EQ(TextAt(api_.Get(budget).object, {"status", "used", "cpu"}), std::to_string(model.Used(budget)));
    EXPECT_SOON_EQ(TextAt(api_.Get(budget).object, {"status", "free", "cpu"}),
                   std::to_string(model.FreeWithin(budget)));
  }
  const auto hours = [&](const char* figure) {
    return TextAt(api_.Get(Budget(ns_ + "-metered", "{}")).object, {"status", "hours", figure, "cpu"});
  };
  EXPECT_SOON_EQ(hours("inUse"), "0");
  EXPECT_NEAR(std::stod(hours("spent")) * 3600 / 3, metered_seconds, 3);
  for (int fault = 1; fault <= faults; ++fault) EXPECT_SOON_EQ(DeadlineOf("short-" + std::to_string(fault)), 2);
  EXPECT_EQ(DeadlineOf("long"), nullptr);
  EXPECT_SOON_EQ(pods.checker().Cpu(), pods.Cpu());
  const Json on_members = {{"cpu", std::to_string(pods.Cpu())},
                           {"persistentvolumeclaims", std::to_string(pods.Volumes())}};
  EXPECT_SOON_EQ(At(api_.Get(InNamespace(Quota({}), pods.ns())).object, {"status", "overallUsed"}), on_members);
  EXPECT_LE(pods.checker().CheckedPeak(), PodLoad::kLimit);
  EXPECT_GT(pods.refused(), 0);
  EXPECT_EQ(Await([&] { return pods.Stranded(); }, 0, 60s), 0);
  EXPECT_SOON_EQ(pods.direct_checker().Cpu(), pods.DirectCpu());
  EXPECT_SOON_EQ(TextAt(api_.Get(InNamespace(Quota({}), pods.direct_ns())).object, {"status", "overallUsed", "cpu"}),
                 std::to_string(pods.DirectCpu()));
  EXPECT_EQ(pods.direct_checker().CheckedPeak(), PodLoad::kLimit) << "the Jobs fill their limit, and never pass it";
  std::cout << pods.refused() << " pods and " << lone.denials()
            << " writes of the lone client were refused; the checked pods came to " << pods.checker().CheckedPeak()
            << " CPU at most\n";
  for (Replica& replica : replicas_->all()) {
    EXPECT_SOON_EQ(replica.Metric("fedquota_holds"), 0);
    EXPECT_EQ(replica.Metric("fedquota_internal_errors_total"), 0);
  }
  EXPECT_SOON_EQ(replicas_->Leader().Metric("fedquota_quota_held"), 0);
  EXPECT_THAT(checker_->Findings(), testing::IsEmpty());
  std::cout << "the checker followed " << checker_->events() << " stored changes\n";
}

TEST_F(Soak, TheCheckerFiresWhenHoldsAreSwitchedOff) {
  Prepare({}, BuildPath("tests/simulation/fedquota_without_holds"));
  InParallel(20000, 32, [&](int index) { return checker_->Findings().empty() ? Write(index).code : 0; });
  ASSERT_THAT(checker_->Findings(), testing::Contains(HasSubstr("over")));
  std::cout << "as it should, the checker found: " << checker_->Findings().front() << '\n';
}

}  // namespace
}  // namespace fedquota::test

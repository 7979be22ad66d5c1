#include "controller/watch/pod_tracer.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "quota/karmada/pods.h"
#include "quota/model/nodes.h"

namespace fedquota::controller {
namespace {

using quota::Field;
using quota::OwnerReference;
using std::chrono::seconds;

constexpr std::chrono::minutes kFoundFor{5};
constexpr seconds kMissingFor{10};
constexpr seconds kUnknownFor{1};
constexpr seconds kCallTime{2};
constexpr size_t kMaxFacts = 100'000;
constexpr int kMaxOwners = 8;
constexpr const char* kMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

bool IsObjectName(std::string_view name) {
  return !name.empty() && name.size() <= 253 && std::isalnum(static_cast<unsigned char>(name.front())) != 0 &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == ':';
         });
}

}  // namespace

// The questions about one pod. Each answer is nothing if it is not remembered and there is no client.
class PodTracer::Search {
 public:
  Search(PodTracer& tracer, const quota::Object& pod, const Inputs& inputs)
      : tracer_(tracer), pod_(pod), inputs_(inputs) {}

  // With no uid, any object of that name will do.
  std::optional<Fact> Owner(const OwnerReference& named) {
    std::optional<Fact> kind = Kind(named);
    if (!kind || kind->state != Fact::State::kFound || kind->text.empty()) return kind;
    const kube::Resource resource{quota::GroupOf(named.api_version),
                                  named.api_version.substr(named.api_version.find('/') + 1), kind->text};
    const auto key = [&](const std::string& name, const std::string& uid) {
      return fmt::format("{} {} {} {} {} {}", pod_.source.cluster, pod_.ns, resource.group, resource.name, uid, name);
    };
    // A name, unlike a uid, can come back at any moment.
    if (named.uid.empty() && !inputs_.in_bulk) tracer_.ForgetMiss(key(named.name, ""));
    return Look(resource, pod_.ns, named.name, key(named.name, named.uid), [&](const Field& metadata) {
      tracer_.Remember(key(metadata["name"].Text(), named.uid.empty() ? "" : metadata["uid"].Text()),
                       {Fact::State::kFound, resource.name, ReadOwnerReference(metadata)});
    });
  }

  // The first that the member may have.
  OwnerReference Maker(const std::vector<OwnerReference>& makers) {
    const auto found = std::ranges::find_if(makers, [&](const OwnerReference& maker) {
      return Owner(maker).value_or(Fact{Fact::State::kUnknown}).state != Fact::State::kMissing;
    });
    return found != makers.end() ? *found : makers.front();
  }

  std::optional<Fact> Node(const std::string& name) {
    const std::string prefix = fmt::format("{}:{}:", pod_.source.cluster, Digest(Join(inputs_.node_labels, " ")));
    return Look({"", "v1", "nodes"}, "", name, prefix + name, [&](const Field& metadata) {
      tracer_.Remember(prefix + metadata["name"].Text(),
                       {Fact::State::kFound, quota::BoundTo(ReadLabels(metadata["labels"]), inputs_.node_labels)});
    });
  }

 private:
  using Note = std::function<void(const Field& metadata)>;

  kube::Client Client() const { return inputs_.client->Within(kCallTime); }

  // What may not be read counts as missing, since asking again would not help.
  Fact Failed(const kube::Error& error) const {
    if (error.code != kube::kNotFound && !inputs_.client->stop().stop_requested())
      tracer_.failures_.Report(ClusterName(pod_.source.cluster) + ": " + error.message);
    return {error.code == kube::kNotFound || error.code == kube::kForbidden ? Fact::State::kMissing
                                                                            : Fact::State::kUnknown};
  }

  std::optional<Fact> Kind(const OwnerReference& named) {
    // The member would refuse to look for such a name, which must not pass for a failure.
    if (!IsQualifiedName(named.api_version) || !IsObjectName(named.name)) return Fact();
    const std::string key = fmt::format("{}={}={}", pod_.source.cluster, named.api_version, named.kind);
    if (std::optional<Fact> known = tracer_.Recall(key); known || inputs_.client == nullptr) return known;
    const kube::Resource group{quota::GroupOf(named.api_version),
                               named.api_version.substr(named.api_version.find('/') + 1), ""};
    const std::string broken = pod_.source.cluster + '!' + group.Path();
    if (std::optional<Fact> failure = tracer_.Recall(broken)) return failure;
    const kube::Result<Json> served = Client().Get(group.Path());
    if (!served) return tracer_.Remember(broken, Failed(served.error()));
    for (const Json& resource : ItemsAt(*served, {"resources"})) {
      const std::string name = TextAt(resource, {"name"});
      if (TextAt(resource, {"kind"}) != named.kind || name.find('/') != std::string::npos) continue;
      return tracer_.Remember(key, {Fact::State::kFound, At(resource, {"namespaced"}) == true ? name : ""});
    }
    return tracer_.Remember(key, {});
  }

  // If it fails, each object is read by itself.
  void ListOnce(const std::string& path, const Note& note) {
    const std::string key = pod_.source.cluster + '?' + path;
    if (tracer_.Recall(key)) return;
    const auto page = [&](kube::Texts items) -> kube::Result<> {
      for (const std::string_view item : items) {
        if (kube::Result<quota::Document> document = ParseStored(item)) note(document->Root()["metadata"]);
      }
      return {};
    };
    const bool listed = Client().ListTexts(path, page, {"", kube::kMetadataList}).has_value();
    tracer_.Remember(key, {listed ? Fact::State::kFound : Fact::State::kMissing});
  }

  // `note` remembers an object that the member has. It is the one that is asked for if that gives it `key`.
  std::optional<Fact> Look(const kube::Resource& resource, const std::string& ns, const std::string& name,
                           const std::string& key, const Note& note) {
    if (std::optional<Fact> known = tracer_.Recall(key); known || inputs_.client == nullptr) return known;
    if (inputs_.in_bulk) ListOnce(resource.Path(ns), note);
    if (std::optional<Fact> known = tracer_.Recall(key)) return known;
    kube::Request request{"GET", resource.Path(ns, name)};
    request.accept = kMetadata;
    kube::Result<quota::Document> read = Client().Send(std::move(request)).and_then(ParseStored);
    if (!read) return tracer_.Remember(key, Failed(read.error()));
    note(read->Root()["metadata"]);
    const std::optional<Fact> found = tracer_.Recall(key);
    return found ? *found : tracer_.Remember(key, {});
  }

  PodTracer& tracer_;
  const quota::Object& pod_;
  const Inputs& inputs_;
};

std::optional<PodTracer::Fact> PodTracer::Recall(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = facts_.find(key);
  return found != facts_.end() && Now() < found->second.until ? std::optional(found->second) : std::nullopt;
}

PodTracer::Fact PodTracer::Remember(const std::string& key, Fact fact) {
  const Instant now = Now();
  fact.until = now + (fact.state == Fact::State::kMissing ? kMissingFor : kUnknownFor);
  if (fact.state == Fact::State::kFound) fact.until = now + kFoundFor;
  const std::lock_guard lock(mutex_);
  if (now >= next_sweep_) {
    std::erase_if(facts_, [&](const auto& item) { return item.second.until <= now; });
    next_sweep_ = now + std::chrono::minutes(1);
  }
  if (facts_.size() >= kMaxFacts) facts_.clear();
  return facts_[key] = std::move(fact);
}

void PodTracer::ForgetMiss(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = facts_.find(key);
  if (found != facts_.end() && found->second.state == Fact::State::kMissing) facts_.erase(found);
}

PodTracer::Traced PodTracer::Trace(quota::Object& pod, const Inputs& inputs) {
  if (pod.As<quota::MemberPod>() == nullptr) return Traced::kFully;
  quota::MemberPod traced = *pod.As<quota::MemberPod>();
  Search search(*this, pod, inputs);
  Traced result = Traced::kFully;
  const std::vector<OwnerReference> makers = std::exchange(traced.makers, {});
  OwnerReference next = makers.empty() ? traced.owner : search.Maker(makers);
  for (int depth = 0; !traced.traced && depth < kMaxOwners; ++depth) {
    const std::optional<Fact> owner = search.Owner(next);
    if (!owner) return Traced::kMustAsk;
    if (owner->state == Fact::State::kUnknown)
      result = next.api_version == "apps/v1" || next.api_version == "batch/v1" ? Traced::kMemberFailed
                                                                               : Traced::kOwnerUnknown;
    if (owner->state != Fact::State::kFound) break;
    // An owner that has no namespace, as a static pod's Node, is no workload.
    if (!owner->text.empty()) traced.root = {quota::GroupOf(next.api_version), next.kind, next.name};
    next = owner->owner;
    traced.traced = next.uid.empty();
  }
  if (!makers.empty() && !traced.traced) result = std::max(result, Traced::kOrphaned);
  if (const std::string name = std::exchange(traced.node, ""); !name.empty() && !inputs.node_labels.empty()) {
    const std::optional<Fact> node = search.Node(name);
    if (!node) return Traced::kMustAsk;
    if (node->state == Fact::State::kUnknown) result = std::max(result, Traced::kOwnerUnknown);
    traced.cost = OnNode(traced.cost, node->text);
  }
  if (result == Traced::kMemberFailed && inputs.client == nullptr) return Traced::kMustAsk;
  pod.content = std::make_shared<const quota::Content>(std::move(traced));
  return result;
}

std::string SelectorsOf(const quota::Source& source) {
  const bool pods = source.role() == quota::Role::kMemberPod && !source.IsMemberVolumes();
  return pods ? "fieldSelector=status.phase%21%3DSucceeded%2Cstatus.phase%21%3DFailed" : "";
}

}  // namespace fedquota::controller

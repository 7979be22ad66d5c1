#pragma once

#include <simdjson.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "quota/storage/records.h"

// Each struct is stored as a JSON array of its fields, in the order given here. A record that ends early leaves the
// remaining fields at their defaults, so a field may be added at the end of a list, and nowhere else.
//
// Only a file that defines Encode and Decode for its own records includes this.

namespace fedquota::quota {

auto Fields(Is<Scope> auto& v) {
  return std::tie(v.pod, v.best_effort, v.terminating, v.priority_class, v.nodes, v.preemptibility);
}
auto Fields(Is<Bucket> auto& v) { return std::tie(v.resource, v.cluster, v.scope); }
auto Fields(Is<PodSet> auto& v) {
  return std::tie(v.name, v.replicas, v.cost, v.scope, v.claim_templates, v.unstated, v.per_scale, v.shared,
                  v.other_bound);
}
auto Fields(Is<ObjectName> auto& v) { return std::tie(v.group, v.kind, v.name); }
auto Fields(Is<Reference> auto& v) { return std::tie(v.group, v.kind, v.ns, v.name, v.spec); }
auto Fields(Is<RunTime> auto& v) { return std::tie(v.ends, v.deadline, v.stated); }
auto Fields(Is<Workload> auto& v) {
  return std::tie(v.self, v.sets, v.divisible, v.most_running, v.copies_per_cluster, v.reported_copies, v.finished,
                  v.priced, v.unbounded, v.owner, v.owner_uid, v.leftover, v.remaining, v.unknown, v.created,
                  v.preemptible, v.at_minimum, v.reference, v.volumes, v.suspended, v.run_time, v.started, v.ended,
                  v.between_runs, v.direct);
}
auto Fields(Is<Direct> auto& v) {
  return std::tie(v.cluster, v.lever, v.held, v.released, v.rolling, v.other_gates, v.binding);
}
auto Fields(Is<KarmadaCopy> auto& v) { return std::tie(v.self, v.ns, v.entry); }
auto Fields(Is<Target> auto& v) { return std::tie(v.cluster, v.replicas); }
auto Fields(Is<Surcharge> auto& v) { return std::tie(v.price, v.overrides, v.amounts); }
auto Fields(Is<Timeouts> auto& v) { return std::tie(v.count, v.last, v.clusters); }
auto Fields(Is<Timing> auto& v) { return std::tie(v.start_timeout, v.min_run_time, v.max_run_time); }
auto Fields(Is<Cluster> auto& v) { return std::tie(v.traits, v.kinds, v.allocatable, v.unready_since); }
auto Fields(Is<Parking> auto& v) {
  return std::tie(v.parked, v.api_version, v.created, v.taken_back, v.arrived, v.unplaceable, v.policy, v.refused,
                  v.priority, v.home, v.returned, v.surcharge, v.timeouts, v.steered, v.annotated);
}
auto Fields(Is<PriorityClass> auto& v) { return std::tie(v.value, v.global_default); }
auto Fields(Is<Binding> auto& v) {
  return std::tie(v.bound, v.sets, v.has_components, v.divided, v.replicas, v.placed, v.evicted,
                  v.clusters_before_failover, v.required_on, v.bound_uid, v.kept, v.paused, v.preserves, v.suspended,
                  v.parking, v.unguarded, v.placement, v.priority, v.has_dependencies, v.depends_on_claim, v.created);
}
auto Fields(Is<EarlierPods> auto& v) {
  return std::tie(v.pod, v.count, v.template_generation, v.member_generation, v.shown);
}
auto Fields(Is<Rollout> auto& v) {
  return std::tie(v.update, v.version, v.template_generation, v.pod, v.wanted, v.pods, v.updated,
                  v.reported_template_generation, v.member_generation, v.observed, v.earlier, v.reverts);
}
auto Fields(Is<Override> auto& v) { return std::tie(v.selected, v.version); }
auto Fields(Is<Work> auto& v) {
  return std::tie(v.ns, v.entry, v.cluster, v.object, v.api_version, v.template_uid, v.divisible, v.replicas, v.each,
                  v.most_running, v.pinned, v.overrides, v.reported, v.remaining, v.member_counts, v.paused,
                  v.unapplied, v.leaving, v.earlier_replicas, v.earlier_each, v.unstated, v.unpriced, v.leftover,
                  v.other_each, v.at_minimum, v.rollout, v.reference, v.created, v.start, v.lost, v.suspended,
                  v.lets_go);
}
auto Fields(Is<OwnerReference> auto& v) { return std::tie(v.api_version, v.kind, v.name, v.uid); }
auto Fields(Is<MemberPod> auto& v) {
  return std::tie(v.cost, v.root, v.owner, v.traced, v.terminating, v.unstated, v.pending, v.overdue_at, v.bound_at,
                  v.stopped_at, v.gated, v.direct);
}
auto Fields(Is<Running> auto& v) {
  return std::tie(v.cluster, v.root, v.live, v.terminating, v.volumes, v.pending, v.gated);
}
auto Fields(Is<Uncountable> auto& v) { return std::tie(v.cause); }
auto Fields(Is<Runtime> auto& v) { return std::tie(v.spec); }
auto Fields(Is<Basis> auto& v) { return std::tie(v.bound, v.replicas, v.each); }
auto Fields(Is<KeyLimit> auto& v) { return std::tie(v.key, v.resource, v.amount); }
auto Fields(Is<ScopeTerm> auto& v) { return std::tie(v.name, v.op, v.values); }
auto Fields(Is<HardAndUsed> auto& v) { return std::tie(v.hard, v.used); }
auto Fields(Is<QuotaStatus> auto& v) { return std::tie(v.overall, v.clusters); }
auto Fields(Is<WhenFull> auto& v) { return std::tie(v.queues, v.scales_partly, v.warns_of_dry_runs, v.admits_pods); }
auto Fields(Is<QuotaSpec> auto& v) {
  return std::tie(v.overall, v.assignments, v.selector, v.audit, v.enforce_assignments, v.status, v.refuses_uncounted,
                  v.when_full, v.member_pods, v.timing);
}
auto Fields(Is<Requirement> auto& v) { return std::tie(v.key, v.op, v.values); }
auto Fields(Is<TimeSpan> auto& v) { return std::tie(v.from, v.to); }
auto Fields(Is<HoursSpec> auto& v) { return std::tie(v.period, v.zone, v.limit, v.when_spent); }
auto Fields(Is<HoursStatus> auto& v) { return std::tie(v.period, v.limit, v.spent, v.in_use, v.runs_out_at); }
auto Fields(Is<PastUse> auto& v) { return std::tie(v.hours, v.borrowing); }
auto Fields(Is<GrantSpec> auto& v) { return std::tie(v.budget, v.from, v.nominal, v.hours, v.time); }
auto Fields(Is<GrantStatus> auto& v) { return std::tie(v.phase, v.message, v.generation); }
auto Fields(Is<Grant> auto& v) { return std::tie(v.spec, v.generation, v.status); }
auto Fields(Is<BudgetSpec> auto& v) {
  return std::tie(v.selector, v.parent, v.nominal, v.borrowing_limit, v.lending_limit, v.namespace_limit, v.audit,
                  v.refuses_uncounted, v.created, v.queues, v.reclaims, v.weight, v.scales_partly, v.warns_of_dry_runs,
                  v.member_pods, v.default_member_pods, v.preemptible, v.timing, v.firm_nominal, v.hours, v.half_life);
}
auto Fields(Is<BudgetCondition> auto& v) { return std::tie(v.reason, v.message, v.since); }
auto Fields(Is<BudgetStatus> auto& v) {
  return std::tie(v.used, v.borrowed, v.free, v.namespaces, v.limited, v.flavors, v.conditions, v.generation, v.waiting,
                  v.firm, v.past);
}
auto Fields(Is<Budget> auto& v) { return std::tie(v.spec, v.generation, v.status); }
auto Fields(Is<Flavor> auto& v) { return std::tie(v.resource, v.node_labels, v.clusters); }
auto Fields(Is<Namespace> auto& v) { return std::tie(v.labels); }
auto Fields(Is<MemberReport> auto& v) { return std::tie(v.quota_namespace, v.quota_name, v.cluster, v.used); }
auto Fields(Is<Script> auto& v) {
  return std::tie(v.api_version, v.kind, v.get_replicas, v.get_components, v.revises_replicas, v.divided);
}
auto Fields(Is<DeviceRequest> auto& v) { return std::tie(v.device_class, v.context, v.context_path); }
auto Fields(Is<Share::Held> auto& v) { return std::tie(v.known, v.exclusive, v.capacity, v.counters); }
auto Fields(Is<Share> auto& v) {
  return std::tie(v.driver, v.pool, v.device, v.device_class, v.has_share_id, v.requested, v.reported, v.context,
                  v.hinted, v.held);
}
auto Fields(Is<Claim> auto& v) {
  return std::tie(v.requested, v.requests, v.copy, v.allocated, v.shares, v.for_pod, v.for_extended_resources,
                  v.extended, v.pod_name, v.pod_uid, v.paid);
}
auto Fields(Is<Hint> auto& v) { return std::tie(v.context, v.capacity, v.contexts, v.extended_resource); }
auto Fields(Is<Capacity> auto& v) { return std::tie(v.value, v.by_default, v.valid_values, v.min, v.max, v.step); }
auto Fields(Is<Device> auto& v) { return std::tie(v.shareable, v.capacity, v.counters); }
auto Fields(Is<Slice> auto& v) { return std::tie(v.driver, v.pool, v.generation, v.devices, v.counters, v.node); }
auto Fields(Is<Source> auto& v) { return std::tie(v.cluster, v.group, v.version, v.resource, v.kind); }
auto Fields(Is<Object> auto& v) { return std::tie(v.source, v.ns, v.name, v.uid, v.revision.text, v.content); }
auto Fields(Is<Hold> auto& v) { return std::tie(v.id, v.object, v.promise, v.state, v.until); }
auto Fields(Is<Entry> auto& v) {
  return std::tie(v.stored, v.charge, v.transition.lags, v.transition.before_lags, v.transition.shrinking, v.running,
                  v.pod_mode, v.unpaid, v.preemptibility, v.has_run, v.resting, v.placed_at, v.saw_placing);
}
template <typename A, typename B>
auto Fields(const std::pair<A, B>& v) {
  return std::tie(v.first, v.second);
}
template <typename A, typename B>
auto Fields(std::pair<A, B>& v) {
  return std::tie(v.first, v.second);
}

template <typename T>
concept Struct = requires(T& value) {
  Fields(value);
};
template <typename T>
concept Optional = requires(T& value) {
  value.has_value();
};
template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::same_as<T, std::string>;

using SharedContent = std::shared_ptr<const Content>;

// Records are written with no tree of JSON values, since that happens under the ledger's lock.
template <typename T>
void Pack(const T& value, std::string& out) {
  if constexpr (std::same_as<T, std::string>) {
    AppendJson(value, out);
  } else if constexpr (std::same_as<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    out += std::to_string(value);
  } else if constexpr (std::is_enum_v<T>) {
    out += std::to_string(static_cast<int>(value));
  } else if constexpr (std::same_as<T, Quantity>) {
    Pack(value.ToNanos(), out);
  } else if constexpr (Optional<T>) {
    if (value) return Pack(*value, out);
    out += "null";
  } else {
    const auto add = [&](const auto& item) {
      Pack(item, out);
      out += ',';
    };
    out += '[';
    if constexpr (std::same_as<T, SharedContent>) {
      add(value->index());
      std::visit(add, *value);
    } else if constexpr (Struct<T>) {
      std::apply([&](const auto&... field) { (add(field), ...); }, Fields(value));
    } else {
      for (const auto& item : value) add(item);
    }
    if (out.back() == ',') out.pop_back();
    // A bucket's record names a row, and the usual bucket has to keep the name that it has without this last field.
    if (std::same_as<T, Scope> && out.ends_with(",0")) out.resize(out.size() - 2);
    out += ']';
  }
}

// Damage throws.
using Input = simdjson::dom::element;

template <typename T>
void Unpack(Input input, T& value);

template <typename T>
T Unpacked(Input input) {
  T value{};
  Unpack(input, value);
  return value;
}

template <typename T>
void Append(Input input, std::vector<T>& items) {
  items.push_back(Unpacked<T>(input));
}
template <typename T>
void Append(Input input, std::map<std::string, T>& items) {
  items.insert(Unpacked<std::pair<std::string, T>>(input));
}
template <typename Key>
void Append(Input input, Tally<Key>& items) {
  const auto pair = Unpacked<std::pair<Key, Quantity>>(input);
  items.Add(pair.first, pair.second);
}

template <size_t kIndex = 0>
Content UnpackContent(size_t index, Input input) {
  if constexpr (kIndex < std::variant_size_v<Content>) {
    if (index == kIndex) return Unpacked<std::variant_alternative_t<kIndex, Content>>(input);
    return UnpackContent<kIndex + 1>(index, input);
  } else {
    throw std::invalid_argument("unknown type of content");
  }
}

template <typename T>
void Unpack(Input input, T& value) {
  if constexpr (std::same_as<T, std::string>) {
    value = std::string_view(input);
  } else if constexpr (std::same_as<T, bool> || std::same_as<T, uint64_t>) {
    value = static_cast<T>(input);
  } else if constexpr (Scalar<T>) {
    value = static_cast<T>(static_cast<int64_t>(input));
  } else if constexpr (std::same_as<T, Quantity>) {
    const Result<Quantity> amount = Quantity::FromNanos(std::string_view(input));
    if (!amount) throw std::invalid_argument(amount.error());
    value = *amount;
  } else if constexpr (Optional<T>) {
    if (!input.is_null()) Unpack(input, value.emplace());
  } else if constexpr (std::same_as<T, SharedContent>) {
    value =
        std::make_shared<const Content>(UnpackContent(Unpacked<uint64_t>(input.at(0).value()), input.at(1).value()));
  } else if constexpr (Struct<T>) {
    const simdjson::dom::array items(input);
    auto next = items.begin();
    std::apply([&](auto&... field) { ((next != items.end() ? Unpack(*next++, field) : void()), ...); }, Fields(value));
  } else {
    for (const Input item : simdjson::dom::array(input)) Append(item, value);
  }
}

// The rest of the ledger relies on an object's content being the type that its role calls for.
bool Sound(const Object& object);
bool Sound(const Hold& hold);
bool Sound(const Entry& entry);
bool Sound(const auto& /*record*/) { return true; }

template <typename Record>
std::string Encode(const Record& record) {
  std::string text;
  text.reserve(512);
  Pack(record, text);
  return text;
}

template <typename Record>
Result<Record> Decode(std::string_view text) {
  try {
    thread_local simdjson::dom::parser parser;
    auto record = Unpacked<Record>(parser.parse(text.data(), text.size()).value());
    if (!Sound(record)) return Failure("an object's content does not suit its kind");
    return record;
  } catch (const std::exception& error) {
    return Failure(error.what());
  }
}

}  // namespace fedquota::quota

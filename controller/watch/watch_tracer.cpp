#include "controller/watch/watch_tracer.h"

#include <algorithm>

namespace fedquota::controller {
namespace {

using Traced = PodTracer::Traced;

// How long a watch or a list waits for one pod's owners. Within its credit, a namespace gets a quarter of a watch's
// time for that, and half of a list's.
constexpr std::chrono::milliseconds kOwnerPatience{250};
constexpr std::chrono::seconds kListedOwnerPatience{2};
constexpr int kDebtInWatch = 4;
constexpr int kDebtInList = 2;
// For all the owners of one list, which the API server expires after some minutes.
constexpr std::chrono::seconds kListPatience{30};

constexpr std::chrono::milliseconds kUntracedInterval{50};
constexpr std::chrono::seconds kFirstRetrace{2};
constexpr std::chrono::seconds kLongestRetrace{30};
// A leftover volume claim may never get a maker.
constexpr std::chrono::seconds kFirstOrphanRetrace{15};
constexpr std::chrono::minutes kLongestOrphanRetrace{10};

}  // namespace

void WatchTracer::Trace(quota::WatchEvent& event, bool listed) {
  const quota::QualifiedName name = quota::QualifiedNameOf(event.object);
  quota::Object read = event.object;
  const Traced result = tracer_.Trace(event.object, {node_labels_, nullptr, listed});
  if (result == Traced::kFully || event.deleted) {
    untraced_.erase(name);
    return;
  }
  const auto [place, is_new] = untraced_.try_emplace(name);
  Untraced& untraced = place->second;
  const bool known = !is_new && untraced.pod.uid == read.uid;
  untraced.pod = std::move(read);
  if (known) return;
  untraced.lookup.reset();
  untraced.pause = {};
  if (result != Traced::kMustAsk) return BackOff(untraced, result);

  StartLookup(untraced, listed);
  const Instant began = Now();
  if (pace_.Wait(event.object.ns, began) > Duration() || (listed && list_waited_ >= kListPatience)) return;
  const bool ended = AwaitLookup(untraced, listed ? Duration(kListedOwnerPatience) : kOwnerPatience);
  if (listed) list_waited_ += Now() - began;
  pace_.Charge(event.object.ns, (Now() - began) * (listed ? kDebtInList : kDebtInWatch), Now());
  std::optional<quota::Object> traced;
  if (ended && EndLookup(untraced, traced)) untraced_.erase(place);
  if (traced) event.object = std::move(*traced);
}

void WatchTracer::Clear() {
  untraced_.clear();
  list_waited_ = {};
}

void WatchTracer::TraceLater(const quota::Object& pod) { untraced_[quota::QualifiedNameOf(pod)].pod = pod; }

void WatchTracer::StartLookup(Untraced& untraced, bool in_bulk) {
  untraced.lookup = std::make_shared<Lookup>(Lookup{untraced.pod});
  looks_up_ = true;
  lookups_.Submit(
      untraced.pod.ns, [this, wanted = std::weak_ptr(untraced.lookup), in_bulk](const std::stop_token& stop) {
        const std::shared_ptr<Lookup> lookup = wanted.lock();
        if (!lookup) return;
        const kube::Client client = client_.Until(stop);
        Traced result = Traced::kMemberFailed;
        Contained("a lookup of owners", [&] { result = tracer_.Trace(lookup->pod, {node_labels_, &client, in_bulk}); });
        const std::lock_guard lock(mutex_);
        lookup->result = result;
        ended_.notify_all();
      });
}

bool WatchTracer::AwaitLookup(const Untraced& untraced, Duration patience) {
  std::unique_lock lock(mutex_);
  const auto ended = [&] { return untraced.lookup->result.has_value(); };
  return patience == Duration() ? ended() : ended_.wait_for(lock, client_.stop(), patience, ended);
}

bool WatchTracer::EndLookup(Untraced& untraced, std::optional<quota::Object>& traced) {
  const std::shared_ptr<Lookup> lookup = std::exchange(untraced.lookup, nullptr);
  if (lookup->pod.revision != untraced.pod.revision) return false;
  traced = std::move(lookup->pod);
  BackOff(untraced, *lookup->result);
  return lookup->result == Traced::kFully;
}

void WatchTracer::BackOff(Untraced& untraced, Traced result) {
  untraced.pause = result == Traced::kOrphaned
                       ? std::clamp<Duration>(untraced.pause * 2, kFirstOrphanRetrace, kLongestOrphanRetrace)
                       : std::clamp<Duration>(untraced.pause * 2, kFirstRetrace, kLongestRetrace);
  untraced.next_lookup = Now() + untraced.pause;
}

std::vector<quota::WatchEvent> WatchTracer::TakeTraced() {
  std::vector<quota::WatchEvent> events;
  const Instant now = Now();
  if (now < next_look_) return events;
  next_look_ = now + kUntracedInterval;
  looks_up_ = false;
  for (auto place = untraced_.begin(); place != untraced_.end();) {
    Untraced& untraced = place->second;
    std::optional<quota::Object> traced;
    const bool done = untraced.lookup && AwaitLookup(untraced, {}) && EndLookup(untraced, traced);
    if (traced) events.push_back({std::move(*traced)});
    if (!done && !untraced.lookup && now >= untraced.next_lookup) StartLookup(untraced, false);
    looks_up_ |= untraced.lookup != nullptr;
    place = done ? untraced_.erase(place) : std::next(place);
  }
  return events;
}

}  // namespace fedquota::controller

#include "controller/watch.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "kube/discovery.h"
#include "quota/cost/kinds/kinds.h"

namespace fedquota::controller {
namespace {

using quota::SourceSync;

// The ledger is locked for a whole batch, so this bounds how long a review can wait behind one.
constexpr size_t kMaxBatch = 16;
// How long a check waits for the watch to show what its list did.
constexpr std::chrono::seconds kWatchLag{2};
// Between the lists that trace pods again, which a broken kind of owner would otherwise repeat without end.
constexpr std::chrono::seconds kFirstRetrace{15};
constexpr std::chrono::minutes kLongestRetrace{10};

// Anyone's customization can name a kind that we may not list. That kind's bindings are then charged by their own
// figures, which is better than never becoming ready.
// So is an install whose RBAC predates a kind, Works or Budgets.
bool Optional(const quota::Source& source, const kube::Error& error) {
  const quota::Role role = source.role();
  const quota::Kind* kind = quota::FindKind(source.group, source.kind);
  if (role == quota::Role::kWorkload && kind == nullptr) return true;
  const bool newer = kind != nullptr ? !kind->Has(quota::kAlwaysGranted)
                                     : IsNewer(role) || source.resource == "resourceinterpreterwebhookconfigurations";
  return newer && error.code == kube::kForbidden;
}

}  // namespace

Watch::Watch(const kube::Client& client, service::Service& service, Counters& counters, Options options)
    : client_(client),
      service_(service),
      counters_(counters),
      options_(std::move(options)),
      resumed_at_(Sync([&](SourceSync& sync) {
        return sync.Open(options_.source, options_.fingerprint, options_.server_revision);
      })),
      reader_(options_.source, options_.scripts, options_.around),
      trouble_("watch " + options_.source.Id()),
      served_version_(options_.source.version),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Watch::Run(const std::stop_token& stop) {
  stop_ = stop;
  const quota::Source& source = options_.source;
  if (!resumed_at_.empty()) spdlog::debug("resuming {} at resourceVersion {}", source.Id(), resumed_at_.text);
  kube::Reflect(client_.Until(stop), {ResourceOf(source), Selectors(), options_.watch_timeout}, resumed_at_.text,
                *this);
}

quota::Object Watch::Read(StoredReader& reader, const quota::Field& object, const kube::Client& client, bool listed) {
  quota::Object read = reader(object);
  if (options_.tracer != nullptr &&
      options_.tracer->Trace(read, {options_.node_labels, &client, listed}) != PodTracer::Traced::kFully)
    untraced_ = true;
  return read;
}

std::string Watch::served_version() const {
  const std::lock_guard lock(mutex_);
  return served_version_;
}

void Watch::RequestCheck() {
  if (checking_.exchange(true)) return;
  checker_ = std::jthread([this](const std::stop_token& stop) {
    if (service_.watches.BeginCheck(options_.source)) Check(client_.Until(stop));
    service_.watches.EndCheck(options_.source);
    checking_ = false;
  });
}

void Watch::Check(const kube::Client& client) {
  const quota::Source& source = options_.source;
  service::Watches& watches = service_.watches;
  StoredReader reader(source, options_.scripts, options_.around);
  bool needed = true;
  const auto page = [&](kube::Texts items) {
    const auto read = [&](const quota::Field& item) { return Read(reader, item, client, true); };
    return ReadPage(items, read).and_then([&](const std::vector<quota::Event>& objects) {
      needed = watches.CheckListed(source, objects);
      return needed ? kube::Result<>() : kube::Failure("it is being listed again");
    });
  };
  const kube::Result<std::string> listed = client.ListTexts(ResourceOf(source).Path(), page, {Selectors()});
  if (!listed) {
    if (!needed || client.stop().stop_requested()) return;
    ++errors_;
    spdlog::warn("cannot recount {}: {}", source.Id(), listed.error().message);
    return;
  }
  if (watches.Differs(source) && kube::Sleep(kWatchLag, client.stop()) && watches.Differs(source)) {
    spdlog::info("{} differs from what its watch showed; listing it again", source.Id());
    Sync([](SourceSync& sync) { sync.RequestList(); });
  }
  spdlog::debug("recounted {} at resourceVersion {}", source.Id(), *listed);
  ++lists_;
}

bool Watch::WantsList() {
  if (untraced_ && next_retrace_ == Instant()) {
    retrace_pause_ = std::clamp<Duration>(retrace_pause_ * 2, kFirstRetrace, kLongestRetrace);
    next_retrace_ = Now() + retrace_pause_;
  }
  if (untraced_ && Now() >= next_retrace_) return true;
  return Sync([](const SourceSync& sync) { return sync.wants_list(); });
}

void Watch::WillList() {
  untraced_ = false;
  next_retrace_ = {};
  Sync([](SourceSync& sync) { sync.WillList(); });
}

void Watch::BeginList() {
  absent_ = false;
  Sync([](SourceSync& sync) { sync.BeginList(); });
}

kube::Result<> Watch::Listed(kube::Texts items) {
  const kube::Client client = client_.Until(stop_);
  const auto read = [&](const quota::Field& item) { return Read(reader_, item, client, true); };
  return ReadPage(items, read).map([&](const std::vector<quota::Event>& objects) {
    const int drift = service_.watches.ObserveListed(options_.source, objects, Now());
    if (drift == 0) return;
    spdlog::warn("drift: a list of {} repaired {} objects that the watch had missed", options_.source.Id(), drift);
    counters_.drift += drift;
  });
}

void Watch::EndList(const std::string& version) {
  service_.watches.EndList(options_.source, {version}, Now());
  spdlog::debug("listed {} at resourceVersion {}", options_.source.Id(), version);
  ++lists_;
  up_ = true;
  if (!untraced_) retrace_pause_ = {};
}

kube::Result<> Watch::Changed(kube::Change change, std::string_view object, const std::string& version) {
  if (change != kube::Change::kBookmark) {
    kube::Result<quota::Document> document = ParseStored(object);
    if (!document) return kube::Failure(document.error());
    batch_.push_back({Read(reader_, document->Root(), client_.Until(stop_), false), change == kube::Change::kDeleted});
    ++events_;
  }
  batch_end_ = {version};
  if (batch_.size() >= kMaxBatch) Flush();
  return {};
}

void Watch::Flush() {
  if (batch_end_.empty()) return;
  service_.watches.Observe(options_.source, batch_, std::exchange(batch_end_, {}), Now());
  batch_.clear();
}

void Watch::Watching() {
  trouble_.Clear();
  forbidden_since_.reset();
  up_ = true;
  Sync([](SourceSync& sync) { sync.SetConnected(true); });
}

void Watch::CaughtUp() {
  Sync([](SourceSync& sync) { sync.CaughtUp(); });
}

// A workload kind that has moved to another version has not gone: its objects stay until a new watch has listed them.
quota::Served Watch::AskDiscovery() {
  const quota::Source& source = options_.source;
  kube::Discovery discovery(client_.Until(stop_).Within(std::chrono::seconds(5)));
  const kube::Result<bool> served = discovery.Serves(ResourceOf(source));
  if (!served || *served) return served ? quota::Served::kYes : quota::Served::kUnknown;
  if (source.role() != quota::Role::kWorkload) return quota::Served::kNo;
  const auto other = discovery.Find(source.group, source.kind);
  if (!other) return quota::Served::kUnknown;
  if (!*other || (*other)->name != source.resource) return quota::Served::kNo;
  const std::lock_guard lock(mutex_);
  served_version_ = (*other)->version;
  return quota::Served::kYes;
}

bool Watch::NotFound() {
  if (!service_.watches.NotFound(options_.source, absent_ ? quota::Served::kNo : AskDiscovery(), Now())) return false;
  if (!absent_.exchange(true)) spdlog::info("{} is not served; it will be picked up when it is", options_.source.Id());
  Watching();
  return true;
}

void Watch::Failed(const kube::Error& error) {
  ++errors_;
  if (error.code == kube::kGone) {
    spdlog::info("the position in {} has expired; listing it again", options_.source.Id());
    return;
  }
  up_ = false;
  Sync([](SourceSync& sync) { sync.SetConnected(false); });
  trouble_.Report(error.message);
  if (errors_ <= 1 || !Optional(options_.source, error)) return;
  // Nothing else would ever remove what is stored of it. An API server that is starting refuses only for a moment.
  if (!forbidden_since_ || error.code != kube::kForbidden) forbidden_since_ = Now();
  if (Now() - *forbidden_since_ > service_.watches.write_window()) {
    service_.watches.DeleteObjects(options_.source, Now());
    Sync([](SourceSync& sync) { sync.RequestList(); });
  }
  Sync([](SourceSync& sync) { sync.Skip(); });
}

}  // namespace fedquota::controller

#include "controller/watch.h"

#include <spdlog/spdlog.h>

namespace fedquota::controller {
namespace {

// The ledger is locked for a whole batch, so this bounds how long a review can wait behind one.
constexpr size_t kMaxBatch = 16;
// How long a check waits for the watch to show what its list did.
constexpr std::chrono::seconds kWatchLag{2};

std::string SelectorsOf(const quota::Source& source) {
  return source.role() == quota::Role::kMemberReport ? "labelSelector=" + kube::Escape(quota::kWorkQuotaNameLabel) : "";
}

}  // namespace

Watch::Watch(const kube::Client& client, quota::Ledger& ledger, Counters& counters, Options options)
    : client_(client),
      ledger_(ledger),
      counters_(counters),
      options_(std::move(options)),
      scripts_(ledger.scripts()),
      trouble_("watch " + options_.source.Id()),
      thread_([this](const std::stop_token& stop) { Run(client_.Until(stop)); }) {}

void Watch::Run(const kube::Client& client) {
  const std::optional<quota::Position> stored = ledger_.PositionOf(options_.source);
  const bool resumable = stored && stored->fingerprint == options_.fingerprint && !stored->revision.empty() &&
                         stored->revision <= options_.server_revision;
  if (resumable) spdlog::debug("resuming {} at resourceVersion {}", options_.source.Id(), stored->revision.text);
  const kube::ReflectorOptions reflector{ResourceOf(options_.source), SelectorsOf(options_.source),
                                         options_.watch_timeout};
  kube::Reflect(client, reflector, resumable ? stored->revision.text : "", *this);
}

void Watch::RequestCheck() {
  if (checking_.exchange(true)) return;
  checker_ = std::jthread([this](const std::stop_token& stop) {
    if (ledger_.BeginCheck(options_.source)) Check(client_.Until(stop));
    ledger_.EndCheck(options_.source);
    checking_ = false;
  });
}

void Watch::Check(const kube::Client& client) {
  const quota::Source& source = options_.source;
  bool needed = true;
  const auto page = [&](kube::Texts items) -> kube::Result<> {
    std::vector<quota::Event> objects;
    for (const std::string_view item : items) {
      kube::Result<quota::Document> document = ParseStored(item);
      if (!document) return kube::Failure(document.error());
      objects.push_back({quota::ReadObject(source, document->Root(), *scripts_, Now).object});
    }
    needed = ledger_.CheckListed(source, objects);
    return needed ? kube::Result<>() : kube::Failure("it is being listed again");
  };
  const kube::Result<std::string> listed = client.ListTexts(ResourceOf(source).Path(), page, {SelectorsOf(source)});
  if (!listed) {
    if (!needed || client.stop().stop_requested()) return;
    ++errors_;
    spdlog::warn("cannot recount {}: {}", source.Id(), listed.error().message);
    return;
  }
  if (ledger_.Differs(source) && kube::Sleep(kWatchLag, client.stop()) && ledger_.Differs(source)) {
    spdlog::info("{} differs from what its watch showed; listing it again", source.Id());
    RequestList();
  }
  spdlog::debug("recounted {} at resourceVersion {}", source.Id(), *listed);
  ++lists_;
}

kube::Result<> Watch::Read(std::string_view object, bool deleted, std::vector<quota::Event>& into) {
  kube::Result<quota::Document> document = ParseStored(object);
  if (!document) return kube::Failure(document.error());
  quota::Reading reading = quota::ReadObject(options_.source, document->Root(), *scripts_, Now);
  const auto* workload = reading.object.As<quota::Workload>();
  const bool unpriced = workload != nullptr && !workload->priced;
  if (!deleted && (unpriced || !reading.problems.empty()) && Now() - complained_ > std::chrono::seconds(10)) {
    complained_ = Now();
    spdlog::warn("{} {}/{} is charged for what can be read of it: {}", options_.source.kind, reading.object.ns,
                 reading.object.name,
                 unpriced ? reading.findings.warnings.front() : reading.problems.front().ToString());
  }
  into.push_back({std::move(reading.object), deleted});
  return {};
}

void Watch::WillList() {
  wants_list_ = false;
  ledger_.WillList(options_.source);
}

void Watch::BeginList() {
  absent_ = false;
  ledger_.BeginList(options_.source, options_.fingerprint);
}

kube::Result<> Watch::Listed(kube::Texts items) {
  std::vector<quota::Event> objects;
  objects.reserve(items.size());
  for (const std::string_view item : items) {
    if (kube::Result<> read = Read(item, false, objects); !read) return read;
  }
  if (const int drift = ledger_.ObserveListed(options_.source, objects, Now()); drift > 0) {
    spdlog::warn("drift: a list of {} repaired {} objects that the watch had missed", options_.source.Id(), drift);
    counters_.drift += drift;
  }
  return {};
}

void Watch::EndList(const std::string& version) {
  ledger_.EndList(options_.source, {version}, Now());
  spdlog::debug("listed {} at resourceVersion {}", options_.source.Id(), version);
  ++lists_;
  up_ = true;
  synced_ = true;
}

kube::Result<> Watch::Changed(kube::Change change, std::string_view object, const std::string& version) {
  if (change != kube::Change::kBookmark) {
    if (kube::Result<> read = Read(object, change == kube::Change::kDeleted, batch_); !read) return read;
    ++events_;
  }
  batch_end_ = {version};
  if (batch_.size() >= kMaxBatch) Flush();
  return {};
}

void Watch::Flush() {
  if (batch_end_.empty()) return;
  ledger_.Observe(options_.source, batch_, batch_end_, Now());
  batch_.clear();
  if (std::exchange(batch_end_, {}) >= options_.server_revision) CaughtUp();
}

void Watch::CaughtUp() {
  trouble_.Clear();
  up_ = true;
  synced_ = true;
}

void Watch::Absent() {
  if (!absent_) {
    spdlog::info("{} is not served; it will be picked up when it is", options_.source.Id());
    ledger_.Forget(options_.source, Now());
  }
  absent_ = true;
  CaughtUp();
}

void Watch::Failed(const kube::Error& error) {
  ++errors_;
  if (error.code == kube::kGone) {
    spdlog::info("the position in {} has expired; listing it again", options_.source.Id());
    return;
  }
  up_ = false;
  trouble_.Report(error.message);
}

}  // namespace fedquota::controller

#include "quota/storage/tables.h"

namespace fedquota::quota {
namespace {

constexpr size_t kMaxBucketsInOneRow = 128;

std::string RowOf(const EntryKey& key) { return (key.workload ? "e/w/" : "e/r/") + key.ns + '/' + key.name; }
std::string RowOf(const Hold& hold) { return "h/" + std::to_string(hold.id); }

std::string RowOfPod(const Object& pod) {
  return "k/" + pod.source.cluster + '/' + QualifiedNameOf(pod) + (pod.source.IsMemberVolumes() ? " volume" : "");
}

EntryKey KeyOfRow(std::string_view row) {
  auto [ns, name] = SplitName(row.substr(4));
  return {row[2] == 'w', std::move(ns), std::move(name)};
}

std::optional<std::string> RecordOf(const Charge& charge) {
  return charge.empty() ? std::nullopt : std::optional(Encode(charge));
}

}  // namespace

std::pair<std::string, std::string> SplitName(std::string_view qualified) {
  const size_t slash = qualified.find('/');
  return {std::string(qualified.substr(0, slash)), std::string(qualified.substr(slash + 1))};
}

Entry Tables::GetEntry(const EntryKey& key) const {
  const std::string row = RowOf(key);
  const std::optional<std::string> text = rows_->Get(row);
  return text ? rows_->Read<Entry>(row, *text) : Entry();
}

void Tables::PutEntry(const EntryKey& key, const Entry& entry) {
  rows_->Put(RowOf(key), entry.HasRecord() ? std::optional(Encode(entry)) : std::nullopt);
}

void Tables::ForEachResidentEntry(const std::function<void(const Entry&)>& visit) const {
  rows_->Scan("e/r/", "", [&](std::string_view row, std::string_view value) {
    visit(rows_->Read<Entry>(row, value));
    return true;
  });
}

std::vector<std::pair<EntryKey, Entry>> Tables::NextEntries(std::string& cursor, size_t limit) const {
  return NextUnder("e/", cursor, limit);
}

std::vector<std::pair<EntryKey, Entry>> Tables::NextEntries(const std::string& ns, std::string& cursor,
                                                            size_t limit) const {
  return NextUnder(RowOf(EntryKey{true, ns, ""}), cursor, limit);
}

std::vector<std::pair<EntryKey, Entry>> Tables::NextUnder(const std::string& prefix, std::string& cursor,
                                                          size_t limit) const {
  std::vector<std::pair<EntryKey, Entry>> entries;
  rows_->Scan(prefix, cursor, [&](std::string_view row, std::string_view value) {
    entries.emplace_back(KeyOfRow(row), rows_->Read<Entry>(row, value));
    return entries.size() < limit;
  });
  if (!entries.empty()) cursor = RowOf(entries.back().first);
  return entries;
}

std::vector<EntryKey> Tables::WorkloadsOf(const std::string& ns) const {
  std::vector<EntryKey> keys;
  rows_->Scan(RowOf(EntryKey{true, ns, ""}), "", [&](std::string_view row, std::string_view /*value*/) {
    keys.push_back(KeyOfRow(row));
    return true;
  });
  return keys;
}

bool Tables::IsBehind(const EntryKey& key, const std::string& cursor) { return RowOf(key) <= cursor; }

void Tables::PutMark(Mark mark, const EntryKey& key, bool marked) {
  rows_->Put(std::string{static_cast<char>(mark), '/'} + key.ns + '/' + key.name,
             marked ? std::optional<std::string>("") : std::nullopt);
}

std::vector<EntryKey> Tables::Marked(Mark mark) const {
  std::vector<EntryKey> keys;
  rows_->Scan({static_cast<char>(mark), '/'}, "", [&](std::string_view row, std::string_view /*value*/) {
    auto [ns, name] = SplitName(row.substr(2));
    keys.push_back({true, std::move(ns), std::move(name)});
    return true;
  });
  return keys;
}

std::optional<Object> Tables::GetPod(const Object& pod) const {
  const std::string row = RowOfPod(pod);
  const std::optional<std::string> text = rows_->Get(row);
  Object stored = text ? rows_->Read<Object>(row, *text) : Object();
  return stored.As<MemberPod>() != nullptr ? std::optional(std::move(stored)) : std::nullopt;
}

void Tables::PutPod(const Object& pod, bool exists) {
  rows_->Put(RowOfPod(pod), exists ? std::optional(Encode(pod)) : std::nullopt);
}

std::vector<Object> Tables::Pods() const { return rows_->ReadAll<Object>("k/"); }

std::vector<Object> Tables::NextPods(std::string& cursor, size_t limit) const {
  std::vector<Object> pods;
  rows_->Scan("k/", std::string(cursor), [&](std::string_view row, std::string_view value) {
    pods.push_back(rows_->Read<Object>(row, value));
    cursor = row;
    return pods.size() < limit;
  });
  return rows_->error() ? std::vector<Object>() : pods;
}

std::vector<Object> Tables::PodsNamed(const NamespaceAndCluster& place, const std::string& beginning) const {
  return rows_->ReadAll<Object>("k/" + place.second + '/' + place.first + '/' + beginning);
}

void Tables::PutTerminating(const Object& pod, bool terminates) {
  rows_->Put('x' + RowOfPod(pod).substr(1), terminates ? std::optional(Encode(pod)) : std::nullopt);
}

std::vector<Object> Tables::Terminating() const { return rows_->ReadAll<Object>("x/"); }

void Tables::PutSum(Sum sum, const NamespaceAndCluster& place, const Charge& charge) {
  rows_->Put(std::string{static_cast<char>(sum), '/'} + place.first + '/' + place.second, RecordOf(charge));
}

std::map<NamespaceAndCluster, Charge> Tables::Sums(Sum sum) const {
  std::map<NamespaceAndCluster, Charge> sums;
  rows_->Scan({static_cast<char>(sum), '/'}, "", [&](std::string_view row, std::string_view value) {
    sums[SplitName(row.substr(2))] = rows_->Read<Charge>(row, value);
    return true;
  });
  return sums;
}

void Tables::PutHold(const Hold& hold, std::string record) { rows_->Put(RowOf(hold), std::move(record)); }

void Tables::EraseHold(const Hold& hold) { rows_->Put(RowOf(hold), std::nullopt); }

std::vector<Hold> Tables::Holds() const { return rows_->ReadAll<Hold>("h/"); }

void Tables::PutTotals(const std::string& ns, const Charge& totals, const Charge& before, const Charge& after) {
  if (totals.size() <= kMaxBucketsInOneRow && !by_bucket_.contains(ns)) return rows_->Put("t/" + ns, RecordOf(totals));
  const auto put = [&](const Bucket& bucket) {
    rows_->Put("u/" + ns + '/' + Encode(bucket), RecordOf({{bucket, totals[bucket]}}));
  };
  if (by_bucket_.insert(ns).second) {
    rows_->Put("t/" + ns, std::nullopt);
    for (const auto& [bucket, amount] : totals) put(bucket);
    return;
  }
  for (const auto& [bucket, amount] : before) {
    if (after[bucket] != amount) put(bucket);
  }
  for (const auto& [bucket, amount] : after) {
    if (before[bucket].IsZero()) put(bucket);
  }
  if (totals.empty()) by_bucket_.erase(ns);
}

void Tables::ForEachTotals(const std::function<void(const std::string&, const Charge&)>& visit) {
  rows_->Scan("t/", "", [&](std::string_view row, std::string_view value) {
    visit(std::string(row.substr(2)), rows_->Read<Charge>(row, value));
    return true;
  });
  rows_->Scan("u/", "", [&](std::string_view row, std::string_view value) {
    visit(*by_bucket_.insert(SplitName(row.substr(2)).first).first, rows_->Read<Charge>(row, value));
    return true;
  });
}

}  // namespace fedquota::quota

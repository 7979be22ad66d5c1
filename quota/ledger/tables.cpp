#include "quota/ledger/tables.h"

#include "base/text.h"

namespace fedquota::quota {
namespace {

std::string RowOf(const EntryKey& key) { return (key.workload ? "e/w/" : "e/r/") + key.ns + '/' + key.name; }

EntryKey KeyOfRow(std::string_view row) {
  auto [ns, name] = SplitName(row.substr(4));
  return {row[2] == 'w', std::move(ns), std::move(name)};
}

std::string IndexPrefix(const Source& source) { return "i/" + source.Id() + ' '; }
std::string IndexRow(const Object& object) { return IndexPrefix(object.source) + QualifiedNameOf(object); }

}  // namespace

std::pair<std::string, std::string> SplitName(std::string_view qualified) {
  const size_t slash = qualified.find('/');
  return {std::string(qualified.substr(0, slash)), std::string(qualified.substr(slash + 1))};
}

void Tables::Note(const StorageResult<>& result) {
  if (!result && !error_) error_ = result.error();
}

bool Tables::Flush() {
  if (!error_ && !batch_.empty()) Note(storage_.Write(batch_));
  batch_.clear();
  return !error_;
}

void Tables::Reopen() {
  batch_.clear();
  error_.reset();
  Note(storage_.Reopen());
}

void Tables::Discard(const std::string& reason) {
  batch_.clear();
  error_.reset();
  Note(storage_.Discard(reason));
}

std::optional<std::string> Tables::Get(const std::string& key) {
  if (const auto pending = batch_.find(key); pending != batch_.end()) return pending->second;
  StorageResult<std::optional<std::string>> value = storage_.Get(key);
  if (value) return std::move(*value);
  Note(tl::make_unexpected(value.error()));
  return std::nullopt;
}

void Tables::Scan(const std::string& prefix, const std::string& after, const Storage::Visitor& visit) {
  if (Flush()) Note(storage_.Scan(prefix, after, visit));
}

template <typename Record>
Record Tables::Read(std::string_view key, std::string_view text) {
  Result<Record> record = Decode<Record>(text);
  if (record) return std::move(*record);
  Note(tl::make_unexpected(StorageError{"record " + Quoted(key) + " is damaged: " + record.error(), true}));
  return {};
}

template <typename Record>
std::vector<Record> Tables::ReadAll(const std::string& prefix) {
  std::vector<Record> records;
  Scan(prefix, "", [&](std::string_view key, std::string_view value) {
    records.push_back(Read<Record>(key, value));
    return true;
  });
  return error_ ? std::vector<Record>() : records;
}

std::string Tables::Cluster() { return Get("cluster").value_or(""); }

void Tables::PutCluster(const std::string& identity) { batch_["cluster"] = identity; }

Entry Tables::GetEntry(const EntryKey& key) {
  const std::string row = RowOf(key);
  const std::optional<std::string> text = Get(row);
  return text ? Read<Entry>(row, *text) : Entry();
}

void Tables::PutEntry(const EntryKey& key, const Entry& entry) {
  batch_[RowOf(key)] = entry.stored.empty() ? std::nullopt : std::optional(Encode(entry));
}

void Tables::ForEachResidentEntry(const std::function<void(const EntryKey&, const Entry&)>& visit) {
  Scan("e/r/", "", [&](std::string_view row, std::string_view value) {
    visit(KeyOfRow(row), Read<Entry>(row, value));
    return true;
  });
}

std::vector<std::pair<EntryKey, Entry>> Tables::NextEntries(std::string& cursor, size_t limit) {
  std::vector<std::pair<EntryKey, Entry>> entries;
  Scan("e/", cursor, [&](std::string_view row, std::string_view value) {
    entries.emplace_back(KeyOfRow(row), Read<Entry>(row, value));
    return entries.size() < limit;
  });
  if (!entries.empty()) cursor = RowOf(entries.back().first);
  return entries;
}

bool Tables::IsBehind(const EntryKey& key, const std::string& cursor) { return RowOf(key) <= cursor; }

void Tables::PutHold(const Hold& hold) { batch_["h/" + std::to_string(hold.id)] = Encode(hold); }

void Tables::EraseHold(uint64_t id) { batch_["h/" + std::to_string(id)] = std::nullopt; }

std::vector<Hold> Tables::Holds() { return ReadAll<Hold>("h/"); }

void Tables::PutTotals(const std::string& ns, const Charge& totals) {
  batch_["t/" + ns] = totals.empty() ? std::nullopt : std::optional(Encode(totals));
}

void Tables::ForEachTotals(const std::function<void(const std::string&, const Charge&)>& visit) {
  Scan("t/", "", [&](std::string_view row, std::string_view value) {
    visit(std::string(row.substr(2)), Read<Charge>(row, value));
    return true;
  });
}

void Tables::PutPosition(const Position& position) { batch_["p/" + position.source.Id()] = Encode(position); }

void Tables::ErasePosition(const Source& source) { batch_["p/" + source.Id()] = std::nullopt; }

std::vector<Position> Tables::Positions() { return ReadAll<Position>("p/"); }

void Tables::Mark(const Object& object) { batch_[IndexRow(object)] = ""; }

void Tables::Unmark(const Object& object) { batch_[IndexRow(object)] = std::nullopt; }

std::vector<QualifiedName> Tables::Marked(const Source& source, const QualifiedName& after,
                                          const std::optional<QualifiedName>& last, size_t limit) {
  const std::string prefix = IndexPrefix(source);
  std::vector<QualifiedName> names;
  Scan(prefix, prefix + after, [&](std::string_view row, std::string_view /*value*/) {
    row.remove_prefix(prefix.size());
    if (last && row > *last) return false;
    names.emplace_back(row);
    return names.size() < limit;
  });
  return names;
}

}  // namespace fedquota::quota

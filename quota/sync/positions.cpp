#include "quota/sync/positions.h"

#include "quota/storage/codec.h"

namespace fedquota::quota {
namespace {

std::string IndexPrefix(const Source& source) { return "i/" + source.Id() + ' '; }
std::string PositionRow(const Source& source) { return "p/" + source.Id(); }
std::string IndexRow(const Object& object) { return IndexPrefix(object.source) + QualifiedNameOf(object); }

}  // namespace

void Positions::Put(const Position& position) { rows_->Put(PositionRow(position.source), Encode(position)); }

void Positions::Erase(const Source& source) { rows_->Put(PositionRow(source), std::nullopt); }

std::vector<Position> Positions::All() const { return rows_->ReadAll<Position>("p/"); }

void Positions::Mark(const Object& object) {
  const auto* work = object.As<Work>();
  rows_->Put(IndexRow(object), work != nullptr ? work->ns + '/' + work->entry : "");
}

std::optional<EntryKey> Positions::EntryOf(const Object& work) const {
  const std::optional<std::string> value = rows_->Get(IndexRow(work));
  if (!value) return std::nullopt;
  if (value->empty()) return KeyOf(work.source, work.ns, work.name);
  auto [ns, name] = SplitName(*value);
  return EntryKey{true, std::move(ns), std::move(name)};
}

void Positions::Unmark(const Object& object) { rows_->Put(IndexRow(object), std::nullopt); }

std::vector<QualifiedName> Positions::Marked(const Source& source, const QualifiedName& after,
                                             const std::optional<QualifiedName>& last, size_t limit) const {
  const std::string prefix = IndexPrefix(source);
  std::vector<QualifiedName> names;
  rows_->Scan(prefix, prefix + after, [&](std::string_view row, std::string_view /*value*/) {
    row.remove_prefix(prefix.size());
    if (last && row > *last) return false;
    names.emplace_back(row);
    return names.size() < limit;
  });
  return names;
}

}  // namespace fedquota::quota

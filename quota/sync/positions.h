#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "quota/storage/tables.h"

namespace fedquota::quota {

// How far one source's watch has got.
struct Position {
  Source source;
  Revision revision;        // empty while a list is under way
  std::string fingerprint;  // of the server and the rules that its objects were read with
  Revision latest{};        // of the newest object or event; unlike a bookmark's, every replica's watch reaches it
};

auto Fields(Is<Position> auto& v) { return std::tie(v.source, v.revision.text, v.fingerprint, v.latest.text); }

// The watches' rows. They share each batch with the ledger's, so a restart resumes where the entries are.
//
//   cluster                        which API server the store mirrors
//   i/<source> <namespace>/<name>  an object that some entry has; for a Work, the value names that entry
//   p/<source>                     a watch position
class Positions {
 public:
  explicit Positions(Rows& rows) : rows_(&rows) {}

  std::string Cluster() const { return rows_->Get("cluster").value_or(""); }
  void PutCluster(const std::string& identity) { rows_->Put("cluster", identity); }

  void Put(const Position& position);
  void Erase(const Source& source);
  std::vector<Position> All() const;

  void Mark(const Object& object);
  void Unmark(const Object& object);
  // The entry that has a Work of this name, if any.
  std::optional<EntryKey> EntryOf(const Object& work) const;
  // The first `limit` of a source's objects that come after `after`, up to and including `last`.
  std::vector<QualifiedName> Marked(const Source& source, const QualifiedName& after,
                                    const std::optional<QualifiedName>& last, size_t limit) const;

 private:
  Rows* rows_;
};

}  // namespace fedquota::quota

#pragma once

#include <deque>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "quota/ledger/ledger.h"
#include "quota/sync/listing.h"

namespace fedquota::quota {

enum class SourceState {
  kClosed,      // nothing watches the source; what is stored of it still counts
  kUnread,      // the source has to be listed before it can be trusted, or that list is under way
  kCatchingUp,  // the source's watch has resumed from the stored position
  kFailing,     // the source's lists and watches have failed for a while; what is stored of it still counts
  kCurrent,     // the ledger follows the source, also while it is listed again
  kAbsent,      // discovery has confirmed that the server does not serve the source
  kSkipped,     // the source cannot be read, and no limit depends on it
};

// What discovery says of a resource that has answered 404.
enum class Served { kYes, kNo, kUnknown };

// No watch reaches this revision, so a source that awaits it has to be listed.
inline const Revision kUnreachable{std::string(40, '9')};

// What the ledger has of one source, and how it comes by the rest. Each call does a bounded amount of work.
class SourceSync {
 public:
  SourceSync(Ledger& ledger, Rows& rows, Position position);

  SourceState state() const { return state_; }
  const Positions& index() const { return rows_; }
  const Position& position() const { return position_; }
  // Whether it need not be waited for at start-up.
  bool HasSynced() const { return state_ >= SourceState::kCurrent; }

  // Returns the revision to resume from, or an empty one if it must be listed. `server` is the server's a moment ago.
  Revision Open(const Source& source, const std::string& fingerprint, const Revision& server);
  void Close();
  // The store has been read again, and has this position, or none.
  void Reload(const Position* stored);
  // The server is another, or has been restored, so the position belongs to another history.
  void Invalidate();

  void Observe(std::span<const WatchEvent> events, const Revision& revision, Instant now);
  // Takes versions that the watch has shown already, with more known about them.
  void Amend(std::span<const WatchEvent> events, Instant now);
  // The server has ended a watch in which it had nothing to send.
  void CaughtUp();
  void Skip();
  // A list or a watch has failed. The source stays as it is for a few seconds, which cover a restart of one API server,
  // and is `then` failing or skipped.
  void Fail(Instant now, SourceState then);
  // The server has accepted a watch. That proves nothing until it sends something or ends it.
  void Connect() { connected_ = true; }
  // Whether something has failed, and nothing has worked since.
  bool HasFailed() const { return failing_since_.has_value(); }
  bool Live() const { return state_ == SourceState::kCurrent && connected_; }
  // Whether it has been current in this process. The ledger then has what it last showed.
  bool Known() const { return known_; }

  void RequestList() { wants_list_ = true; }
  bool wants_list() const { return wants_list_; }
  // A list is WillList before its first request and BeginList with the answer. For each page, call ComparePage until it
  // is done, then ObserveListed. Last, call EndList until it is done: it deletes what no page showed.
  void WillList();
  void BeginList();
  bool ComparePage(const std::vector<QualifiedName>& page, size_t limit);
  // Returns how many objects differ although the watch had passed their revision: that is drift.
  int ObserveListed(std::span<const WatchEvent> objects, Instant now);
  bool EndList(const Revision& revision, size_t limit, Instant now);
  // After a list that showed nothing: the source is not served.
  void MarkAbsent();

  // Another replica has seen this revision. It lags until its watch has too, or a list that is asked for later has
  // ended.
  void Await(const Revision& revision);
  bool Lags() const { return !awaited_.empty(); }
  bool Reached(const Revision& revision) const;
  // What a successor must have seen: all that this replica has, and all that it still waits for.
  Position ForSuccessor() const;
  // The latest of a member's claims, direct workloads and unpaid pods that have taken room under a limit, oldest first.
  // A successor that cannot reach the member may have missed them.
  struct Arrival {
    Object object;
    Instant at;
  };
  const std::deque<Arrival>& arrivals() const { return arrivals_; }

  // A check compares a list with the store while the watch goes on, and changes nothing. A real list ends it.
  struct Check {
    Listing listing;
    std::set<QualifiedName> differing;  // and not shown by the watch since the check began
    std::set<QualifiedName> shown;
  };
  std::optional<Check>& check() { return check_; }

 private:
  std::optional<Object> Apply(const WatchEvent& event, Instant now);
  void LeaveOtherEntry(const Object& work, Instant now);
  void NoteArrival(const WatchEvent& event, bool grew, Instant now);
  void BecomeCurrent();
  void MoveTo(const Revision& revision, bool store = true);

  Ledger& ledger_;
  const Rows& store_;
  Positions rows_;
  SourceState state_ = SourceState::kClosed;
  Position position_;
  std::string fingerprint_;  // that the next list is read with
  Revision server_;          // reaching it proves that the watch has caught up
  Revision seen_;            // everything up to it is in the ledger; a list that is under way leaves it as it is
  Revision awaited_;
  bool list_will_do_ = false;  // the list under way was asked for after awaited_ was known
  bool wants_list_ = false;
  bool connected_ = true;
  bool known_ = false;
  std::optional<Instant> failing_since_;
  std::deque<Arrival> arrivals_;
  bool finds_drift_ = false;  // the list under way is read by the same rules as the watch before it
  std::optional<Listing> listing_;
  std::optional<Check> check_;
};

}  // namespace fedquota::quota

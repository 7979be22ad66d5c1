#pragma once

#include <map>
#include <set>
#include <string>

#include "base/time.h"
#include "quota/consumer/entry.h"

namespace fedquota::quota {

// The Works whose last rewrite this replica has refused, so that their members keep what they had. Karmada's retries
// tell a successor. Nothing announces that Karmada has given one up, so each is forgotten once a retry is overdue.
class StuckWorks {
 public:
  void Refuse(const EntryKey& key, const Work& work, Instant now);
  // Karmada has not rewritten it within the write window, for whatever reason.
  void NoteOverdue(const EntryKey& key, const std::string& cluster, Instant now);
  void Admit(const EntryKey& key, const Work& work);
  // After a change of an override in the namespace, Karmada tries again at once.
  void Forget(const std::string& ns);
  void Expire(Instant now);

  // The clusters of an entry's stuck Works. One that was refused with no override passes once the scheduler has
  // followed, so `for_good` leaves those out.
  std::set<std::string> Of(const EntryKey& key, bool for_good) const;

 private:
  struct Refusal {
    Instant first;
    Instant until;
    bool overridden = false;
  };

  std::map<EntryKey, std::map<std::string, Refusal>> refusals_;  // by cluster
};

}  // namespace fedquota::quota

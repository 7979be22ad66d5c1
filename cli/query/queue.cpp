#include "cli/query/queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <queue>
#include <set>

#include "base/text.h"
#include "cli/query/figures.h"
#include "cli/terminal.h"
#include "kube/timestamps.h"
#include "quota/model/resource_names.h"
#include "quota/queue/listing.h"
#include "quota/queue/order.h"
#include "quota/queue/timetable.h"

namespace fedquota::cli {
namespace {

using quota::Ticket;
using std::chrono::system_clock;

std::string Age(int64_t seconds) {
  if (seconds < 120) return fmt::format("{}s", seconds);
  return seconds < 7200 ? fmt::format("{}m", seconds / 60) : fmt::format("{}h", seconds / 3600);
}

void PrintQueue(const Json& items) {
  Table table({"LINE", "PLACE", "NAMESPACE", "WORKLOAD", "PRIORITY", "AGE", "NEED", "STARTS BY", "WAITS FOR"});
  for (const Json& item : items) {
    const std::string cluster = TextAt(item, {"cluster"});
    Json need = Json::object();
    for (const auto& amount : At(item, {"need"}).items()) {
      if (amount.key().starts_with("requests.")) need[amount.key().substr(amount.key().find('.') + 1)] = amount.value();
    }
    table.Add({Cell(item, "line"), Cell(item, "place"), Cell(item, "namespace"),
               Cell(item, "kind") + '/' + Cell(item, "name") + (cluster.empty() ? "" : " on " + Printable(cluster)),
               Cell(item, "priority"), Age(item["waitingSeconds"]), Pairs(need),
               Cell(item, "latestStart", At(item, {"place"}).is_null() ? "-" : "unknown"),
               Cell(item, "waitsFor") + (At(item, {"takenBack"}) == true ? " (taken back)" : "")});
  }
  std::cout << table.Render();
}

// Of what waits, or is on its way into the queue or out of it.
std::vector<Ticket> TicketsOf(const quota::Ledger& books) {
  std::vector<Ticket> tickets;
  for (const quota::EntryKey& key : books.queue_index()) {
    std::optional<Ticket> ticket = TicketOf(books, key, books.Get(key));
    if (ticket && IsListed(books, *ticket)) tickets.push_back(std::move(*ticket));
  }
  return tickets;
}

// Moves each item forward by those before it that have left the line since it was published.
void CloseUp(Json& items, const Json& published) {
  const auto name_of = [](const Json& item) { return TextAt(item, {"namespace"}) + '/' + TextAt(item, {"binding"}); };
  std::set<std::string> waiting;
  for (const Json& item : items) {
    if (!At(item, {"place"}).is_null()) waiting.insert(name_of(item));
  }
  std::vector<int64_t> vacant;
  for (const Json& item : ItemsAt(published, {"items"})) {
    if (!At(item, {"place"}).is_null() && !waiting.contains(name_of(item)))
      vacant.push_back(IntegerIn(TextAt(item, {"place"})));
  }
  for (Json& item : items) {
    if (At(item, {"place"}).is_null()) continue;
    const int64_t place = IntegerIn(TextAt(item, {"place"}));
    item["place"] = place - std::ranges::count_if(vacant, [&](int64_t one) { return one < place; });
  }
}

// A team's line as the leader has published it, with the namespace's own workloads as they are now. A workload that has
// come since is last.
Json WithTeam(const Json& own, const Snapshot& snapshot) {
  const Json& published = snapshot.team_queue();
  std::map<std::string, Json> unlisted;
  for (const Json& item : own) unlisted[item["binding"]] = item;
  Json items = Json::array();
  for (const Json& item : ItemsAt(published, {"items"})) {
    const bool ours = TextAt(item, {"namespace"}) == snapshot.ns();
    const auto known = ours ? unlisted.extract(TextAt(item, {"binding"})) : decltype(unlisted)::node_type();
    // The caller may be unable to read the member that a direct workload is on.
    if (ours && !known && (At(item, {"cluster"}).is_null() || snapshot.clients().contains(TextAt(item, {"cluster"}))))
      continue;
    // A stand-in does not show which Budget above is the bound.
    const bool current = known && (known.mapped()["state"] != At(item, {"state"}) || snapshot.budget_views().empty());
    items.push_back(current ? known.mapped() : item);
    if (current && !items.back()["place"].is_null() && !At(item, {"place"}).is_null())
      items.back().update({{"place", item["place"]}, {"latestStart", At(item, {"latestStart"})}});
  }
  int64_t last = 0;
  for (const Json& item : ItemsAt(published, {"items"})) last = std::max(last, IntegerIn(TextAt(item, {"place"})));
  for (const Json& item : items) last = std::max(last, IntegerIn(TextAt(item, {"place"})));
  for (Json item : own) {
    if (!unlisted.contains(item["binding"])) continue;
    const int64_t place = IntegerIn(TextAt(published, {"places", item["binding"].get<std::string>()}));
    if (!item["place"].is_null()) item["place"] = last = place > 0 ? place : last + 1;
    item["latestStart"] = nullptr;
    items.push_back(std::move(item));
  }
  CloseUp(items, published);
  return items;
}

}  // namespace

std::map<std::string, int> WaitingByNamespace(const WhatIf& ledger) {
  std::map<std::string, int> waiting;
  for (const Ticket& ticket : TicketsOf(ledger.ledger())) {
    if (HasPlace(ticket)) ++waiting[ticket.ns()];
  }
  return waiting;
}

Json QueueJson(Snapshot& snapshot) {
  const WhatIf& ledger = snapshot.ledger();
  const quota::Ledger& books = ledger.ledger();
  const auto judge = [&](const quota::Write& write) { return ledger.Evaluate(write); };
  // By cohort, and then by line.
  std::map<std::string, std::map<std::string, std::map<quota::Rank, Ticket>>> cohorts;
  for (Ticket& ticket : TicketsOf(books)) {
    if (!snapshot.has_priorities()) ticket.rank.priority = ticket.parking().priority;
    cohorts[CohortOf(books, ticket.ns())][ticket.line].emplace(ticket.rank, ticket);
  }
  Json items = Json::array();
  for (auto& [cohort, lines] : cohorts) {
    std::map<std::string, int> places;
    quota::Timetable timetable(books, lines.begin()->second.begin()->first.key.ns);
    using Head = std::pair<quota::Contender, std::string>;  // with its line
    const auto later = [](const Head& a, const Head& b) { return GoesBefore(b.first, a.first); };
    std::priority_queue<Head, std::vector<Head>, decltype(later)> heads;
    for (const auto& [name, line] : lines) heads.emplace(ContenderOf(books, line.begin()->second), name);
    while (!heads.empty()) {
      const std::string name = heads.top().second;
      heads.pop();
      std::map<quota::Rank, Ticket>& line = lines.at(name);
      const Ticket ticket = std::move(line.extract(line.begin()).mapped());
      items.push_back(ListingOf(books, ticket, HasPlace(ticket) ? ++places[name] : 0, judge, timetable.Start(ticket)));
      if (!line.empty()) heads.emplace(ContenderOf(books, line.begin()->second), name);
    }
  }
  if (!snapshot.team_queue().is_null()) items = WithTeam(items, snapshot);
  const auto now = std::chrono::time_point_cast<std::chrono::milliseconds>(system_clock::now());
  for (Json& item : items) {
    const auto since = std::min(ParseTimestamp(TextAt(item, {"since"})).value_or(now), now);
    item["since"] = kube::FormatTimestamp(since);
    item["waitingSeconds"] = std::chrono::floor<std::chrono::seconds>(now - since).count();
  }
  return items;
}

int RunQueue(const QueryOptions& options) {
  Snapshot snapshot;
  const kube::Result<> read =
      snapshot.Connect(options)
          .and_then([&] { return snapshot.ReadScripts(); })
          .and_then([&] { return snapshot.ReadNamespace(options.all_namespaces ? "" : snapshot.ns()); })
          .and_then([&] { return snapshot.ReadQueue(options.all_namespaces); });
  if (!read) return Fail(read.error().message);
  snapshot.EstimateOtherNamespaces();
  snapshot.WarnOfGaps();
  const Json items = QueueJson(snapshot);
  if (options.output != "table") {
    PrintStructured({{"items", items}, {"unread", snapshot.gaps()}}, options.output);
  } else if (items.empty()) {
    PrintLine(options.all_namespaces ? "Nothing waits." : "Nothing waits in namespace " + snapshot.ns() + '.');
  } else {
    PrintQueue(items);
    const int64_t more = IntegerIn(TextAt(snapshot.team_queue(), {"length"})) - std::ssize(items);
    if (more > 0 && items.size() >= quota::kMaxListed)
      PrintLine(fmt::format("{} more wait in the team's other namespaces.", more));
  }
  return kSuccess;
}

}  // namespace fedquota::cli

#include "cli/query/queue.h"

#include <fmt/format.h>

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <queue>

#include "base/text.h"
#include "cli/query/figures.h"
#include "cli/terminal.h"
#include "kube/timestamps.h"
#include "quota/model/resource_names.h"
#include "quota/queue/order.h"

namespace fedquota::cli {
namespace {

using quota::Stage;
using quota::Ticket;
using std::chrono::system_clock;

std::string StateOf(const Ticket& ticket) {
  if (ticket.stage == Stage::kLeaving) return "leaving";
  if (ticket.spec().Parked()) return "waiting";
  return ticket.spec().parking->unplaceable ? "unplaceable" : "scheduling";
}

std::string WaitsFor(const Ticket& ticket, const std::vector<quota::Shortfall>& shortfalls) {
  if (ticket.stage == Stage::kLeaving) return "its Works to go";
  if (!ticket.spec().Parked())
    return ticket.spec().parking->unplaceable ? "a cluster that fits" : "Karmada's scheduler";
  std::vector<std::string> parts;
  for (const quota::Shortfall& shortfall : shortfalls) {
    for (const quota::Shortfall::Figures& figures : shortfall.exceeded) {
      parts.push_back(fmt::format("{}={} more in {}{}", figures.limit.key,
                                  quota::FormatAmount(figures.limit.resource, figures.Missing()),
                                  shortfall.id.ToString(), figures.hopeless ? ", which needs a higher limit" : ""));
    }
  }
  return parts.empty() ? "its turn" : Join(parts, "; ");
}

Json ItemOf(const WhatIf& ledger, const Ticket& ticket, const std::string& line, int place) {
  const auto judge = [&](const quota::Write& write) { return ledger.Evaluate(write); };
  const std::vector<quota::Shortfall> shortfalls = ticket.stage == Stage::kWaiting
                                                       ? Denying(TryPlacing(ledger.ledger(), ticket, judge))
                                                       : std::vector<quota::Shortfall>();
  return {{"namespace", ticket.ns()},
          {"kind", ticket.spec().bound.kind},
          {"name", ticket.spec().bound.name},
          {"binding", ticket.binding.name},
          {"line", line},
          {"place", place > 0 ? Json(place) : Json()},
          {"state", StateOf(ticket)},
          {"priority", ticket.rank.priority},
          {"since", kube::FormatTimestamp(system_clock::from_time_t(
                        std::min<int64_t>(ticket.since, system_clock::to_time_t(system_clock::now()))))},
          {"waitingSeconds", std::max<int64_t>(system_clock::to_time_t(system_clock::now()) - ticket.since, 0)},
          {"takenBack", ticket.taken_back()},
          {"need", AmountsJson(ByResource(ticket.need))},
          {"waitsFor", WaitsFor(ticket, shortfalls)},
          {"shortfalls", ShortfallsJson(shortfalls)}};
}

std::string Age(int64_t seconds) {
  if (seconds < 120) return fmt::format("{}s", seconds);
  return seconds < 7200 ? fmt::format("{}m", seconds / 60) : fmt::format("{}h", seconds / 3600);
}

void PrintQueue(const Json& items) {
  Table table({"LINE", "PLACE", "NAMESPACE", "WORKLOAD", "PRIORITY", "AGE", "NEED", "WAITS FOR"});
  for (const Json& item : items) {
    Json need = Json::object();
    for (const auto& amount : item["need"].items()) {
      if (amount.key().starts_with("requests.")) need[amount.key().substr(amount.key().find('.') + 1)] = amount.value();
    }
    table.Add({Cell(item, "line"), Cell(item, "place"), Cell(item, "namespace"),
               Cell(item, "kind") + '/' + Cell(item, "name"), Cell(item, "priority"), Age(item["waitingSeconds"]),
               Pairs(need), Cell(item, "waitsFor") + (item["takenBack"] == true ? " (taken back)" : "")});
  }
  std::cout << table.Render();
}

// Of what waits, or is on its way into the queue or out of it.
std::vector<Ticket> TicketsOf(const quota::Ledger& books) {
  std::vector<Ticket> tickets;
  for (const quota::EntryKey& key : books.queue_index()) {
    std::optional<Ticket> ticket = TicketOf(books, key, books.Get(key));
    if (ticket && ticket->stage != Stage::kPlaced && ticket->stage != Stage::kHeldBack &&
        (ticket->spec().Parked() || Queues(books, *ticket)))
      tickets.push_back(std::move(*ticket));
  }
  return tickets;
}

}  // namespace

std::map<std::string, int> WaitingByNamespace(const WhatIf& ledger) {
  std::map<std::string, int> waiting;
  for (const Ticket& ticket : TicketsOf(ledger.ledger())) {
    if (StateOf(ticket) == "waiting") ++waiting[ticket.ns()];
  }
  return waiting;
}

Json QueueJson(const WhatIf& ledger) {
  const quota::Ledger& books = ledger.ledger();
  // By cohort, and then by line.
  std::map<std::string, std::map<std::string, std::map<quota::Rank, Ticket>>> cohorts;
  for (const Ticket& ticket : TicketsOf(books)) {
    const quota::Node* line = LineOf(books, ticket.ns());
    cohorts[CohortOf(books, ticket.ns())][line != nullptr ? line->terms.id.ToString() : ticket.ns()].emplace(
        ticket.rank, ticket);
  }
  Json items = Json::array();
  for (auto& [cohort, lines] : cohorts) {
    std::map<std::string, int> places;
    using Head = std::pair<quota::Contender, std::string>;  // with its line
    const auto later = [](const Head& a, const Head& b) { return GoesBefore(b.first, a.first); };
    std::priority_queue<Head, std::vector<Head>, decltype(later)> heads;
    for (const auto& [name, line] : lines) heads.emplace(ContenderOf(books, line.begin()->second), name);
    while (!heads.empty()) {
      const std::string name = heads.top().second;
      heads.pop();
      std::map<quota::Rank, Ticket>& line = lines.at(name);
      const Ticket ticket = std::move(line.extract(line.begin()).mapped());
      items.push_back(ItemOf(ledger, ticket, name, StateOf(ticket) == "waiting" ? ++places[name] : 0));
      if (!line.empty()) heads.emplace(ContenderOf(books, line.begin()->second), name);
    }
  }
  return items;
}

int RunQueue(const QueryOptions& options) {
  Snapshot snapshot;
  const kube::Result<> read =
      snapshot.Connect(options)
          .and_then([&] { return snapshot.ReadScripts(); })
          .and_then([&] { return snapshot.ReadPriorities(); })
          .and_then([&] { return snapshot.ReadNamespace(options.all_namespaces ? "" : snapshot.ns()); });
  if (!read) return Fail(read.error().message);
  snapshot.EstimateOtherNamespaces();
  snapshot.WarnOfGaps();
  const Json items = QueueJson(snapshot.ledger());
  if (options.output != "table") {
    PrintStructured({{"items", items}, {"unread", snapshot.gaps()}}, options.output);
  } else if (items.empty()) {
    PrintLine(options.all_namespaces ? "Nothing waits." : "Nothing waits in namespace " + snapshot.ns() + '.');
  } else {
    PrintQueue(items);
  }
  return kSuccess;
}

}  // namespace fedquota::cli

#include "quota/model/timesheet.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

namespace fedquota::quota {

namespace {

constexpr int kLogFormat = 1;
constexpr size_t kMaxOtherKeys = 16;
constexpr double kMillisInHour = 1000.0 * kSecondsInHour;
constexpr std::array kFigures = {&Use::own, &Use::all, &Use::borrowed, &Use::owned, &Use::repeated};

void AddTimes(const Use& use, double factor, Use& sum) {
  for (const auto figure : kFigures) sum.*figure += use.*figure * factor;
}

double ShareIn(const Stretch& piece, const Stretch& time) {
  if (piece.from >= time.from && piece.to <= time.to) return 1;
  const int64_t overlap = std::min(piece.to, time.to) - std::max(piece.from, time.from);
  return overlap > 0 ? static_cast<double>(overlap) / static_cast<double>(piece.to - piece.from) : 0;
}

void Widen(Stretch& time, const Stretch& more) { time = {std::min(time.from, more.from), std::max(time.to, more.to)}; }

// Whole numbers are written without a fraction, and others to less than a millisecond of one unit.
Json Figure(double number) {
  const double rounded = std::round(number * 1e9) / 1e9;
  return rounded == std::floor(rounded) && rounded < 1e15 ? Json(std::llround(rounded)) : Json(rounded);
}

}  // namespace

uint32_t Timesheet::NumberOf(const std::string& key) {
  const auto [number, is_new] = numbers_.try_emplace(key, keys_.size());
  if (is_new) keys_.push_back(key);
  return number->second;
}

void Timesheet::Add(Piece& piece, const std::string& key, const Use& use, double hours, size_t most_keys) {
  const auto known =
      std::ranges::find(piece.hours, key, [&](const auto& item) -> const std::string& { return keys_[item.first]; });
  if (known != piece.hours.end()) return AddTimes(use, hours, known->second);
  if (piece.hours.size() < most_keys) AddTimes(use, hours, piece.hours.emplace_back(NumberOf(key), Use()).second);
}

void Timesheet::Book(const BudgetUse& use, Stretch time) {
  while (time.from < time.to && !(use.named.empty() && use.others.empty())) {
    const int64_t day = time.from / kMillisInDay;
    const TimeSpan local = PeriodAround(time.from / 1000, CalendarUnit::kDay, use.zone);
    const Stretch part{time.from,
                       std::min({time.to, (day + 1) * kMillisInDay, std::max(local.to * 1000, time.from + 1000)})};
    std::vector<Piece>& pieces = days_.try_emplace(day, Day{part}).first->second.budgets[use.name];
    const auto same =
        std::ranges::find_if(pieces, [&](const Piece& piece) { return local.Has(piece.time.from / 1000); });
    Piece& piece = same != pieces.end() ? *same : pieces.emplace_back(Piece{part});
    Widen(piece.time, part);
    const double hours = static_cast<double>(part.to - part.from) / kMillisInHour;
    for (const auto& [key, figures] : use.named) Add(piece, key, figures, hours, SIZE_MAX);
    for (const auto& [key, figures] : use.others) Add(piece, key, figures, hours, use.named.size() + kMaxOtherKeys);
    time.from = part.to;
  }
}

void Timesheet::Decay(const BudgetUse& use, int64_t millis) {
  if (use.half_life == 0) return void(borrowing_.erase(use.name));
  const double kept = std::exp2(-static_cast<double>(millis) / 1000 / static_cast<double>(use.half_life));
  std::map<std::string, double>& past = borrowing_[use.name];
  for (auto& [key, borrowed] : past) borrowed *= kept;
  for (const auto& [key, figures] : use.named) {
    if (figures.borrowed > 0) past[key] += figures.borrowed * (1 - kept);
  }
  if (past.empty()) borrowing_.erase(use.name);
}

std::vector<int64_t> Timesheet::Close(Stretch time, const std::map<std::string, std::string>& flavors) {
  std::vector<int64_t> closed;
  while (time.from < time.to) {
    const int64_t number = closed.emplace_back(time.from / kMillisInDay);
    const Stretch part{time.from, std::min(time.to, (number + 1) * kMillisInDay)};
    Day& day = days_.try_emplace(number, Day{part}).first->second;
    day.time = {std::min(day.time.from, part.from), part.to};
    for (const auto& [key, resource] : flavors) day.flavors[key] = resource;
    if (latest_ != number) day.sequence = latest_ && days_.contains(*latest_) ? days_.at(*latest_).sequence + 1 : 1;
    latest_ = number;
    time.from = part.to;
  }
  return closed;
}

double Timesheet::SpentSince(const std::string& budget, const std::string& key, int64_t seconds) const {
  const auto number = numbers_.find(key);
  if (number == numbers_.end()) return 0;
  double spent = 0;
  for (auto day = days_.lower_bound(seconds / kSecondsInDay); day != days_.end(); ++day) {
    const auto pieces = day->second.budgets.find(budget);
    if (pieces == day->second.budgets.end()) continue;
    for (const Piece& piece : pieces->second) {
      const auto found = std::ranges::find(piece.hours, number->second, &std::pair<uint32_t, Use>::first);
      if (found != piece.hours.end()) spent += found->second.all * ShareIn(piece.time, {seconds * 1000, INT64_MAX});
    }
  }
  return spent;
}

std::map<std::string, std::map<std::string, Use>> Timesheet::Within(Stretch time) const {
  std::map<std::string, std::map<std::string, Use>> sums;
  for (auto day = days_.lower_bound(time.from / kMillisInDay);
       day != days_.end() && day->first * kMillisInDay < time.to; ++day) {
    for (const auto& [budget, pieces] : day->second.budgets) {
      for (const Piece& piece : pieces) {
        const double share = ShareIn(piece.time, time);
        if (share == 0) continue;
        for (const auto& [key, use] : piece.hours) AddTimes(use, share, sums[budget][keys_[key]]);
      }
    }
  }
  return sums;
}

Json Timesheet::SpecOf(int64_t day) const {
  const Day& stored = days_.at(day);
  Json spec = {{"format", kLogFormat},          {"sequence", stored.sequence}, {"from", stored.time.from},
               {"through", stored.time.to},     {"flavors", stored.flavors},   {"budgets", Json::array()},
               {"pastBorrowing", Json::array()}};
  for (const auto& [budget, pieces] : stored.budgets) {
    for (const Piece& piece : pieces) {
      Json hours = Json::object();
      for (const auto& [key, use] : piece.hours) {
        for (const auto figure : kFigures) hours[keys_[key]].push_back(Figure(use.*figure));
      }
      spec["budgets"].push_back(
          {{"name", budget}, {"from", piece.time.from}, {"to", piece.time.to}, {"hours", std::move(hours)}});
    }
  }
  for (const auto& [budget, past] : borrowing_) spec["pastBorrowing"].push_back({{"name", budget}, {"amounts", past}});
  return spec;
}

Result<int64_t> Timesheet::Load(const Json& spec) try {
  if (spec.at("format") != kLogFormat)
    return Failure("it has format " + TextAt(spec, {"format"}) + ", from a newer fedquota");
  Day day{{spec.at("from"), spec.at("through")}, spec.at("sequence"), spec.value("flavors", Json::object())};
  for (const Json& item : ItemsAt(spec, {"budgets"})) {
    Piece& piece = day.budgets[item.at("name")].emplace_back(Piece{{item.at("from"), item.at("to")}});
    for (const auto& hours : item.at("hours").items()) {
      Use& use = piece.hours.emplace_back(NumberOf(hours.key()), Use()).second;
      for (size_t i = 0; i < kFigures.size(); ++i)
        use.*kFigures.at(i) = std::max(hours.value().at(i).get<double>(), 0.0);
    }
  }
  const int64_t number = day.time.from / kMillisInDay;
  if (!latest_ || day.sequence >= days_.at(*latest_).sequence) {
    Borrowing borrowing;
    for (const Json& item : ItemsAt(spec, {"pastBorrowing"})) item.at("amounts").get_to(borrowing[item.at("name")]);
    borrowing_ = std::move(borrowing);
    latest_ = number;
  }
  days_.insert_or_assign(number, std::move(day));
  return number;
} catch (const Json::exception& error) {
  return Failure(std::string("it is damaged: ") + error.what());
}

}  // namespace fedquota::quota

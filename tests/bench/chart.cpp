#include <iomanip>
#include <sstream>

#include "tests/bench/report.h"

namespace fedquota::bench {
namespace {

constexpr int kLabelWidth = 200;
constexpr int kPanelWidth = 230;
constexpr int kLongestBar = 170;
constexpr int kTop = 40;
constexpr int kRowHeight = 28;

void DrawPanel(std::ostream& svg, const Figures& peers, int panel, const char* title, const char* figure,
               int decimals) {
  const int left = kLabelWidth + panel * kPanelWidth;
  double most = 1e-9;
  for (const Figures& peer : peers) most = std::max(most, peer.value(figure, 0.0));
  svg << "<text x='" << left << "' y='24' font-weight='bold'>" << title << "</text>\n";
  int top = kTop - kRowHeight;
  for (const auto& peer : peers.items()) {
    top += kRowHeight;
    if (!peer.value().contains(figure)) continue;
    const double value = peer.value()[figure];
    const int width = static_cast<int>(std::max(value, 0.0) / most * kLongestBar);
    svg << "<rect x='" << left << "' y='" << top << "' width='" << width << "' height='18' fill='"
        << (peer.key().starts_with("fedquota") ? "#1f6feb" : "#9aa4af") << "'/><text x='" << left + width + 6 << "' y='"
        << top + 14 << "'>" << std::fixed << std::setprecision(decimals) << value << "</text>\n";
  }
}

}  // namespace

std::string DrawChart(const Figures& peers) {
  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << kLabelWidth + 3 * kPanelWidth << "' height='"
      << kTop + kRowHeight * peers.size() + 6 << "' font-family='sans-serif' font-size='13' fill='#1f2328'>\n"
      << "<title>Creating ResourceBindings through a real API server</title>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n";
  int baseline = kTop + 14;
  for (const auto& peer : peers.items()) {
    svg << "<text x='" << kLabelWidth - 12 << "' y='" << baseline << "' text-anchor='end'>" << peer.key()
        << "</text>\n";
    baseline += kRowHeight;
  }
  DrawPanel(svg, peers, 0, "Added to the median, ms", "added_ms", 2);
  DrawPanel(svg, peers, 1, "p99 of a write, ms", "p99_ms", 1);
  DrawPanel(svg, peers, 2, "Writes a second, 64 clients", "burst_per_second", 0);
  svg << "</svg>\n";
  return svg.str();
}

}  // namespace fedquota::bench

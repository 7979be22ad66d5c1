#include "tests/support/browser.h"

#include <unistd.h>

#include <stdexcept>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {

namespace {

// The page under test allows no script, so a second page holds it and looks at it.
constexpr const char* kOnlooker = R"html(<!doctype html><meta charset="utf-8"><pre></pre>
<script>
function look(frame) {
  const page = frame.contentDocument, charts = {};
  for (const figure of page.querySelectorAll("figure")) {
    const heading = figure.parentElement.previousElementSibling.previousElementSibling.innerText;
    const lines = [...figure.querySelectorAll("line")].map(line => line.getBoundingClientRect().top);
    charts[heading + ": " + figure.querySelector("figcaption").innerText] =
        figure.querySelector(".amount").getBoundingClientRect().height / (Math.max(...lines) - Math.min(...lines));
  }
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    tags: [...new Set([...page.querySelectorAll("*")].map(element => element.localName))],
    charts,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    loaded: frame.contentWindow.performance.getEntriesByType("resource").length,
  }).replace(/[^ -~]|[<>&]/g, c => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
}
</script>
<iframe src="page.html" onload="look(this)" height="900" width=)html";

}  // namespace

Json Browse(const std::string& page, int width) {
  const TempDir dir;
  dir.Write("page.html", page);
  // No name resolves, so the browser calls nobody.
  Arguments command = {"timeout",
                       "120",
                       "chromium",
                       "--headless",
                       "--disable-gpu",
                       "--disable-background-networking",
                       "--disable-component-update",
                       "--no-first-run",
                       "--no-proxy-server",
                       "--host-resolver-rules=MAP * ~NOTFOUND",
                       "--allow-file-access-from-files",
                       "--user-data-dir=" + dir / "profile",
                       "--dump-dom",
                       "file://" + dir.Write("onlooker.html", kOnlooker + std::to_string(width) + "></iframe>")};
  // Chromium does not start as root without this.
  if (geteuid() == 0) command.emplace_back("--no-sandbox");
  const Outcome outcome = RunProgram(command, "", {{"HOME", dir / "home"}});
  const size_t begin = outcome.out.find("<pre>{");
  if (begin == std::string::npos) throw std::runtime_error("Chromium has not shown the page: " + outcome.err);
  return Json::parse(outcome.out.substr(begin + 5, outcome.out.find("</pre>") - begin - 5));
}

}  // namespace fedquota::test

// VirtualMachine and VirtualMachineInstance, of KubeVirt. Each runs in one pod, sized as its stock configuration does
// it.

#include <algorithm>

#include "base/text.h"
#include "quota/cost/kinds/jvm_size.h"
#include "quota/cost/kinds/rules.h"

namespace fedquota::quota {
namespace {

constexpr Quantity kLauncherStorage = Quantity::Of(50'000'000);

struct Machine {
  Field spec;
  Field domain = spec.Require("domain");
  Field devices = domain["devices"];
  Container asked = ReadResources(domain["resources"]);
  bool dedicated = domain["cpu"]["dedicatedCpuPlacement"].Flag();

  std::optional<Quantity> Asked(const std::string& name) const {
    if (asked.requests.contains(name)) return asked.requests.at(name);
    return asked.limits.contains(name) ? std::optional(asked.limits.at(name)) : std::nullopt;
  }
  bool Guaranteed() const {
    const auto equal = [&](const std::string& name) {
      return asked.limits.contains(name) && Asked(name) == asked.limits.at(name);
    };
    return dedicated || (equal("cpu") && equal("memory"));
  }
};

bool UnlessOff(const Field& flag) { return !flag || flag.Flag(); }

int64_t VirtualCpus(const Machine& machine) {
  std::optional<int64_t> count;
  for (const char* level : {"sockets", "cores", "threads"}) {
    if (const int64_t given = machine.domain["cpu"][level].Count().value_or(0); given > 0)
      count = Product(count.value_or(1), given);
  }
  const ResourceList& limits = machine.asked.limits;
  const Quantity cpu = limits.contains("cpu") ? limits.at("cpu") : machine.Asked("cpu").value_or(Quantity::Of(1));
  return count.value_or(std::max<int64_t>(cpu.CeilDivide(Quantity::Of(1)), 1));
}

// Ten virtual CPUs share one, unless they are dedicated or it asks for more.
void SizeCpu(const Machine& machine, Container& compute) {
  const Quantity threads = Quantity::Of(VirtualCpus(machine)) +
                           Quantity::Of(machine.domain["ioThreads"]["supplementalPoolThreadCount"].Count().value_or(0));
  compute.requests["cpu"] = machine.Asked("cpu").value_or(threads.Times(Quantity::Milli(100)));
  if (!machine.dedicated) return;
  compute.requests["cpu"] = compute.limits["cpu"] =
      threads + Quantity::Of(machine.domain["cpu"]["isolateEmulatorThread"].Flag() ? 1 : 0);
}

// Page tables, the launcher's processes, and what some devices take.
Quantity Overhead(const Machine& machine, Quantity memory) {
  const Field& devices = machine.devices;
  const bool passes_through = !devices["gpus"].Items().empty() || !devices["hostDevices"].Items().empty() ||
                              std::ranges::any_of(devices["interfaces"].Items(),
                                                  [](const Field& one) { return static_cast<bool>(one["sriov"]); });
  const int probes = (machine.spec["livenessProbe"]["exec"] ? 1 : 0) + (machine.spec["readinessProbe"]["exec"] ? 1 : 0);
  int64_t mebibytes = 248 + 10 * probes;
  for (const auto& [applies, more] : {std::pair{UnlessOff(devices["autoattachGraphicsDevice"]), 32},
                                      {machine.spec["architecture"].Text() == "arm64", 128},
                                      {passes_through, 1024},
                                      {machine.Guaranteed(), 100},
                                      {static_cast<bool>(devices["tpm"]), 53},
                                      {static_cast<bool>(machine.domain["launchSecurity"]["sev"]), 256},
                                      {probes > 0, 100}}) {
    mebibytes += applies ? more : 0;
  }
  return kMebibyte.Times(mebibytes) + kMebibyte.Times(8).Times(VirtualCpus(machine)) +
         Quantity::Of(memory.FloorDivide(Quantity::Of(512))) +
         machine.domain["memory"]["reservedOverhead"]["addedOverhead"].Amount().value_or(Quantity());
}

void SizeMemory(const Machine& machine, Container& compute) {
  const Field page = machine.domain["memory"]["hugepages"]["pageSize"];
  const std::optional<Quantity> guest = machine.domain["memory"]["guest"].Amount();
  const Quantity memory = machine.Asked("memory").value_or(guest.value_or(page.Amount().value_or(Quantity())));
  const Quantity overhead = Overhead(machine, memory);
  const Quantity in_pages = page ? std::min(memory, guest.value_or(memory)) : Quantity();
  if (page) compute.limits["hugepages-" + page.Text()] = in_pages;
  const bool overcommits = !page && machine.domain["resources"]["overcommitGuestOverhead"].Flag();
  compute.requests["memory"] = memory.Beyond(in_pages) + (overcommits ? Quantity() : overhead);
  if (machine.dedicated) compute.limits["memory"] = memory;
  if (compute.limits.contains("memory"))
    compute.limits["memory"] = compute.limits["memory"].Beyond(in_pages) + overhead;
}

PodShape Launcher(const Machine& machine) {
  Container compute = machine.asked;
  compute.name = "compute";
  SizeCpu(machine, compute);
  SizeMemory(machine, compute);
  compute.requests["ephemeral-storage"] += kLauncherStorage;
  if (compute.limits.contains("ephemeral-storage")) compute.limits["ephemeral-storage"] += kLauncherStorage;
  compute.limits["devices.kubevirt.io/kvm"] = Quantity::Of(1);
  for (const char* list : {"gpus", "hostDevices"}) {
    for (const Field& device : machine.devices[list].Items()) {
      if (device["deviceName"]) compute.limits[device["deviceName"].Text()] += Quantity::Of(1);
    }
  }

  PodShape shape;
  shape.priority_class = machine.spec["priorityClassName"].Text();
  shape.nodes.Overlay(machine.spec);
  shape.containers = {std::move(compute)};
  const auto add = [&](const char* name, const ResourceList& requests, const ResourceList& limits) {
    shape.containers.push_back({name, machine.Guaranteed() ? limits : requests, limits});
  };
  if (UnlessOff(machine.devices["autoattachSerialConsole"]) && UnlessOff(machine.devices["logSerialConsole"])) {
    add("guest-console-log", Sized("5m", "35M"), Sized("15m", "60M"));
  }
  for (size_t i = machine.devices["filesystems"].Items().size(); i > 0; --i)
    add("virtiofs", Sized("10m", "1M"), Sized("100m", "80M"));
  CheckContainers(machine.devices, shape);
  for (const Field& claim : machine.spec["resourceClaims"].Items()) {
    if (const Field name = claim["resourceClaimTemplateName"]) shape.claim_templates.push_back(name.Text());
  }
  return shape;
}

}  // namespace

void ReadVirtualMachineInstance(const Subject& subject, Workload& workload, Findings& findings) {
  workload.sets.push_back(PricePods("virt-launcher", 1, Launcher({subject.Spec()}), findings));
  const std::string phase = subject.status["phase"].Text();
  if (phase == "Succeeded" || phase == "Failed") Finish(workload);
}

// With the strategy Manual it can be started without a write to its spec, so only Halted frees its room.
void ReadVirtualMachine(const Subject& subject, Workload& workload, Findings& findings) {
  const Field spec = subject.Spec();
  workload.sets.push_back(
      PricePods("virt-launcher", 1, Launcher({spec.Require("template").Require("spec")}), findings));
  if (spec["instancetype"])
    workload.unknown = "its size is in instancetype " + Quoted(spec["instancetype"]["name"].Text()) +
                       "; state it in spec.template.spec.domain instead";
  VolumeClaims claims;
  for (const Field& volume : spec["dataVolumeTemplates"].Items())
    claims.AddSpec(volume["spec"]["pvc"].Or(volume["spec"]["storage"]));
  claims.AddAsSet(workload.sets);
  if (!spec["running"].Flag() && spec["runStrategy"].Text("Halted") == "Halted") Suspend(workload, findings);
}

}  // namespace fedquota::quota

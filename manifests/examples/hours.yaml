# The team robotics may use 8 GPUs at once, and 2,000 GPU-hours a month.
apiVersion: v1
kind: Namespace
metadata:
  name: robotics
  labels: {team: robotics}
---
apiVersion: fedquota.io/v1alpha1
kind: Budget
metadata:
  name: robotics
spec:
  namespaceSelector:
    matchLabels: {team: robotics}
  nominal:
    nvidia.com/gpu: "8"
  hours:
    period: Month
    timeZone: Europe/Berlin
    limit:
      nvidia.com/gpu: "2000"

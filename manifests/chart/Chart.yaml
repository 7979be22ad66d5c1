apiVersion: v2
name: fedquota
description: Federated quota controller for Karmada and Kubernetes
type: application
version: 0.9.1
appVersion: 0.9.1
# The webhook's match conditions need it.
kubeVersion: ">=1.30.0-0"

apiVersion: fedquota.io/v1alpha1
kind: Budget
metadata:
  name: research
---
apiVersion: fedquota.io/v1alpha1
kind: Budget
metadata:
  name: vision
spec:
  parent: research
  namespaceSelector: {matchLabels: {team: vision}}
  nominal: {cpu: "10"}
---
apiVersion: fedquota.io/v1alpha1
kind: Budget
metadata:
  name: speech
spec:
  parent: research
  namespaceSelector: {matchLabels: {team: speech}}
  nominal: {cpu: "10"}
  lendingLimit: {cpu: "6"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: vision-train
  labels: {team: vision}
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech-serve
  labels: {team: speech}

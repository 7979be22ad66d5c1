# A team's 4 GPUs, over all clusters. Apply it to the hub.
apiVersion: fedquota.io/v1alpha1
kind: Budget
metadata:
  name: climate
spec:
  namespaceSelector:
    matchLabels: {team: climate}
  nominal:
    nvidia.com/gpu: "4"
  whenFull: Queue

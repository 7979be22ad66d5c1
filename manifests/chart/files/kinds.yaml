# Written by scripts/chart-kinds. Change quota/cost/kinds/kinds.cpp, not this file.
"": [pods]
"apps": [daemonsets, deployments, replicasets, statefulsets]
"batch": [cronjobs, jobs]
"batch.volcano.sh": [jobs]
"flink.apache.org": [flinkdeployments]
"kubeflow.org": [mpijobs, pytorchjobs, tfjobs]
"ray.io": [rayclusters, rayjobs]
"sparkoperator.k8s.io": [sparkapplications]

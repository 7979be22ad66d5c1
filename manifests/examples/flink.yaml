# A JobManager and four TaskManagers cost 9 CPU and 10Gi.
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: etl
  namespace: team-a
spec:
  image: example.com/etl
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: "2"
  jobManager:
    resource: {cpu: 1, memory: 2048m}
  taskManager:
    resource: {cpu: 2, memory: 2048m}
  job:
    parallelism: 8

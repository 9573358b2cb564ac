apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: askroute
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: askroute }
  minReplicaCount: 2
  # At most topics.partitions in askroute.toml, since further workers would be idle.
  maxReplicaCount: 4
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change moves partitions, whose state must then be restored, so short bursts are left to drain.
      behavior:
        scaleUp: { stabilizationWindowSeconds: 120 }
        scaleDown: { stabilizationWindowSeconds: 900 }
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # Add a namespace matcher if this Prometheus watches several deployments.
        query: sum(max by (topic, partition) (askroute_lag_records))
        # Waiting records for each replica.
        threshold: "50000"

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: askroute
spec:
  maxUnavailable: 1
  # An outage of the brokers makes every pod unready, and should not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: askroute }

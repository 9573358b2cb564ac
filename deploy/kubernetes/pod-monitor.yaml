apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: askroute
spec:
  # Gives job="askroute", which the alerts expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: askroute }
  podMetricsEndpoints:
    - { port: http, interval: 15s }

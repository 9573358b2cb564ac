apiVersion: 1
providers:
  - name: askroute
    type: file
    options:
      path: /etc/grafana/dashboards

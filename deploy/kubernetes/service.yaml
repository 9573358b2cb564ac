# For POST /v1/classify, which any ready pod answers. It asks for no credentials, so keep it inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: askroute
spec:
  selector: { app.kubernetes.io/name: askroute }
  ports:
    - { name: http, port: 9464, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  name: askroute-pods
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: askroute }

# Set the image below and the brokers in askroute.toml, then: kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: askroute
    newName: registry.example.com/askroute
    newTag: 0.1.0

resources:
  - statefulset.yaml
  - service.yaml
  - disruption-budget.yaml
  # These two need the Prometheus Operator and KEDA. Without KEDA, set `replicas` in the StatefulSet.
  - pod-monitor.yaml
  - scaled-object.yaml

# Its name carries a hash, so a change of settings rolls the pods.
configMapGenerator:
  - name: askroute
    files: [askroute.toml]

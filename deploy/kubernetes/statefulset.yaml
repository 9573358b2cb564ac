apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: askroute
spec:
  serviceName: askroute-pods
  podManagementPolicy: Parallel
  # The volumes are caches of users' text, so none outlives its pod's place in the set.
  persistentVolumeClaimRetentionPolicy: { whenDeleted: Delete, whenScaled: Delete }
  selector:
    matchLabels: { app.kubernetes.io/name: askroute }
  template:
    metadata:
      labels: { app.kubernetes.io/name: askroute }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than daemon.shutdown_grace.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: askroute }
      containers:
        - name: askroute
          image: askroute
          args: [run, --config, /etc/askroute/askroute.toml]
          env:
            - name: ASKROUTE__KAFKA__INSTANCE
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          # For settings such as ASKROUTE__KAFKA__PROPERTIES__SASL_PASSWORD.
          envFrom:
            - secretRef: { name: askroute, optional: true }
          ports:
            - { name: http, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 3
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # No CPU limit: throttling would hold transactions open, and readers wait for those.
          # The memory covers daemon.cache, Kafka's buffers and both of the encoder's bases.
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/askroute, readOnly: true }
            - { name: state, mountPath: /var/lib/askroute }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: settings
          configMap: { name: askroute }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }

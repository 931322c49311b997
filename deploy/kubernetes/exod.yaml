# Three shards. Needs Kubernetes 1.28 or later, and the Secret exod-keys (see docs/deployment.md).
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: exod
spec:
  serviceName: exod
  replicas: 3  # the same as the count after --shard
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: exod
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: exod
          image: exod:0.1.0  # push it to your registry, and name it here
          args: [serve, --config, /etc/exod/container.toml, --shard, $(POD_INDEX)/3]
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          ports:
            - {name: requests, containerPort: 5570}
            - {name: feed, containerPort: 5571}
            - {name: metrics, containerPort: 9570}
          # The first start on a volume compiles the kernels.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/exod}
            - {name: keys, mountPath: /keys/server, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: keys
          secret:
            secretName: exod-keys
            defaultMode: 288  # 0440
            items:
              - {key: server.key_secret, path: server.key_secret}
              - {key: client.key, path: clients/client.key}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# Headless, so that each shard has a name: exod-0.exod, exod-1.exod, and so on.
apiVersion: v1
kind: Service
metadata:
  name: exod
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # a client that waits out a restart must still resolve the name
  selector:
    app.kubernetes.io/name: exod
  ports:
    - {name: requests, port: 5570}
    - {name: feed, port: 5571}
    - {name: metrics, port: 9570}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: exod
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: exod
---
# Keys guard the ZeroMQ ports. The metrics have none, so only Prometheus may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: exod
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: exod
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: requests}, {port: feed}]
    - ports: [{port: metrics}]
      from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: prometheus

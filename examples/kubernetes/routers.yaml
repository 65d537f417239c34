# Three routers in one fleet. NATS and ClickHouse are not part of this example: set their addresses below.
#
#   kubectl create secret generic understudy --from-literal=CALL_KEY="$(openssl rand -hex 32)" \
#     --from-literal=OPERATOR_TOKEN="$(openssl rand -hex 32)" --from-literal=NATS_PASSWORD=... \
#     --from-literal=CLICKHOUSE_PASSWORD=... --from-literal=CANDIDATE_KEY=...
#   kubectl create configmap understudy-ca --from-file=ca.pem
#   kubectl apply -f routers.yaml -f gateway.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: understudy
data:
  understudy.yaml: |
    listen: 0.0.0.0:8080
    admin:
      listen: 0.0.0.0:9464
      tokens:
        operator: { secret: "${OPERATOR_TOKEN}", role: operator }
    data: /var/lib/understudy/data
    site: us-east
    workers: 2
    drainTimeout: 2h # your longest call
    trustedProxies: [10.0.0.0/8] # where the gateway's pods are
    fleet:
      router: us-east/${POD_NAME}
      callKey: ${CALL_KEY}
      servers:
        - tls://nats-0.nats-headless:4222
        - tls://nats-1.nats-headless:4222
        - tls://nats-2.nats-headless:4222
      user: understudy
      password: ${NATS_PASSWORD}
      tls: { caFile: /etc/understudy-ca/ca.pem }
    store: # leave this out to keep the site's records in each router's volume
      server:
        url: https://clickhouse:8443
        username: understudy
        password: ${CLICKHOUSE_PASSWORD}
        caFile: /etc/understudy-ca/ca.pem
    routes:
      - name: voice
        protocol: openai-realtime
        primary: { url: "ws://voice-primary:8080" }
        shadows:
          - name: next
            url: ws://voice-next:8080/v1/live/sessions
            protocol: openai-live
            headers: { authorization: "Bearer ${CANDIDATE_KEY}" }
            maxSessions: 200
            ramp: [{ percent: 1, hold: 10m, sessions: 50 }, { percent: 10, hold: 30m }, { percent: 50 }]
---
# Callers reach the ready routers through this.
apiVersion: v1
kind: Service
metadata:
  name: understudy
spec:
  selector: { app: understudy }
  ports:
    - { name: callers, port: 8080, targetPort: callers }
---
# Any router takes any command: `understudy kill all --admin http://understudy-admin:9464`.
apiVersion: v1
kind: Service
metadata:
  name: understudy-admin
spec:
  clusterIP: None
  selector: { app: understudy }
  ports:
    - { name: admin, port: 9464, targetPort: admin }
---
# One router at a time drains for maintenance, so the others must be able to carry its share of new calls.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: understudy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: understudy }
---
# A volume each, so that records spooled while ClickHouse is away, and a kill made while NATS is, outlive the pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: understudy
spec:
  serviceName: understudy-admin
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: understudy }
  template:
    metadata:
      labels: { app: understudy }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # `drainTimeout`, and a minute to store the last records.
      terminationGracePeriodSeconds: 7260
      # Process 1 is then the pod's own, which reaps workers that have ended.
      shareProcessNamespace: true
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: understudy }
      containers:
        - name: router
          image: registry.example.com/understudy:0.1.0 # your own build of the Dockerfile
          ports:
            - { name: callers, containerPort: 8080 }
            - { name: admin, containerPort: 9464 }
          envFrom:
            - secretRef: { name: understudy }
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          # A core for each worker and one for the rest. A CPU limit would throttle, which callers hear.
          resources:
            requests: { cpu: "3", memory: 2Gi }
            limits: { memory: 2Gi }
          startupProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # Patient, since calls go on while the main process is stuck, and a restart would end them.
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 12
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/understudy, readOnly: true }
            - { name: ca, mountPath: /etc/understudy-ca, readOnly: true }
            - { name: data, mountPath: /var/lib/understudy }
      volumes:
        - { name: config, configMap: { name: understudy } }
        - { name: ca, configMap: { name: understudy-ca } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }

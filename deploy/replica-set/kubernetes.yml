# A replica set of three. This file is checked against the schemas of Kubernetes, and has not been tried on a cluster.
# docs/deploy.md shows how to make the secret `duologue`, which has the certificates and the password.

# One name for all members, and one for each. They must find each other before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: duologue
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: duologue}
  ports:
    - {name: sql, port: 1433}
    - {name: nodes, port: 4022, protocol: UDP}
    - {name: members, port: 4023, protocol: UDP}
    - {name: http, port: 4080}
---
# For clients that try only one address. Any ready member sends them on to the leader.
apiVersion: v1
kind: Service
metadata:
  name: duologue-ready
spec:
  selector: {app: duologue}
  ports:
    - {name: sql, port: 1433}
    - {name: http, port: 4080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: duologue
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: duologue}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: duologue
spec:
  serviceName: duologue
  replicas: 3
  # A set forms only when all its members run.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {app: duologue}
  template:
    metadata:
      labels: {app: duologue}
    spec:
      # Kubernetes would set variables named after the services, which `duologue serve` may take for its own.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: duologue}
      containers:
        - name: duologue
          image: duologue
          imagePullPolicy: IfNotPresent
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: DUOLOGUE_MEMBERS, value: "duologue-0.duologue,duologue-1.duologue,duologue-2.duologue"}
            - {name: DUOLOGUE_CERTS, value: /secrets}
            - {name: DUOLOGUE_SA_PASSWORD_FILE, value: /secrets/sa-password}
          ports:
            - {name: sql, containerPort: 1433}
            - {name: nodes, containerPort: 4022, protocol: UDP}
            - {name: members, containerPort: 4023, protocol: UDP}
            - {name: http, containerPort: 4080}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/duologue}
            # Each member sees only its own key.
            - {name: secrets, mountPath: /secrets, subPathExpr: $(POD_NAME), readOnly: true}
      volumes:
        - name: secrets
          secret:
            secretName: duologue
            defaultMode: 288 # 0440
            items:
              - {key: ca.crt, path: duologue-0/ca.crt}
              - {key: sa-password, path: duologue-0/sa-password}
              - {key: 0.crt, path: duologue-0/node.crt}
              - {key: 0.key, path: duologue-0/node.key}
              - {key: ca.crt, path: duologue-1/ca.crt}
              - {key: sa-password, path: duologue-1/sa-password}
              - {key: 1.crt, path: duologue-1/node.crt}
              - {key: 1.key, path: duologue-1/node.key}
              - {key: ca.crt, path: duologue-2/ca.crt}
              - {key: sa-password, path: duologue-2/sa-password}
              - {key: 2.crt, path: duologue-2/node.crt}
              - {key: 2.key, path: duologue-2/node.key}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}

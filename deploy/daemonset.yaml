apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: jvmbpf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: jvmbpf
  template:
    metadata:
      labels:
        app.kubernetes.io/name: jvmbpf
      annotations:
        # Kubernetes before 1.30 refuses the field that replaces this.
        container.apparmor.security.beta.kubernetes.io/jvmbpf: unconfined
    spec:
      hostPID: true
      # So that recordings carry the node's name.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - { key: kubernetes.io/arch, operator: In, values: [amd64, arm64] }
      tolerations:
        - operator: Exists
      containers:
        - name: jvmbpf
          image: IMAGE # Built from deploy/Dockerfile, for each architecture.
          args: [watch, -a, --dir, /var/lib/jvmbpf, --keep, 7d, --max-size, 1G]
          env:
            - name: DEBUGINFOD_CACHE_PATH # Used if DEBUGINFOD_URLS is added here.
              value: /var/cache/jvmbpf
          securityContext:
            # docs/production.md says what each is for.
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_OVERRIDE, SYSLOG, SYS_NICE, SYS_RESOURCE, IPC_LOCK, SETUID, SETGID]
            # The runtime's own profiles would hide the other containers.
            seLinuxOptions:
              type: spc_t
            seccompProfile:
              type: Unconfined
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - name: history
              mountPath: /var/lib/jvmbpf
            - name: debug-files
              mountPath: /var/cache/jvmbpf
      volumes:
        - name: history
          hostPath:
            path: /var/lib/jvmbpf
            type: DirectoryOrCreate
        - name: debug-files
          hostPath:
            path: /var/cache/jvmbpf
            type: DirectoryOrCreate

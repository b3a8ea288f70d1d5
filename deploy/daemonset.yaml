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
    spec:
      hostPID: true
      # So that recordings carry the node's name.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      containers:
        - name: jvmbpf
          image: IMAGE # Built from deploy/Dockerfile.
          args: [watch, -a, --dir, /var/lib/jvmbpf, --keep, 7d, --max-size, 1G]
          securityContext:
            # The runtime's AppArmor and SELinux profiles would hide the other containers.
            privileged: true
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
      volumes:
        - name: history
          hostPath:
            path: /var/lib/jvmbpf
            type: DirectoryOrCreate

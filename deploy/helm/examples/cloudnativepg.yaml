# Three PostgreSQL instances under the CloudNativePG operator. A commit waits for one standby, so a failover loses no
# acknowledged event. Apply this first, then install the chart with cloudnativepg-values.yaml.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: hookwharf-db
spec:
  instances: 3
  bootstrap:
    initdb: {database: hookwharf, owner: hookwharf}
  postgresql:
    synchronous:
      method: any
      number: 1
      dataDurability: required
    parameters:
      max_connections: "200"
      shared_buffers: 1GB
      max_wal_size: 8GB
  resources:
    requests: {cpu: "2", memory: 4Gi}
  storage:
    size: 100Gi

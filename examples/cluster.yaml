# yaml-language-server: $schema=../cluster.schema.json
# Three control planes and two workers. docs/fields.md lists every field.
apiVersion: slipway/v1
kind: Cluster
name: example

kubernetes:
  version: 1.37.3

ssh:
  user: admin
  privateKey: { file: ~/.ssh/id_ed25519 }

hosts:
  - { name: control-1, address: 203.0.113.1, role: control-plane }
  - { name: control-2, address: 203.0.113.2, role: control-plane }
  - { name: control-3, address: 203.0.113.3, role: control-plane }
  - { name: web-1, address: 203.0.113.10, role: worker }
  - name: batch-1
    address: batch-1.example.com
    nodeAddress: 203.0.113.20
    role: worker
    group: batch

groups:
  batch:
    labels:
      example.com/pool: batch
    taints:
      - { key: example.com/pool, value: batch, effect: NoSchedule }
    kubelet:
      config:
        maxPods: 50

controlPlane:
  apiServer:
    extraSANs: [kubernetes.example.com]
    extraArgs:
      event-ttl: 2h
      profiling: false

namespaces:
  shop: present

# Secrets are named here, never written here.
registrySecrets:
  - name: pull
    namespace: shop
    dockerConfig: { env: SHOP_DOCKER_CONFIG }

run:
  maxUnavailable: 1

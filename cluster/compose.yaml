# Three nodes, PostgreSQL and a balancer, for trying a fleet on one machine. The passwords are public.
#   mvn -DskipTests package jib:dockerBuild && docker compose -f cluster/compose.yaml up
#   psql postgresql://shop:demo@127.0.0.1:6432/demo
name: pgfleet

x-node: &node
  image: pgfleet:0.3.0
  command: [--drain-on-sigterm, /etc/pgfleet/pgbouncer.ini]
  # The launcher makes of this a heap of 256 MiB, and 128 MiB of direct buffers.
  mem_limit: 576m
  read_only: true
  tmpfs: ["/tmp:exec"]
  volumes: ["./compose:/etc/pgfleet:ro", "state:/var/lib/pgfleet"]
  stop_grace_period: 35s
  depends_on:
    postgres: {condition: service_healthy}
    state: {condition: service_completed_successfully}

volumes:
  state: {}

services:
  # A new volume belongs to root, and the nodes keep pushed configurations there as user 65532.
  state:
    image: postgres:17
    entrypoint: [chown, "65532:65532", /state]
    volumes: ["state:/state"]
  postgres:
    image: postgres:17
    environment: {POSTGRES_PASSWORD: demo}
    volumes: ["./compose/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 1s
      retries: 60
  node1:
    <<: *node
    environment: {PGFLEET_NODE_NAME: node1, PGFLEET_CLUSTER_LISTEN: "node1:5701", PGFLEET_STATE_DIR: /var/lib/pgfleet/node1}
  node2:
    <<: *node
    environment: {PGFLEET_NODE_NAME: node2, PGFLEET_CLUSTER_LISTEN: "node2:5701", PGFLEET_STATE_DIR: /var/lib/pgfleet/node2}
  node3:
    <<: *node
    environment: {PGFLEET_NODE_NAME: node3, PGFLEET_CLUSTER_LISTEN: "node3:5701", PGFLEET_STATE_DIR: /var/lib/pgfleet/node3}
  balancer:
    image: haproxy:3.2
    volumes: ["./compose/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["127.0.0.1:6432:6432", "127.0.0.1:9127:9127"]
    depends_on: [node1, node2, node3]

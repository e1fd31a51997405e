name: render
master: https://m1.example.com:5050,m2.example.com:5050
listen: 0.0.0.0:7071
state: zk://zk1.example.com:2181/bellows/render
user: render
roles: [ml, ml/batch]
limits:
  executors: 100
  cpus: 64.5
  mem: 1TiB
  gpus: 16
local:
  cpus: 8
  mem: 16GiB
  disk: 100GiB
  ports: 7320-7329
  attributes:
    gpu_model: A100
  gpus: ["0", "1"]
  fpga: [f0]
executor:
  uri: https://example.com/bellows
  ledger: /var/lock/gpus
api:
  token_file: /etc/bellows/token
  url: https://render.example.com:7071
  cert_file: /etc/bellows/api.crt
  key_file: /etc/bellows/api.key
mesos:
  username: render
  password_file: /etc/bellows/mesos
  ca_file: /etc/bellows/ca.crt
  cert_file: /etc/bellows/client.crt
  key_file: /etc/bellows/client.key
zookeeper:
  username: render
  password_file: /home/me/zk
failover_timeout: 2d
unreachable_grace: 1m30s
drain_ahead: 2h
exclusion:
  after: 3
  for: 1m
offer_filters: never
pools:
  - name: workers
    command: [python, worker.py, --batch, "010"]
    env:
      QUEUE: "***"
    dir: app
    user: worker
    image: registry.example.com/team/worker:1.2
    containerizer: mesos
    uris:
      - uri: https://example.com/app.tgz
        executable: false
        extract: true
        cache: false
      - uri: /opt/tool
        executable: true
        extract: false
        cache: true
    resources:
      cpus: 2
      mem: 4GiB
      disk: 512MiB
      ports: 2
      gpus: 1
      fpga: 1
    min: 1
    max: 8
    min_schedule:
      Mon-Fri 09:00-18:00: 4
      Sat-Sun 22:00-06:00: 2
    timezone: Europe/Berlin
    keep_idle: 10m
    slots: 2
    priority: -1
    constraints: ["gpu_model in (A100, H100)"]
    placement: spread
    devices:
      script: ./gpus.sh
      resources_file: gpus.json
      isolated: false
      mask: false
      component: spark.worker
    busy: lock
    ready:
      command: test -e ready
      interval: 2s
    launch_timeout: 30m
    stop:
      signal: INT
      graceful: true
      command: [./stop]
      kill_after: 1h
    demand:
      command: redis-cli llen $QUEUE
      dir: /etc/bellows
      env:
        QUEUE: "***"
      interval: 2s
      timeout: 5s
      ttl: 1m
      fallback: 0
    policy:
      kind: default
      wait_cost: 2.5
  - name: metered
    command: ./worker
    dir: /etc/bellows/app
    resources:
      cpus: 0.1
      mem: 128MiB
      gpus: 0
    min: 0
    max: 2
    slots: 1
    priority: 0
    placement: pack
    devices:
      script: /etc/bellows/gpus.sh
      mask: true
      component: spark.executor
    busy: usage
    launch_timeout: 15m
    lifetime: 4h
    rollout_trial: 3m
    stop:
      signal: TERM
      graceful: false
      kill_after: never
    demand:
      prometheus:
        url: http://prometheus.example.com:9090
        query: sum(queued)
        running_query: sum(running)
        token_file: /etc/bellows/prometheus
      interval: 1s
      timeout: 10s
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1
  - name: dask
    command: dask worker
    resources:
      cpus: 0.1
      mem: 128MiB
      gpus: 0
    min: 0
    max: 2
    slots: 1
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    busy: demand
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: 30s
    demand:
      dask:
        url: http://dask.example.com:8787
      interval: 100ms
      timeout: 10s
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1
  - name: spark
    command: spark-worker
    resources:
      cpus: 0.1
      mem: 128MiB
      gpus: 0
    min: 0
    max: 4
    slots: 3
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    busy: demand
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: never
    demand:
      spark:
        master: http://spark.example.com:8080
        drivers: ["http://driver.example.com:4040"]
      interval: 1s
      timeout: 10s
      ttl: 5m
    policy:
      kind: spark
      idle_timeout: 0s
      backlog_timeout: 2s
      sustained_backlog_timeout: 3s
      allocation_ratio: 0.5
      initial_executors: 1
  - name: list
    command: ./loop
    resources:
      cpus: 0.1
      mem: 128MiB
      gpus: 0
    min: 0
    max: 2
    slots: 1
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    busy: redis
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: 30s
    demand:
      redis:
        url: rediss://queue.example.com/1
        list: jobs
        password_file: /etc/bellows/redis
        ca_file: /etc/bellows/ca.pem
        cert_file: /etc/bellows/me.pem
        key_file: /etc/bellows/me.key
      interval: 1s
      timeout: 10s
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1
  - name: stream
    command: ./loop
    resources:
      cpus: 0.1
      mem: 128MiB
      gpus: 0
    min: 0
    max: 2
    slots: 1
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    busy: demand
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: 30s
    demand:
      redis:
        url: unix:///run/redis.sock
        stream: jobs
        group: workers
      interval: 1s
      timeout: 10s
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1
  - name: rq
    command: rq worker
    resources:
      cpus: 0.1
      mem: 128MiB
      gpus: 0
    min: 0
    max: 2
    slots: 1
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    busy: lock
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: never
    demand:
      rq:
        url: redis://queue.example.com
        queues: [default, high]
      interval: 1s
      timeout: 10s
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1
  - name: celery
    command: celery worker
    resources:
      cpus: 0.1
      mem: 128MiB
      gpus: 0
    min: 0
    max: 2
    slots: 1
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    busy: lock
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: never
    demand:
      celery:
        url: amqp://queue.example.com//
        queues: [celery]
      interval: 1s
      timeout: 10s
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1
  - name: rabbitmq
    command: ./consumer
    resources:
      cpus: 0.1
      mem: 128MiB
      gpus: 0
    min: 0
    max: 2
    slots: 1
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    busy: lock
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: 30s
    demand:
      rabbitmq:
        url: amqp://queue.example.com/ml
        queue: jobs
      interval: 1s
      timeout: 10s
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1
  - name: chat
    command: exec llama-server --port $PORT0
    resources:
      cpus: 0.1
      mem: 128MiB
      ports: 1
      gpus: 0
    min: 0
    max: 2
    slots: 8
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: 30s
    serve:
      listen: 0.0.0.0:8000
      health: /health
      model: org/chat-7b
      queue_timeout: 2m
      max_queued: 100
      token_file: /etc/bellows/door
      public: false
    demand:
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1
  - name: images
    command: ./images
    resources:
      cpus: 0.1
      mem: 128MiB
      ports: 1
      gpus: 0
    min: 0
    max: 1
    slots: 1
    priority: 0
    placement: pack
    devices:
      mask: true
      component: spark.executor
    launch_timeout: 15m
    stop:
      signal: TERM
      graceful: false
      kill_after: 30s
    serve:
      listen: :8001
      queue_timeout: 5m
      max_queued: 10000
      public: true
    demand:
      ttl: 5m
    policy:
      kind: default
      wait_cost: 1

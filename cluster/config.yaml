# memq on AWS with the real game: a GPU head, and spot workers that autoscale with the actors.
# docs/clusters.md has the commands.
cluster_name: memq
auth_mode: token
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # `ray down` terminates instances: a stopped one's disk is billed
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {}  # detected from the instance type
    node_config:
      InstanceType: g6.2xlarge  # one L4, 8 vCPUs, 32 GiB
      # Ubuntu with NVIDIA's driver and Docker, by an alias that resolves in every region.
      ImageId: &ubuntu resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: memq-head}  # created by create_roles.py
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, DeleteOnTermination: true}
  worker:
    resources: {}
    node_config:
      InstanceType: c6i.4xlarge  # 16 vCPUs, 32 GiB: five Minecraft clients
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *ubuntu
      IamInstanceProfile: {Name: memq-worker}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 100, VolumeType: gp3, DeleteOnTermination: true}
    initialization_commands:
      - bash /tmp/ray_tmp_mount/*/~/memq-cluster/node/pull-image.sh cpu

# These run outside the container, where Ray keeps the file mounts under /tmp.
initialization_commands:
  - bash /tmp/ray_tmp_mount/*/~/memq-cluster/node/pull-image.sh gpu

docker:
  container_name: memq
  head_image: memq:gpu
  worker_image: memq:cpu
  pull_before_run: false
  run_options:
    - --init  # reaps orphaned Ray and Minecraft processes
    - --env PYTHONPATH=/home/memq/memq-cluster  # the checkout's memq overrides the image's
  head_run_options:
    - --gpus all
    - --volume memq_runs:/home/memq/runs
    - --volume memq_views:/home/memq/.local/share/memq

file_mounts:
  ~/memq-cluster/memq: memq
  ~/memq-cluster/node: cluster/node
rsync_exclude: [__pycache__]

# Ray's defaults would install a nightly build of Ray.
setup_commands: []
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    source ~/memq-cluster/node/environment.sh &&
    ray start --head --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - source ~/memq-cluster/node/environment.sh && ray start --address="$RAY_HEAD_IP:6379"

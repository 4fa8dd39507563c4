# memq on AWS with the built-in camera, which needs neither the game nor Docker.
# docs/clusters.md has the commands.
cluster_name: memq-builtin
auth_mode: token
max_workers: 4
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
      InstanceType: c6i.2xlarge  # 8 vCPUs, 16 GiB
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *ubuntu
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 100, VolumeType: gp3, DeleteOnTermination: true}

# Listed individually, so that runs, virtual environments and secrets are not uploaded.
file_mounts:
  ~/memq-cluster/memq: memq
  ~/memq-cluster/node: cluster/node
  ~/memq-cluster/.python-version: .python-version
  ~/memq-cluster/README.md: README.md
  ~/memq-cluster/constraints.txt: constraints.txt
  ~/memq-cluster/pyproject.toml: pyproject.toml
rsync_exclude: [__pycache__]

setup_commands:
  - bash ~/memq-cluster/node/install-python.sh  # Ubuntu 24.04 ships Python 3.12
head_setup_commands:
  - bash ~/memq-cluster/node/install.sh
worker_setup_commands:
  - bash ~/memq-cluster/node/install.sh

head_start_ray_commands:
  - ray stop
  - >-
    source ~/memq-cluster/node/environment.sh &&
    ray start --head --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - source ~/memq-cluster/node/environment.sh && ray start --address="$RAY_HEAD_IP:6379"

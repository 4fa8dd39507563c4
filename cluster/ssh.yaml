# memq on your own machines. docs/clusters.md has the commands.
cluster_name: memq-ssh
auth_mode: token

provider:
  type: local
  # Fill these in. Ray's ports are open on every machine, so use a private network.
  # head_ip: 192.168.1.10
  # worker_ips: [192.168.1.11, 192.168.1.12]
auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/memq  # Ray copies it to the head, so use a dedicated key

# Listed individually, so that runs, virtual environments and secrets are not uploaded.
file_mounts:
  ~/memq-cluster/memq: memq
  ~/memq-cluster/node: cluster/node
  ~/memq-cluster/.python-version: .python-version
  ~/memq-cluster/README.md: README.md
  ~/memq-cluster/constraints.txt: constraints.txt
  ~/memq-cluster/pyproject.toml: pyproject.toml
rsync_exclude: [__pycache__]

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

#!/usr/bin/env bash
# Pulls the image `cpu` or `gpu` from the account's registry, using this instance's role.
# It is retagged without the account and region, so that config.yaml needs no editing.
set -euo pipefail
tag=$1
region=$(cloud-init query v1.region)

exit_with_error() {
    echo "memq: error: cannot pull memq:$tag in $region; run cluster/push_images.py first" >&2
    exit 1
}

repository=$(aws ecr describe-repositories --region "$region" --repository-names memq \
    --query 'repositories[0].repositoryUri' --output text) || exit_with_error
aws ecr get-login-password --region "$region" |
    docker login --username AWS --password-stdin "${repository%%/*}"
docker pull "$repository:$tag" || exit_with_error
docker tag "$repository:$tag" "memq:$tag"

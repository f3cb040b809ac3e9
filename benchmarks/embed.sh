#!/usr/bin/env bash
# Make the embeddings for benchmarks/accuracy.py: `bash benchmarks/embed.sh SOURCES` fills SOURCES/bench.
# Run it again to resume.
set -euo pipefail
cd "$1"
embed() { [ -e "bench/$1/manifest.json" ] || oodleak embed "${@:2}" --out "bench/$1"; }
minilm=(--model sentence-transformers/all-MiniLM-L6-v2)
dinov2=(--model facebook/dinov2-small --size 112)

embed cifar10-resnet18 cifar10 --model timm/resnet18.a1_in1k --size 96
embed fashion-mnist-dinov2 torchvision:FashionMNIST --root . "${dinov2[@]}" --train-rows 4000 --test-rows 2000 --half
embed tobacco3482-minilm tobacco3482 "${minilm[@]}" --size 256 --half
embed cifar10-dinov2 cifar10 "${dinov2[@]}" --train-rows 6000 --test-rows 2000
for name in clinc150 newsgroups; do embed "$name-minilm" "$name" "${minilm[@]}" --size 128; done
for name in cifar100 mnist textures scenes tiny_imagenet; do embed "$name-dinov2" "$name" "${dinov2[@]}"; done

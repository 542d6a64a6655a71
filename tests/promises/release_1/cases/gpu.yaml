format_version: 1
description: A matmul on a chip file that is found from this folder
chip: ../chips/extended.yaml
chip.hbm.latency_ns: 500
m: 128
n: 256
k: 512
epilogue: [bias, relu]
l2: warm
tile_m: 64

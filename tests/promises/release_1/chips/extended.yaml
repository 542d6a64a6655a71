extends: h100-sxm
description: An H100 with faster memory and larger nodes
clock_mhz: 2000
hbm:
  bandwidth_gb_s: 4000
  efficiency: {value: 0.85, origin: fitted, source: our own timings, fit: [0.6, 1]}
l2.size_mib: 64
links: {ranks_per_node: 16, bandwidth_gb_s: 900, between_nodes: {bandwidth_gb_s: 100}}
area: null

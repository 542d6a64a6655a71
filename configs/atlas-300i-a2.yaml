format_version: 1
extends: ascend-910b4
description: Atlas 300I A2 (Ascend 910B4-1), 20 cube and 40 vector cores, 64 GiB
aliases: [ascend-910b4-1]
l2:
  size_mib: {value: 168, origin: documented, source: ini}
hbm:
  capacity_gib: {value: 64, origin: inferred, note: "a catalogue lists the card with 64 GB; the ini file says 32"}
  usable_share: {value: 0.953, origin: inferred, note: as on the 64 GiB 910B1}
  bandwidth_gb_s: {value: 1600, origin: inferred, note: "as that catalogue; msOpProf says 800, but weights stream at 1240"}
  # Its memory differs from the 910B1's, so these two are its own.
  efficiency: {value: 0.898, origin: fitted, source: fit, fit: [0.6, 1]}
  write_cost: {value: 1.23, origin: fitted, source: fit, fit: [1, 1.6]}
links:  # a PCIe card, so its peers are reached through the host
  topology: switch
  bandwidth_gb_s: {value: 64, origin: inferred, note: taken as PCIe 5 x16}
  latency_ns: {value: 5000, origin: inferred, note: a write and its flag through the host; no timing is published}
  protocols:
    plain: {efficiency: {value: 0.39, origin: inferred, note: what NCCL reaches between PCIe GPUs}}
  between_nodes:  # the card has no network port of its own
    bandwidth_gb_s: {value: 3.1, origin: inferred, note: eight cards share a host's 200 Gb/s port}
    latency_ns: {value: 20000, origin: inferred, note: through the memory of both hosts}

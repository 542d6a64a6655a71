format_version: 1
extends: ascend-910b1
description: One die of an Ascend A3 (910_9391, 910_9392), 24 cube and 48 vector cores
aliases: [ascend-910_9391, ascend-910_9392, ascend-910c]
hbm:
  bandwidth_gb_s: {value: 1800, origin: documented, source: devkit}
links:
  topology: switch
  ranks_per_node: {value: 768, origin: inferred, note: "the dies of a CloudMatrix384; recalled, not checked"}
  bandwidth_gb_s: {value: 196, origin: inferred, note: taken as on A2}

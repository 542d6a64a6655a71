format_version: 1
extends: ascend-910b1
description: One die of an Ascend A3 (910_9391, 910_9392), 24 cube and 48 vector cores
aliases: [ascend-910_9391, ascend-910_9392, ascend-910c]
hbm:
  bandwidth_gb_s: {value: 1800, origin: documented, source: devkit}

format_version: 1
extends: ascend-910b1
description: Ascend 910B2, 24 cube and 48 vector cores
aliases: [ascend-910b2c]
clock_mhz: {value: 1800, origin: documented, source: ini}
l2:
  bandwidth_gb_s: {value: 5450, origin: inferred, source: opprof, note: as the 910B1 but scaled by the clock}
hbm:
  bandwidth_gb_s: {value: 1750, origin: documented, source: opprof}

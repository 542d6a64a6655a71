format_version: 1
extends: ascend-910b2
description: Ascend 910B3, 20 cube and 40 vector cores
cores:
  cube:
    count: {value: 20, origin: documented, source: ini}
  vector:
    count: {value: 40, origin: documented, source: ini}

format_version: 1
extends: metax-c500
description: MetaX C550 64 GB (an estimate, as its core count and clock are not published)
sources:
  flagperf: FlagPerf's results (FlagOpen/FlagPerf)
clock_mhz: {value: 1500, origin: inferred, source: flagperf, note: a guess from the label C550-1500}
cores:
  sm:
    count: {value: 104, origin: inferred, note: as the C500}
    cube_unit:
      full_load_speed: {value: 0.85, origin: inferred, source: flagperf, note: BF16 reaches 83% of its peak}
l2:
  bandwidth_gb_s: {value: 5470, origin: inferred, note: as the C500 but scaled by the clock}
hbm:
  bandwidth_gb_s: {value: 1800, origin: documented, source: flagperf}
  efficiency: {value: 0.8, origin: measured, source: flagperf}

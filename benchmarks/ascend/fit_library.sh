#!/usr/bin/env bash
# Refit the `library` constants of the Ascend chip files, and those of HBM that the same tables decide, in place.
#
#     benchmarks/ascend/fit_library.sh FOLDER
#
# FOLDER holds the tables that docs/accuracy.md names, which belong to their authors and are not shipped.
set -euo pipefail
cd "$1"
a2="--where chip=ascend-910b2,ascend-910b3,atlas-300i-a2 --in-place"
a5="--where chip=ascend-950pr --in-place"

cubevec calibrate vector.csv vector_in_model.csv $a2 --only library.short_norm,library.norm,library.swiglu,library.softmax,library.gelu
cubevec calibrate vector.csv w8a8.csv w8a8_grid.csv $a2 --only library.quantize --sample 100
# The two grids may have run on an A3, so they are kept out of what depends on HBM's latency.
cubevec calibrate in_model.csv tiling_pairs.csv grouped.csv grouped_cold.csv qwen3_formats.csv w8a16.csv w8a8.csv $a2 --sample 200 \
  --only turned_in_flight_share,hbm.page_mib,hbm.loaded_latency_ns,library.planes,library.grouped_matmul,library.weight_quant
cubevec calibrate library_grid.csv w8a8_grid.csv w8a8.csv $a2 --only hbm.repeat_miss_cost,library.quant_matmul --sample 600
cubevec calibrate attention.csv attention_grid.csv $a2 --only library.prefill,library.decode --sample 70
cubevec calibrate mla.csv mla_in_model.csv $a2 --only library.mla
cubevec calibrate vector.csv w8a8.csv w8a16.csv grouped_cold.csv attention.csv mla.csv $a5 --only library,turned_in_flight_share,hbm.loaded_latency_ns

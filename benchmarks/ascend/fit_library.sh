#!/usr/bin/env bash
# Refit the `library` constants of the Ascend chip files, in place.
#
#     benchmarks/ascend/fit_library.sh FOLDER
#
# FOLDER holds the tables that docs/accuracy.md names, which belong to their authors and are not shipped.
set -euo pipefail
cd "$1"
a2="--where chip=ascend-910b2,atlas-300i-a2 --in-place"
a5="--where chip=ascend-950pr --in-place"

cubevec calibrate vector.csv vector_in_model.csv $a2 --only library.short_norm,library.norm,library.swiglu,library.softmax,library.gelu
cubevec calibrate vector.csv w8a8.csv w8a8_grid.csv $a2 --only library.quantize,library.quant_matmul,library.turned_weights,unaligned_rate_share --sample 100
cubevec calibrate grouped_cold.csv $a2 --only library.grouped_matmul
cubevec calibrate w8a16.csv $a2 --only library.planes
cubevec calibrate w8a16.csv qwen3_formats.csv $a2 --only library.weight_quant --sample 50
cubevec calibrate attention.csv attention_grid.csv $a2 --only library.prefill,library.decode --sample 70
cubevec calibrate mla.csv mla_in_model.csv $a2 --only library.mla
cubevec calibrate vector.csv w8a8.csv w8a16.csv grouped_cold.csv attention.csv mla.csv $a5 --only library

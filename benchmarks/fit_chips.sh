#!/bin/sh
# The fits behind the bundled chips. docs/accuracy.md names the tables, most of which belong to others and are not shipped.
# Two tables are called library.csv, so this is a record of the commands, and each is run beside its own tables.
cubevec calibrate schedule space library dequant moe --sample 200 --skip links,library,warp_request_cycles --in-place
cubevec calibrate library_odd --where family=unaligned,type --only warp_request_cycles,library.fp32,library.tf32 --in-place
cubevec calibrate quantised.csv mla_decode.csv --where chip=h100-sxm,b200,rtx-pro-6000 --only library.scaled_matmul,library.quantize,library.mla --sample 200 --in-place
cubevec calibrate quantised.csv other-gpus/library.csv --where chip=a100-sxm --only library.integer_weights,library.integer_products,library.plain_matmul --rounds 3 --in-place
cubevec calibrate mla_decode.csv --where chip=b200 --only library.mla --rounds 3 --in-place
cubevec calibrate other-gpus/library.csv --only cores.sm.cube_unit.full_load_speed,hbm.efficiency,sync.cube_launch_ns --sample 74 --rounds 1 --in-place
cubevec calibrate collectives.csv --only links --where chip=h100-sxm,a100-sxm,b200 --sample 90 --in-place
cubevec calibrate collectives.csv --only links --where chip=h100-sxm,a100-sxm --sample 208 --in-place
cubevec calibrate library_grid.csv in_model.csv tiling_pairs.csv grouped.csv --sample 160 --skip hbm.write_cost -o configs/ascend-910b1.yaml
cubevec calibrate library_grid.csv --where m=256,512,2048,4096,8192 --only 'l2.conflict_free_pitch_kib,*nd2nz.bytes_per_cycle,hbm.repeat_miss_cost' --sample 200 --rounds 1 -o configs/ascend-910b1.yaml
cubevec calibrate fp8_talk.csv -o configs/atlas-300i-a2.yaml
benchmarks/ascend/fit_library.sh FOLDER

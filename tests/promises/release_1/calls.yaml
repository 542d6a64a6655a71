# The release ran these once, and what they wrote is in written/.
kept:
  - run cases/ascend-fp8.yaml --out written/ascend-fp8
  - run cases/gpu.yaml --out written/gpu
  - run cases/attention.yaml --out written/attention
  - compare written/gpu written/attention --out written/compared
  - calibrate tables/timings.csv --chip chips/whole.yaml -j 1 --out written/calibrated.yaml
  - sweep cases/attention.yaml --vary q_len=32,64 -j 1 --store written/store

# Every later release runs these. OUT stands for a new path.
repeated:
  - run cases/ascend-fp8.yaml --engine simpy --trace-cores cube0 --window-us 0:5 --out OUT
  - run --chip h100-sxm --set m=16 --set n=16 --set k=64 --set a_dtype=mxfp8 --set w_dtype=mxfp4 --set upcast=auto
    --set weights_file=cases/weights.safetensors --set power=sustained --json
  - compare written/attention cases/attention.yaml -o OUT --plot-format svg --json
  - check cases/ascend-fp8.yaml --seed 1
  - check plugins/product.yaml --plugin plugins/product.py --set barrier=false --json
  - explain --chip chips/whole.yaml --set m=16 --set n=64 --set k=64 --factor 4 -j 1 --no-store --out OUT --json
  - tune cases/ascend-fp8.yaml --vary tile_n=64,128 --top 2 --exhaustive -j 1 --no-store --out OUT --json
  - tune --chip h100-sxm --set n=256 --set k=256 --batch-sizes 16,32 --vary tile_n=64,128 --emit triton
    -j 1 --no-store --out OUT --json
  - tune --chip h100-sxm --set op=grouped_matmul --set experts=4 --set top_k=2 --set n=256 --set k=256
    --batch-sizes 16 --vary tile_n=64,128 --emit vllm -j 1 --no-store --out OUT
  - tune cases/ascend-fp8.yaml --set w_dtype=bf16 --set pipeline=native --vary tile_n=64,128 --emit catlass
    -j 1 --no-store --out OUT
  - sweep cases/ascend-fp8.yaml --vary m=16,32 --metric rate=flops/time_us --baseline m=16 --pareto time_us,m
    -j 1 --no-store --out OUT --json
  - sweep --suite cases/ascend-fp8.yaml=2 --suite cases/attention.yaml=1 --vary chip.clock_mhz=1000,2000
    -j 1 --no-store -o OUT.csv
  - sweep --chip h100-sxm --set model=model.yaml --set kv_len=64 --vary batch=1,2 -j 1 --no-store -o OUT.csv
  - study --json
  - study study.yaml -j 1 --no-store --out OUT --json
  - model model.yaml --chip h100-sxm --batch 2 --q-len 16 --output-len 4 --tp 2 --fuse -j 1 --out OUT --json
  - predict tables/timings.csv --chip chips/whole.yaml -j 1 -o OUT.csv --json
  - predict tables/op_summary.csv --chip ascend-910b3 --tune 0 -j 1 -o OUT.csv --json
  - validate tables/timings.csv --chip chips/whole.yaml --worst 1 -j 1 --out OUT --json
  - calibrate tables/timings.csv --chip chips/whole.yaml --only hbm --rounds 1 -j 1 --out OUT/ --json
  - formats cases/weights.safetensors --tensor w --only mxfp4,int4_g32 --json
  - chips --json
  - workloads --json

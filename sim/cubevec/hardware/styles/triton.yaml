description: A plain Triton 3.6 kernel, one block for each output tile (github.com/triton-lang/triton)
main_loop: shared_memory
dealing: dynamic
schedule:
  persistent: false
  cluster_m: 1
  cluster_n: 1
# Read from the compiled loop on an H100, and timed inside it: benchmarks/gpu/triton_loop.py and triton_steps.py.
shared_memory:
  producer_warp: false
  step_cycles: 250  # four block-wide barriers; 290 with its loads
  warp_step_cycles: 20
  by_warps_below_rows: 64
  spill_keeps_registers: 110  # of 256 sums a thread, ptxas spills 128 to 158
  conversion_step_cycles: 480
  max_stages: 4
  power_of_two_tiles: true
  fused_chains:
    other: [transpose_16]  # the converted tile passes through shared memory to reach the cube's layout
    mxfp4: [permute_32, permute_32, permute_32]  # dot_scaled looks each weight up
  activation_chain: [convert_single, store_single]  # dot_scaled widens and stores one element at a time
  # Where two warpgroups each store whole rows of the result, ptxas serialises the loop (its C7515).
  waits_for_cube: {warps: 8, out_row_bytes: 512, max_tile_k: 64}

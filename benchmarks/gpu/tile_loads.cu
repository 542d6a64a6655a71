// Tile loads (TMA) on Hopper with nothing to consume them: latency, one SM's rate, the rate of all SMs,
// the merging of neighbours' reads, rows past a tensor's edge, and HBM latency under load.
//
//     nvcc -arch=sm_90a -O2 tile_loads.cu -o tile_loads -lcuda && ./tile_loads
#include <cuda.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

constexpr int kMaxBlocks = 132;
constexpr int kTensorRows = kMaxBlocks * 256;
constexpr int kMaxRowBytes = 16384;
constexpr int kSharedBytes = 200000;  // over half of an SM's, so that each block has an SM to itself
constexpr int kFlushBytes = 1 << 28;

struct Test {
  int blocks = kMaxBlocks;
  int rows = 128;
  int row_bytes = 128;
  int in_flight = 8;
  int sharers = 1;       // this many consecutive blocks read the same tiles
  int rows_outside = 0;  // rows of each tile that lie past the tensor's edge
  bool cold = false;

  __host__ __device__ int tiles_along_row() const { return (cold ? kMaxRowBytes : 1024) / row_bytes; }
  __host__ __device__ int steps() const { return cold ? tiles_along_row() : 2000; }
};

__device__ long long now_ns() {
  long long ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
}

__global__ void load_tiles(const __grid_constant__ CUtensorMap map, Test test, long long* block_ns) {
  extern __shared__ char shared[];
  __shared__ unsigned long long barrier_storage[8];
  unsigned barriers = __cvta_generic_to_shared(barrier_storage);
  unsigned slots = (__cvta_generic_to_shared(shared) + 1023) & ~1023;
  for (int slot = 0; slot < test.in_flight; slot++)
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barriers + 8 * slot));
  asm volatile("fence.proxy.async;");

  int bytes = test.rows * test.row_bytes, steps = test.steps(), tiles = test.tiles_along_row();
  int top = test.rows_outside ? kTensorRows - test.rows + test.rows_outside : blockIdx.x / test.sharers * test.rows;
  long long start = now_ns();
  for (int step = 0, slot = 0, phase = 1, tile = 0; step < steps + test.in_flight; step++) {
    unsigned barrier = barriers + 8 * slot;
    if (step >= test.in_flight)
      asm volatile("{.reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra W;}"
                   ::"r"(barrier), "r"(phase));
    if (step < steps) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes));
      asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                   "[%0], [%1, {%2, %3}], [%4];"
                   ::"r"(slots + slot * bytes), "l"(&map), "r"(tile * test.row_bytes / 2), "r"(top), "r"(barrier)
                   : "memory");
    }
    if (++slot == test.in_flight) slot = 0, phase ^= 1;
    if (++tile == tiles) tile = 0;
  }
  block_ns[blockIdx.x] = now_ns() - start;
}

__global__ void flush_l2(int4* zeros) {
  if (zeros[blockIdx.x * blockDim.x + threadIdx.x].x) zeros->y = 1;
}

void check(int status, const char* what) {
  if (status == 0) return;
  fprintf(stderr, "%s failed with status %d\n", what, status);
  exit(1);
}

template <class Element>
Element* device_zeros(size_t bytes) {
  Element* memory;
  check(cudaMalloc(&memory, bytes), "cudaMalloc");
  check(cudaMemset(memory, 0, bytes), "cudaMemset");
  return memory;
}

void run(const char* name, Test test) {
  static auto* tensor = device_zeros<char>(size_t{kTensorRows} * kMaxRowBytes);
  static auto* zeros = device_zeros<int4>(kFlushBytes);
  static auto* block_ns = device_zeros<long long>(kMaxBlocks * 8);
  cuuint64_t pitch = test.tiles_along_row() * test.row_bytes, extent[] = {pitch / 2, kTensorRows};
  cuuint32_t box[] = {cuuint32_t(test.row_bytes / 2), cuuint32_t(test.rows)}, unit_strides[] = {1, 1};
  CUtensorMap map;
  check(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, tensor, extent, &pitch, box, unit_strides,
                               CU_TENSOR_MAP_INTERLEAVE_NONE,
                               test.row_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B,
                               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "cuTensorMapEncodeTiled");
  for (int repeat = 0; repeat < 2; repeat++) {
    if (test.cold) flush_l2<<<kFlushBytes / 16 / 256, 256>>>(zeros);
    load_tiles<<<test.blocks, 1, kSharedBytes>>>(map, test, block_ns);
  }
  long long ns[kMaxBlocks];
  check(cudaMemcpy(ns, block_ns, sizeof ns, cudaMemcpyDeviceToHost), "load_tiles");
  double step_ns = double(*std::max_element(ns, ns + test.blocks)) / test.steps();
  printf("%s,%d,%d,%d,%d,%d,%d,%d,%.1f,%.0f\n", name, test.blocks, test.rows, test.row_bytes, test.in_flight,
         test.sharers, test.rows_outside, test.cold, step_ns, test.blocks * test.rows * test.row_bytes / step_ns);
}

int main() {
  check(cudaFuncSetAttribute(load_tiles, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes), "set-up");
  puts("test,sms,rows,row_bytes,in_flight,sharers,rows_outside,cold,ns_a_tile,gb_s");
  for (bool cold : {false, true})
    for (int rows : {8, 64, 128, 256}) run("latency", {.blocks = 1, .rows = rows, .in_flight = 1, .cold = cold});
  for (int row_bytes : {128, 64}) {
    run("one_sm", {.blocks = 1, .rows = 256, .row_bytes = row_bytes, .in_flight = 6});
    for (int sharers : {1, 2, 4}) run("shared", {.row_bytes = row_bytes, .sharers = sharers});
  }
  for (int blocks : {16, 66, 132})
    for (int rows_outside : {64, 127}) run("edge", {.blocks = blocks, .rows_outside = rows_outside});
  for (int blocks : {16, 32, 66, 132})
    for (int in_flight : {1, 2, 4}) run("loaded_hbm", {.blocks = blocks, .in_flight = in_flight, .cold = true});
}

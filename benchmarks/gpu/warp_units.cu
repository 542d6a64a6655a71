// The rate and the latency of an SM's units, and what starting a block costs.
//
//     nvcc -O3 -arch=sm_90a warp_units.cu -o warp_units && ./warp_units
#include <cstdio>
#include <initializer_list>

constexpr int STEPS = 256, CHAINS = 8;

// Each thread runs `chains` independent chains of one instruction.
#define PROBE(name, code)                                                          \
  template <int chains> __global__ void name(unsigned *out, long long *cycles) {   \
    __shared__ unsigned shared[2048];                                              \
    unsigned x[chains], at = __cvta_generic_to_shared(shared + threadIdx.x);       \
    for (int c = 0; c < chains; c++) x[c] = out[c] + threadIdx.x;                  \
    shared[threadIdx.x] = at;                                                      \
    __syncthreads();                                                               \
    long long start = clock64();                                                   \
    _Pragma("unroll 16") for (int step = 0; step < STEPS; step++)                  \
      for (int c = 0; c < chains; c++) asm volatile(code : "+r"(x[c]) : "r"(at));  \
    __syncthreads();                                                               \
    *cycles = clock64() - start;                                                   \
    for (int c = 0; c < chains; c++) out[threadIdx.x] += x[c];                     \
  }

PROBE(permute, "prmt.b32 %0, %0, %1, 0x3715;")
PROBE(multiply, "mad.lo.u32 %0, %0, %0, %1;")
PROBE(multiply_wide, "mul.hi.u32 %0, %0, %0;")
PROBE(max_fp32, "{.reg .b32 t; neg.f32 t, %0; max.f32 %0, t, %1;}")
PROBE(fma_fp16, "fma.rn.f16x2 %0, %0, %0, %0;")
PROBE(mul_bf16, "mul.rn.bf16x2 %0, %0, %0;")
PROBE(to_bf16, "cvt.rn.bf16x2.f32 %0, %0, %0;")
PROBE(to_fp8, "{.reg .b16 t; cvt.rn.satfinite.e4m3x2.f32 t, %0, %0; cvt.u32.u16 %0, t;}")
PROBE(from_fp8, "{.reg .b16 t; cvt.u16.u32 t, %0; cvt.rn.f16x2.e4m3x2 %0, t;}")
PROBE(fp16_to_fp32, "{.reg .b16 t; cvt.u16.u32 t, %0; cvt.f32.f16 %0, t;}")
PROBE(exponential, "ex2.approx.ftz.f32 %0, %0;")
PROBE(shuffle, "shfl.sync.bfly.b32 %0, %0, 1, 31, -1;")
PROBE(store_shared, "st.volatile.shared.b32 [%1], %0;")
PROBE(barrier, "bar.sync 0;")
PROBE(fence, "fence.proxy.async.shared::cta;")

__global__ void nothing() {}

unsigned *out;
long long *cycles;

template <typename Kernel> double cycles_a_step(Kernel kernel, int threads) {
  long long measured;
  for (int repeat = 0; repeat < 2; repeat++) kernel<<<1, threads>>>(out, cycles);
  cudaMemcpy(&measured, cycles, sizeof measured, cudaMemcpyDeviceToHost);
  return double(measured) / STEPS;
}

#define REPORT(name)                                                                          \
  printf("%s,%.1f,%.1f,%.1f\n", #name, 512 * CHAINS / cycles_a_step(name<CHAINS>, 512),       \
         cycles_a_step(name<1>, 128), cycles_a_step(name<1>, 256))

// For each block of an SM, where so much shared memory lets it hold only some at once.
double block_ns(int threads, int shared_bytes) {
  constexpr int ROUNDS = 4000;
  int sms;
  float ms;
  cudaEvent_t start, end;
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  cudaEventCreate(&start), cudaEventCreate(&end);
  nothing<<<sms, threads, shared_bytes>>>();
  cudaEventRecord(start);
  nothing<<<sms * ROUNDS, threads, shared_bytes>>>();
  cudaEventRecord(end), cudaEventSynchronize(end), cudaEventElapsedTime(&ms, start, end);
  return ms * 1e6 / ROUNDS;
}

int main() {
  cudaMalloc(&out, 4096), cudaMalloc(&cycles, 8);
  puts("instruction,lanes,cycles_with_4_warps,cycles_with_8_warps");
  REPORT(permute), REPORT(multiply), REPORT(multiply_wide), REPORT(max_fp32), REPORT(fma_fp16);
  REPORT(mul_bf16), REPORT(to_bf16), REPORT(to_fp8), REPORT(from_fp8), REPORT(fp16_to_fp32), REPORT(exponential);
  REPORT(shuffle), REPORT(store_shared), REPORT(barrier), REPORT(fence);
  puts("threads,block_interval_ns,block_start_ns");
  for (int threads : {32, 128, 512, 1024}) printf("%d,%.0f,%.0f\n", threads, block_ns(threads, 0), block_ns(threads, 200 << 10));
}

// Just enough of NCCL and Paddle for one kernel file to run, one rank after another.
// Under nvcc, CUDA, CUB and cuRAND are the real ones. Otherwise they are stood in for too: threads
// run one after another, and CUB's scan folds from the left.
#include <algorithm>
#include <cassert>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#define PADDLE_WITH_NCCL
#define PADDLE_ENFORCE_GT(a, b, ...) assert((a) > (b))
#define PADDLE_ENFORCE_LE(a, b, ...) assert((a) <= (b))
#define PADDLE_ENFORCE_NE(a, b, ...) assert((a) != (b))
#define PADDLE_ENFORCE_LE_INT_MAX(...)
#define PADDLE_ENFORCE_GPU_SUCCESS(call) call
#define PD_REGISTER_KERNEL(...) void registered()

#ifdef __CUDACC__
#include <cub/cub.cuh>
#include <curand_kernel.h>

// Memory that the host and the GPU can both address.
template <typename T> struct Allocator {
  using value_type = T;
  T* allocate(size_t count) {
    T* memory;
    if (cudaMallocManaged(&memory, count * sizeof(T))) abort();
    return memory;
  }
  void deallocate(T* memory, size_t) { cudaFree(memory); }
  bool operator==(const Allocator&) const { return true; }
  bool operator!=(const Allocator&) const { return false; }
};
void finish() { if (cudaDeviceSynchronize()) abort(); }
#else
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
template <typename T> using Allocator = std::allocator<T>;
using cudaStream_t = int;
void finish() {}
using std::max;
using std::min;

struct { int x; } blockIdx, blockDim, threadIdx, gridDim;

template <typename Kernel, typename... Arguments>
void launch(int blocks, int threads, Kernel kernel, Arguments... arguments) {
  gridDim.x = blocks, blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) kernel(arguments...);
}

using curandState = uint64_t;
void curand_init(uint64_t seed, uint64_t id, uint64_t offset, curandState* state) {
  *state = (seed << 32) + (id << 12) + offset;
}
uint32_t curand(curandState* state) {  // SplitMix64
  uint64_t z = *state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

namespace cub {
// With no storage, each function only says how much it needs.
struct DeviceRadixSort {
  template <typename K, typename V>
  static void SortPairs(void* storage, size_t& bytes, const K* keys, K* keys_out, const V* values,
                        V* values_out, int n, int, int, int) {
    if (!storage) { bytes = n * (sizeof(K) + sizeof(V)); return; }
    std::vector<int> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
    for (int i = 0; i < n; i++) keys_out[i] = keys[order[i]], values_out[i] = values[order[i]];
  }
};
struct DeviceScan {
  template <typename In, typename Out, typename Operator>
  static void InclusiveScan(void* storage, size_t& bytes, In in, Out out, Operator op, int n, int) {
    if (!storage) { bytes = 1; return; }
    for (int i = 0; i < n; i++) out[i] = i ? op(out[i - 1], in[i]) : in[0];
  }
  template <typename In, typename Out>
  static void InclusiveSum(void* storage, size_t& bytes, In in, Out out, int n, int) {
    InclusiveScan(storage, bytes, in, out, [](auto a, auto b) { return a + b; }, n, 0);
  }
};
}  // namespace cub
#endif

const int ncclSum = 0;

namespace phi {
struct DenseTensor {
  int64_t count = 0;
  mutable std::vector<int64_t, Allocator<int64_t>> memory;
  int64_t numel() const { return count; }
  void Resize(std::initializer_list<int64_t> shape) { count = *shape.begin(); }
  template <typename T> T* data() const { return reinterpret_cast<T*>(memory.data()); }
};

namespace distributed {
struct NCCLCommContext {
  std::vector<int64_t> sum;  // what all the ranks' tensors add up to
  void AllReduce(DenseTensor* out, const DenseTensor&, int, cudaStream_t) {
    std::copy(sum.begin(), sum.end(), out->memory.begin());
  }
};
}  // namespace distributed

struct Generator {
  std::pair<uint64_t, uint64_t> IncrementOffset(uint64_t offset) { return {0, offset}; }
};

struct HostContext {
  distributed::NCCLCommContext* comm;
  size_t slack;  // behind every allocation, so that the kernel's reads past its end do not crash
  cudaStream_t stream() const { return 0; }
  int GetPlace() const { return 0; }
  void* GetCommContext() const { return comm; }
  Generator* GetGenerator() const { return nullptr; }
  template <typename T> T* Alloc(DenseTensor* tensor) const {
    tensor->memory.assign(tensor->count + slack, -1);
    return tensor->data<T>();
  }
};

struct CPUPlace {};
template <typename T>
void TensorFromVector(const std::vector<T>& items, const HostContext& context, DenseTensor* out) {
  out->count = items.size();
  std::copy(items.begin(), items.end(), context.Alloc<T>(out));
}
template <typename Context>
void Copy(const Context&, const DenseTensor&, CPUPlace, bool, DenseTensor*) { finish(); }
namespace memory_utils {
void Copy(int, void* to, int, const void* from, size_t bytes, void*) { memcpy(to, from, bytes); }
}  // namespace memory_utils
namespace backends::gpu {
void GpuStreamSync(cudaStream_t) {}
}  // namespace backends::gpu
}  // namespace phi

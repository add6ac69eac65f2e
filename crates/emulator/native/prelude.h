// What NVRTC builds in, for g++. As under NVRTC, no standard header is available.
//
// __global__ and __launch_bounds__ are left undefined here: nvrtc.cpp finds the kernels by them.
#pragma once

#include "kernel.h"

#define __CUDACC__ 1
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __shared__ thread_local
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t);
extern "C" void* memset(void*, int, size_t);

alignas(16) thread_local unsigned char shared_bytes[emulator::MAX_SHARED_BYTES +
                                                    emulator::SHARED_GUARD_BYTES];

namespace emulator {

thread_local Binding binding;

inline unsigned char* bind(BlockView* view) {
  binding.view = view;
  return shared_bytes;
}

// A kernel's arguments, first to last.
template <class... Parameters>
struct Arguments {
  void take(void* const*) {}

  template <auto kernel, class... Earlier>
  void call(const Earlier&... earlier) const {
    kernel(earlier...);
  }
};

template <class First, class... Rest>
struct Arguments<First, Rest...> {
  First first;
  [[no_unique_address]] Arguments<Rest...> rest;

  void take(void* const* parameters) {
    __builtin_memcpy(&first, *parameters, sizeof first);
    rest.take(parameters + 1);
  }

  template <auto kernel, class... Earlier>
  void call(const Earlier&... earlier) const {
    rest.template call<kernel>(earlier..., first);
  }
};

template <class... Parameters>
constexpr unsigned PARAMETER_BYTES[] = {sizeof(Parameters)..., 0};

template <auto kernel, class... Parameters>
constexpr Entry entry(void (*)(Parameters...), unsigned max_threads = MAX_THREADS, int = 0) {
  using All = Arguments<Parameters...>;
  auto run = [](const void* args) { static_cast<const All*>(args)->template call<kernel>(); };
  auto pack = [](void* args, void* const* from) { static_cast<All*>(args)->take(from); };
  auto is = [](void (*other)()) { return other == reinterpret_cast<void (*)()>(kernel); };
  return {run, bind, pack, sizeof(All), PARAMETER_BYTES<Parameters...>, max_threads, is};
}

constexpr bool fits(unsigned resident_threads, unsigned threads = 0, unsigned blocks = 1) {
  return threads * blocks <= resident_threads;
}

// The first bytes of `from` as a To, padded with zeros.
template <class To, class From>
inline To bits(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
  return to;
}

inline int lane() {
  const BlockView& view = *binding.view;
  unsigned row = view.thread.z * view.threads.y + view.thread.y;
  return (row * view.threads.x + view.thread.x) % WARP_SIZE;
}

template <class Result, class T>
inline Result warp_call(WarpCall call, unsigned mask, T value, int source = 0) {
  static_assert(sizeof value <= 8);
  return bits<Result>(
      binding.view->warp_call(binding.view, call, mask, bits<unsigned long long>(value), source));
}

// Takes the value of the lane at place(own place) in this lane's group of `width`. A place outside
// the group gives the lane its own value.
template <class T, class Place>
inline T shuffle(unsigned mask, T value, int width, Place place) {
  int own = lane(), first = own & -width;
  unsigned other = place(own - first);
  return warp_call<T>(WarpCall::shuffle, mask, value, other < 0u + width ? first + other : own);
}

inline Votes barrier(bool vote) { return binding.view->barrier(binding.view, vote); }

// Keeps an argument from taking part in deduction.
template <class T>
struct Same {
  using Type = T;
};

template <class T, class Update>
inline T update(T* address, Update update) {
  T old = *address, next;
  do {
    next = update(old);
  } while (
      !__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}

}  // namespace emulator

#define threadIdx (emulator::binding.view->thread)
#define blockIdx (emulator::binding.view->block)
#define blockDim (emulator::binding.view->threads)
#define gridDim (emulator::binding.view->blocks)
constexpr int warpSize = emulator::WARP_SIZE;

// Launches from a kernel. nvrtc.cpp turns k<<<...>>>(args) into k * emulator::Chevrons(...)(args).

enum cudaError_t { cudaSuccess, cudaErrorLaunchPendingCountExceeded = 69 };
enum cudaStream_t { cudaStreamOfBlock, cudaStreamFireAndForget, cudaStreamTailLaunch };

namespace emulator {

inline bool& launch_failed() { return binding.view->launch_failed[threadIdx.x]; }

struct Chevrons {
  Child child;

  Chevrons(unsigned blocks, unsigned threads, unsigned shared_bytes,
           cudaStream_t stream = cudaStreamOfBlock)
      : child{nullptr, blocks, threads, shared_bytes, stream == cudaStreamTailLaunch, nullptr} {}

  template <class Args>
  Chevrons operator()(const Args& args) {
    child.args = &args;
    return *this;
  }
};

template <class Args>
inline void operator*(void (*kernel)(Args), Chevrons launch) {
  launch.child.kernel = reinterpret_cast<void (*)()>(kernel);
  launch_failed() |= !binding.view->launch_child(binding.view, launch.child);
}

}  // namespace emulator

inline cudaError_t cudaGetLastError() {
  bool failed = emulator::launch_failed();
  emulator::launch_failed() = false;
  return failed ? cudaErrorLaunchPendingCountExceeded : cudaSuccess;
}

// Vectors.

#define EMULATOR_VECTORS(name, T)                                               \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMULATOR_VECTORS(uchar, unsigned char)
EMULATOR_VECTORS(ushort, unsigned short)
EMULATOR_VECTORS(int, int)
EMULATOR_VECTORS(uint, unsigned)
EMULATOR_VECTORS(longlong, long long)
EMULATOR_VECTORS(ulonglong, unsigned long long)
EMULATOR_VECTORS(float, float)
EMULATOR_VECTORS(double, double)

// Waiting for the block and the warp.

inline void __syncthreads() { emulator::barrier(false); }
inline int __syncthreads_count(int vote) { return emulator::barrier(vote).yes; }
inline int __syncthreads_or(int vote) { return emulator::barrier(vote).yes != 0; }
inline int __syncthreads_and(int vote) { return emulator::barrier(!vote).yes == 0; }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __trap() { emulator::binding.view->fail(emulator::binding.view, "it called __trap"); }

inline void __syncwarp(unsigned mask = ~0u) {
  emulator::warp_call<unsigned>(emulator::WarpCall::sync, mask, 0);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emulator::warp_call<unsigned>(emulator::WarpCall::ballot, mask, vote);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T>
inline unsigned __match_any_sync(unsigned mask, T value) {
  return emulator::warp_call<unsigned>(emulator::WarpCall::match, mask, +value);
}
template <class T>
inline auto __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return emulator::shuffle(mask, +value, width, [=](int) { return source & (width - 1); });
}
template <class T>
inline auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return emulator::shuffle(mask, +value, width, [=](int own) { return own - delta % warpSize; });
}
template <class T>
inline auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return emulator::shuffle(mask, +value, width, [=](int own) { return own + delta % warpSize; });
}
// Unlike the others, this one may reach into an earlier group.
template <class T>
inline auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  int own = emulator::lane(), other = (own ^ flip) & (warpSize - 1);
  return __shfl_sync(mask, value, other <= (own | (width - 1)) ? other : own);
}

// Atomics.

#define EMULATOR_ATOMIC(name, result)                                                      \
  template <class T>                                                                       \
  inline T name(T* address, typename emulator::Same<T>::Type value) {                      \
    return emulator::update(address, [=]([[maybe_unused]] T old) -> T { return result; }); \
  }
EMULATOR_ATOMIC(atomicAdd, old + value)
EMULATOR_ATOMIC(atomicSub, old - value)
EMULATOR_ATOMIC(atomicMin, value < old ? value : old)
EMULATOR_ATOMIC(atomicMax, value > old ? value : old)
EMULATOR_ATOMIC(atomicOr, old | value)
EMULATOR_ATOMIC(atomicAnd, old& value)
EMULATOR_ATOMIC(atomicXor, old ^ value)
EMULATOR_ATOMIC(atomicExch, value)

template <class T>
inline T atomicCAS(T* address, typename emulator::Same<T>::Type expected,
                   typename emulator::Same<T>::Type value) {
  return emulator::update(address, [=](T old) { return old == expected ? value : old; });
}

// Loads and stores with a cache hint.

template <class T>
inline T __ldg(const T* address) {
  return *address;
}
#define __ldcg __ldg
#define __ldcs __ldg

template <class T>
inline void __stcs(T* address, typename emulator::Same<T>::Type value) {
  *address = value;
}

// Integers.

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}
inline long long __mul64hi(long long a, long long b) { return static_cast<__int128>(a) * b >> 64; }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; bit++) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}

template <class A, class B>
inline auto min(A a, B b) -> decltype(a % b) {
  using T = decltype(a % b);
  return T(a) < T(b) ? T(a) : T(b);
}
template <class A, class B>
inline auto max(A a, B b) -> decltype(a % b) {
  using T = decltype(a % b);
  return T(a) > T(b) ? T(a) : T(b);
}
inline int abs(int x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline long long llabs(long long x) { return abs(x); }

// Floating point.

#define EMULATOR_UNARY(name)                                    \
  inline double name(double x) { return __builtin_##name(x); }  \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline float name##f(float x) { return __builtin_##name##f(x); }
EMULATOR_UNARY(fabs)
EMULATOR_UNARY(sqrt)
EMULATOR_UNARY(floor)
EMULATOR_UNARY(ceil)
EMULATOR_UNARY(rint)
EMULATOR_UNARY(trunc)

#define EMULATOR_EXTREME(name)                                                     \
  inline double f##name(double a, double b) { return __builtin_f##name(a, b); }    \
  inline float f##name##f(float a, float b) { return __builtin_f##name##f(a, b); } \
  inline double name(double a, double b) { return f##name(a, b); }                 \
  inline float name(float a, float b) { return f##name##f(a, b); }
EMULATOR_EXTREME(min)
EMULATOR_EXTREME(max)

inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float rsqrtf(float x) { return 1.0f / __builtin_sqrtf(x); }
inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float __log2f(float x) { return __builtin_log2f(x); }
inline float __double2float_rd(double x) {
  return float(x) > x ? __builtin_nextafterf(float(x), -__builtin_inff()) : float(x);
}
inline long long __double2ll_rn(double x) { return __builtin_llrint(x); }

inline long long __double_as_longlong(double x) { return emulator::bits<long long>(x); }
inline double __longlong_as_double(long long x) { return emulator::bits<double>(x); }
inline unsigned __float_as_uint(float x) { return emulator::bits<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return emulator::bits<float>(x); }
inline int __float_as_int(float x) { return emulator::bits<int>(x); }
inline float __int_as_float(int x) { return emulator::bits<float>(x); }

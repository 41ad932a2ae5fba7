// What NVRTC gives a kernel without any `#include`, as far as the tests use it, for the CPU.
#pragma once

#include <math.h>

#include "threads.hpp"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// One block runs at a time. `build` rewrites `extern __shared__`.
#define __shared__ static

#define VECTORS(name, T)                                                          \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
    struct alignas(sizeof(T) < 8 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(float, float)
VECTORS(double, double)
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(uchar, unsigned char)
#undef VECTORS

inline void __syncthreads() { standin::barrier(false); }
inline int __syncthreads_count(int vote) { return standin::barrier(vote); }
inline int __syncthreads_or(int vote) { return standin::barrier(vote) != 0; }
inline int __syncthreads_and(int vote) { return standin::barrier(!vote) == 0; }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __trap() { __builtin_trap(); }

inline void __syncwarp(unsigned mask = ~0u) { standin::exchange(mask, 0, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return standin::exchange(mask, vote != 0, 0).ballot; }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

namespace standin {

// From the lane at `place` in the caller's group of `width` lanes, or from the caller if there is none.
template <class T>
T shuffle(unsigned mask, T value, unsigned place, unsigned width) {
    unsigned long long bits = 0;
    unsigned lane = current % 32;
    memcpy(&bits, &value, sizeof value);
    return argument<T>(&exchange(mask, bits, place < width ? lane - lane % width + place : lane).received);
}

}  // namespace standin

#define SHUFFLE(name, place)                                              \
    template <class T>                                                    \
    auto name(unsigned mask, T value, unsigned by, unsigned width = 32) { \
        unsigned own = standin::current % width;                          \
        return standin::shuffle(mask, +value, place, width);              \
    }
SHUFFLE(__shfl_sync, by % width)
SHUFFLE(__shfl_up_sync, own - by)
SHUFFLE(__shfl_down_sync, own + by)
SHUFFLE(__shfl_xor_sync, own ^ by)
#undef SHUFFLE

inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
    standin::Fiber& fiber = standin::fibers[standin::current];
    if (((size_t)to | (size_t)from) % bytes || fiber.copies == standin::MOST_COPIES) __trap();
    // From now until the wait, what is there cannot be relied on.
    memset(to, standin::POISON, bytes);
    standin::Copy copy = {to, from, unsigned(bytes - zeros), unsigned(zeros), fiber.groups};
    standin::copies[standin::current][fiber.copies++] = copy;
}

inline void __pipeline_commit() { standin::fibers[standin::current].groups++; }

inline void __pipeline_wait_prior(unsigned groups) {
    standin::Fiber& fiber = standin::fibers[standin::current];
    standin::Copy* copies = standin::copies[standin::current];
    unsigned done = 0;
    for (; done < fiber.copies && copies[done].group + groups < fiber.groups; done++) {
        memcpy(copies[done].to, copies[done].from, copies[done].bytes);
        memset((char*)copies[done].to + copies[done].bytes, 0, copies[done].zeros);
    }
    memmove(copies, copies + done, (fiber.copies -= done) * sizeof *copies);
}

template <class A, class B>
auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B>
auto max(A a, B b) { return b > a || a != a ? b : a; }

#define ATOMIC(name, result)           \
    template <class T, class U>        \
    T name(T* place, U given) {        \
        T old = *place, value = given; \
        *place = result;               \
        return old;                    \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicSub, old - value)
ATOMIC(atomicExch, value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))
ATOMIC(atomicAnd, old & value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicXor, old ^ value)
#undef ATOMIC

template <class T, class U>
T atomicCAS(T* place, U expected, U value) { return *place == T(expected) ? atomicExch(place, value) : *place; }
template <class T>
T __ldg(const T* place) { return *place; }

// `build` turns contraction off, so each of these rounds once.
#define ROUNDED(name, mark)                                            \
    inline float __f##name##_rn(float a, float b) { return a mark b; } \
    inline double __d##name##_rn(double a, double b) { return a mark b; }
ROUNDED(add, +)
ROUNDED(sub, -)
ROUNDED(mul, *)
ROUNDED(div, /)
#undef ROUNDED

inline float __fsqrt_rn(float a) { return sqrtf(a); }
inline double __dsqrt_rn(double a) { return sqrt(a); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline float rsqrtf(float a) { return 1 / sqrtf(a); }
inline float __fdividef(float a, float b) { return a / b; }
#define __expf expf
#define __logf logf

inline float __int_as_float(int a) { return standin::argument<float>(&a); }
inline float __uint_as_float(unsigned a) { return standin::argument<float>(&a); }
inline int __float_as_int(float a) { return standin::argument<int>(&a); }
inline unsigned __float_as_uint(float a) { return standin::argument<unsigned>(&a); }
inline double __longlong_as_double(long long a) { return standin::argument<double>(&a); }
inline long long __double_as_longlong(double a) { return standin::argument<long long>(&a); }

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }

inline unsigned long long __brevll(unsigned long long a) {
    unsigned long long turned = 0;
    for (int bit = 0; bit < 64; bit++) turned = turned << 1 | (a >> bit & 1);
    return turned;
}

inline unsigned __brev(unsigned a) { return __brevll(a) >> 32; }

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64, isize;
typedef unsigned long long u64, usize;
typedef float f32;
typedef double f64;

extern __shared__ __align__(16) u8 shared[];

// Rust's operations under Rust's names. None traps, since code under a false guard runs too.
namespace rs {
#define FN __device__ __forceinline__
#define OF_T template <class T> FN

template <class T> struct Integer {
    static constexpr u32 BITS = 8 * sizeof(T);
    static constexpr bool IS_SIGNED = T(-1) < T(0);
    static constexpr u64 MASK = ~0ull >> (64 - BITS);
    static constexpr T MAX = T(MASK >> IS_SIGNED), MIN = T(~MAX);
};

OF_T T min(T a, T b) { return a < b ? a : b; }
OF_T T max(T a, T b) { return a > b ? a : b; }
FN f32 min(f32 a, f32 b) { return fminf(a, b); }
FN f32 max(f32 a, f32 b) { return fmaxf(a, b); }
FN f64 min(f64 a, f64 b) { return fmin(a, b); }
FN f64 max(f64 a, f64 b) { return fmax(a, b); }

// Unlike the operators, these are never fused.
FN f32 add(f32 a, f32 b) { return __fadd_rn(a, b); }
FN f32 sub(f32 a, f32 b) { return __fsub_rn(a, b); }
FN f32 mul(f32 a, f32 b) { return __fmul_rn(a, b); }
FN f64 add(f64 a, f64 b) { return __dadd_rn(a, b); }
FN f64 sub(f64 a, f64 b) { return __dsub_rn(a, b); }
FN f64 mul(f64 a, f64 b) { return __dmul_rn(a, b); }

OF_T T add(T a, T b) { return T(u64(a) + u64(b)); }
OF_T T sub(T a, T b) { return T(u64(a) - u64(b)); }
OF_T T mul(T a, T b) { return T(u64(a) * u64(b)); }
OF_T T neg(T a) { return sub(T(0), a); }
OF_T T abs(T a) { return a < T(0) ? neg(a) : a; }
OF_T bool is_minus_one(T a) { return Integer<T>::IS_SIGNED && a == T(-1); }
OF_T T div(T a, T b) { return b == 0 ? T(0) : is_minus_one(b) ? neg(a) : T(a / b); }
OF_T T rem(T a, T b) { return b == 0 || is_minus_one(b) ? T(0) : T(a % b); }
OF_T T shl(T a, u32 by) { return T(u64(a) << by % Integer<T>::BITS); }
OF_T T shr(T a, u32 by) { return T(a >> by % Integer<T>::BITS); }
OF_T T limit(bool is_low) { return is_low ? T(Integer<T>::MIN) : T(Integer<T>::MAX); }
OF_T T saturating_add(T a, T b) { return (add(a, b) < a) == (b < T(0)) ? add(a, b) : limit<T>(b < T(0)); }
OF_T T saturating_sub(T a, T b) { return (sub(a, b) > a) == (b < T(0)) ? sub(a, b) : limit<T>(b > T(0)); }
OF_T u64 bits(T a) { return u64(a) & Integer<T>::MASK; }
OF_T T rotate_left(T a, u32 by) { return T(shl(a, by) | bits(a) >> (0u - by) % Integer<T>::BITS); }
OF_T T rotate_right(T a, u32 by) { return rotate_left(a, 0u - by); }
OF_T T reverse_bits(T a) { return T(__brevll(u64(a)) >> (64 - Integer<T>::BITS)); }
OF_T T swap_bytes(T a) {
    u64 turned = 0;
    for (u32 at = 0; at < sizeof(T); at++) turned = turned << 8 | (u64(a) >> 8 * at & 255);
    return T(turned);
}
OF_T u32 count_ones(T a) { return __popcll(bits(a)); }
OF_T u32 leading_zeros(T a) { return __clzll(bits(a)) - (64 - Integer<T>::BITS); }
OF_T u32 trailing_zeros(T a) { return a == 0 ? u32(Integer<T>::BITS) : __ffsll(bits(a)) - 1; }

// `a as T`, for a float.
template <class T, class F> FN T saturated(F a) {
    return a != a ? T(0) : a <= F(Integer<T>::MIN) ? limit<T>(true) : a >= F(Integer<T>::MAX) ? limit<T>(false) : T(a);
}
FN u32 to_bits(f32 a) { return __float_as_uint(a); }
FN u64 to_bits(f64 a) { return __double_as_longlong(a); }
FN f32 from_bits(u32 a) { return __uint_as_float(a); }
FN f64 from_bits(u64 a) { return __longlong_as_double(a); }

OF_T T powi(T a, i32 power) {
    T product = 1;
    for (u32 rest = rs::abs(power); rest; rest /= 2, a *= a) product = rest & 1 ? product * a : product;
    return power < 0 ? 1 / product : product;
}

// Indices.
FN i64 positive(i64 a) { return a > 0 ? a : 0; }
FN i64 quotient(i64 a, i64 b) { return a / (b > 1 ? b : 1); }
FN i64 remainder(i64 a, i64 b) { return a % (b > 1 ? b : 1); }
FN bool within(i64 index, i64 length) { return u64(index) < u64(positive(length)); }

// What one instruction loads or stores.
template <class T, int COUNT> struct alignas(COUNT * sizeof(T)) Pack { T at[COUNT]; };

// The compiler would split an assignment into its elements.
template <class T, int COUNT> FN void store(T *to, Pack<T, COUNT> pack) {
#ifdef __CUDA_ARCH__
    u32 word[(sizeof pack + 3) / 4];
    memcpy(word, &pack, sizeof pack);
    const u64 place = __cvta_generic_to_global(to);
    if constexpr (sizeof pack == 16) {
        asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                     ::"l"(place), "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]) : "memory");
        return;
    } else if constexpr (sizeof pack == 8) {
        asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(place), "r"(word[0]), "r"(word[1]) : "memory");
        return;
    }
#endif
    *(Pack<T, COUNT> *)to = pack;
}

// The lanes of this thread's team, if that is `COUNT` neighbours.
template <u32 COUNT> FN u32 lanes() {
    return COUNT >= 32 ? ~0u : ~(~0u << COUNT % 32) << threadIdx.x % 32 / COUNT * COUNT;
}

template <u32 COUNT> FN void wait_for_team() {
    if (COUNT > 32) __syncthreads();
    else if (COUNT > 1) __syncwarp(lanes<COUNT>());
}

// Joins the values of `COUNT` threads that lie `STEP` apart, and gives each the result.
template <u32 COUNT, u32 STEP, class T, class Join> FN T across(T value, Join join) {
    constexpr u32 SPAN = COUNT * STEP, FAR = STEP > 32 ? STEP : 32;
#pragma unroll
    for (u32 by = STEP; by < SPAN && by < 32; by *= 2) {
        value = join(value, T(__shfl_xor_sync(lanes<SPAN>(), +value, by)));
    }
    if (SPAN > FAR) {
        T *slots = (T *)shared, *first = slots + threadIdx.x / SPAN * SPAN + threadIdx.x % FAR;
        slots[threadIdx.x] = value;
        __syncthreads();
        value = *first;
#pragma unroll
        for (u32 at = FAR; at < SPAN; at += FAR) value = join(value, first[at]);
        __syncthreads();
    }
    return value;
}

// Copies into shared memory that pass no register. They are whole once `await_copies` leaves only later batches open.
#if __CUDA_ARCH__ >= 800
template <int BYTES> FN void copy(void *to, const void *from) {
    u32 place = __cvta_generic_to_shared(to);
    if (BYTES == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(place), "l"(from) : "memory");
    else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(place), "l"(from), "n"(BYTES) : "memory");
}
FN void close_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int OPEN> FN void await_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(OPEN) : "memory"); }
#elif defined(__CUDA_ARCH__)
template <int BYTES> FN void copy(void *to, const void *from) {
    *(Pack<u32, BYTES / 4> *)to = *(const Pack<u32, BYTES / 4> *)from;
}
FN void close_batch() {}
template <int OPEN> FN void await_copies() {}
#else
template <int BYTES> FN void copy(void *to, const void *from) { __pipeline_memcpy_async(to, from, BYTES); }
FN void close_batch() { __pipeline_commit(); }
template <int OPEN> FN void await_copies() { __pipeline_wait_prior(OPEN); }
#endif
}  // namespace rs

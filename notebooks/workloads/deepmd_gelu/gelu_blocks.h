#include <algorithm>
#include <cstdint>
#include <type_traits>

// 0.5 x (1 + tanh u) equals x s, where s = 1 / (1 + exp(-w)) and w = 2u, so each loop needs one
// exponential. That is inline arithmetic, since a call would stop the vectorizer. Do not build
// this with -ffast-math, which would undo the rounding in power_of_two and lose NaN.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-trapping-math")
#endif
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__) && defined(__linux__)
#define GELU_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define GELU_CLONES
#endif
#define GELU_INLINE template <typename T> inline __attribute__((always_inline)) T

namespace {
const long long BLOCK = 4096;
constexpr double LN2 = 0.6931471805599453;
constexpr double LINEAR = 1.5957691216057308, CUBIC = LINEAR * 0.044715;  // of w
// Beyond this, gelu and its gradients are within 1e-18 of their asymptotes.
constexpr double LIMIT = 8;

// Both comparisons are false for NaN, which therefore passes through.
GELU_INLINE at_least(T x, T low) { return low > x ? low : x; }
GELU_INLINE at_most(T x, T high) { return high < x ? high : x; }
GELU_INLINE clamped(T x) { return at_most(at_least(x, T(-LIMIT)), T(LIMIT)); }

// 2^z as 2^n 2^r, with n whole and |r| <= 1/2.
GELU_INLINE power_of_two(T z) {
  typedef typename std::conditional<sizeof(T) == 4, uint32_t, uint64_t>::type word;
  const int mantissa = sizeof(T) == 4 ? 23 : 52, degree = sizeof(T) == 4 ? 6 : 12;
  // Adding this rounds z to a whole number, and leaves that in the low bits of the sum.
  const T shifter = T(1.5) * T(word(1) << mantissa), shifted = z + shifter;
  const T r = z - (shifted - shifter), one = 1;
  double coefficient[13] = {1};  // of Taylor's series; unrolled, they fold to constants
#pragma GCC unroll 16
  for (int k = 1; k <= degree; k++) coefficient[k] = coefficient[k - 1] * LN2 / k;
  T sum = T(coefficient[degree]), scale;
#pragma GCC unroll 16
  for (int k = degree - 1; k >= 0; k--) sum = sum * r + T(coefficient[k]);
  word n, exponent;
  __builtin_memcpy(&n, &shifted, sizeof n);
  __builtin_memcpy(&exponent, &one, sizeof exponent);
  exponent += n << mantissa;
  __builtin_memcpy(&scale, &exponent, sizeof scale);
  return sum * scale;
}

GELU_INLINE exp_minus_w(T x) {
  return power_of_two(x * (T(-LINEAR / LN2) + T(-CUBIC / LN2) * (x * x)));
}
GELU_INLINE w_slope(T x) { return T(LINEAR) + T(3 * CUBIC) * (x * x); }

template <typename T>
GELU_CLONES void value_block(T* out, const T* in, long long size) {
  for (long long i = 0; i < size; i++) {
    const T x = at_least(in[i], T(-LIMIT));
    out[i] = x / (1 + exp_minus_w(at_most(x, T(LIMIT))));
  }
}

// s + x w' s (1 - s). Taking 1 - s as e s avoids the cancellation of 1 - tanh^2.
template <typename T>
GELU_CLONES void gradient_block(T* out, const T* in, const T* dy, long long size) {
  for (long long i = 0; i < size; i++) {
    const T x = clamped(in[i]), e = exp_minus_w(x), s = 1 / (1 + e);
    out[i] = dy[i] * s * (1 + x * w_slope(x) * (e * s));
  }
}

// s (1 - s) (2 w' + x w'' + x w'^2 (1 - 2 s))
template <typename T>
GELU_CLONES void second_block(T* out, const T* in, const T* dy, const T* dy2, long long size) {
  for (long long i = 0; i < size; i++) {
    const T x = clamped(in[i]), e = exp_minus_w(x), s = 1 / (1 + e), rest = e * s;
    const T slope = w_slope(x), bend = T(2 * LINEAR) + T(12 * CUBIC) * (x * x);
    out[i] = dy[i] * dy2[i] * (s * rest * (bend + x * slope * slope * (rest - s)));
  }
}
}  // namespace

/* gelu and its two gradients as loops that a compiler vectorizes.
 *
 * 0.5 x (1 + tanh u) equals x s, where s = 1 / (1 + exp(-w)) and w = 2u, so each loop needs one
 * exponential and one division. The exponential is inline arithmetic: a call would stop the
 * vectorizer, and glibc's vector expf needs -ffast-math, which gives up NaN.
 *
 * The build defines REAL (float or double), BITS (32 or 64) and the names VALUE, GRADIENT and
 * SECOND_GRADIENT. The signatures are those of the loops in libdeepmd.
 */
#include <stdint.h>
#include <string.h>

#if BITS == 32
typedef uint32_t word;
enum { MANTISSA = 23, DEGREE = 6 };
#else
typedef uint64_t word;
enum { MANTISSA = 52, DEGREE = 12 };
#endif

#define LN2 0.6931471805599453
#define LINEAR 1.5957691216057308 /* w = LINEAR x + CUBIC x^3 */
#define CUBIC (LINEAR * 0.044715)

/* Beyond this, gelu and its gradients are within 1e-18 of their asymptotes. Stopping here keeps
 * every intermediate clear of overflow and of slow subnormal numbers. */
#define LIMIT ((REAL)8)

/* Lets a caller prove that these loops ran, and not the ones that they replace. */
long long calls;

/* Both comparisons are false for NaN, which therefore passes through. */
static inline REAL at_least(REAL x, REAL low) { return low > x ? low : x; }
static inline REAL at_most(REAL x, REAL high) { return high < x ? high : x; }

/* 2^z as 2^n 2^r, with n whole and |r| <= 1/2. */
static inline REAL power_of_two(REAL z) {
    /* Adding this rounds z to a whole number and leaves it in the low bits of the sum. */
    const REAL shifter = (REAL)1.5 * (REAL)((word)1 << MANTISSA);
    const REAL shifted = z + shifter;
    const REAL r = z - (shifted - shifter);

    /* Taylor's series by Horner's rule. Unrolled, its coefficients fold to constants. */
    double coefficient[DEGREE + 1] = {1};
#pragma GCC unroll 16
    for (int k = 1; k <= DEGREE; k++) coefficient[k] = coefficient[k - 1] * LN2 / k;
    REAL sum = (REAL)coefficient[DEGREE];
#pragma GCC unroll 16
    for (int k = DEGREE - 1; k >= 0; k--) sum = sum * r + (REAL)coefficient[k];

    const REAL one = 1;
    word n, exponent;
    REAL scale;
    memcpy(&n, &shifted, sizeof n);
    memcpy(&exponent, &one, sizeof exponent);
    exponent += n << MANTISSA;
    memcpy(&scale, &exponent, sizeof scale);
    return sum * scale;
}

static inline REAL exp_minus_w(REAL x) {
    return power_of_two(x * ((REAL)(-LINEAR / LN2) + (REAL)(-CUBIC / LN2) * (x * x)));
}

static inline REAL w_slope(REAL x) { return (REAL)LINEAR + (REAL)(3 * CUBIC) * (x * x); }

void VALUE(REAL *out, const REAL *in, long long size) {
    calls++;
    for (long long i = 0; i < size; i++) {
        const REAL x = at_least(in[i], -LIMIT);
        out[i] = x / (1 + exp_minus_w(at_most(x, LIMIT)));
    }
}

/* s + x w' s (1 - s). Taking 1 - s as e s avoids the cancellation of 1 - tanh^2. */
void GRADIENT(REAL *out, const REAL *in, const REAL *dy, long long size) {
    calls++;
    for (long long i = 0; i < size; i++) {
        const REAL x = at_most(at_least(in[i], -LIMIT), LIMIT);
        const REAL e = exp_minus_w(x), s = 1 / (1 + e);
        out[i] = dy[i] * s * (1 + x * w_slope(x) * (e * s));
    }
}

/* s (1 - s) (2 w' + x w'' + x w'^2 (1 - 2 s)) */
void SECOND_GRADIENT(REAL *out, const REAL *in, const REAL *dy, const REAL *dy2, long long size) {
    calls++;
    for (long long i = 0; i < size; i++) {
        const REAL x = at_most(at_least(in[i], -LIMIT), LIMIT);
        const REAL e = exp_minus_w(x), s = 1 / (1 + e), rest = e * s, slope = w_slope(x);
        const REAL bend = (REAL)(2 * LINEAR) + (REAL)(12 * CUBIC) * (x * x);
        out[i] = dy[i] * dy2[i] * (s * rest * (bend + x * slope * slope * (rest - s)));
    }
}

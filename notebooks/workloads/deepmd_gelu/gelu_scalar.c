/* gelu by its textbook formula, one call of TANH (tanh or tanhf) an element: the control. */
#include <math.h>

void VALUE(REAL *out, const REAL *in, long long size) {
    for (long long i = 0; i < size; i++) {
        const REAL x = in[i];
        const REAL u = (REAL)0.7978845608028654 * x * (1 + (REAL)0.044715 * x * x);
        out[i] = (REAL)0.5 * x * (1 + TANH(u));
    }
}

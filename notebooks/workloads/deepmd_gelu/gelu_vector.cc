// The patch's loops by themselves. The build defines REAL and the three names.
#include "gelu_blocks.h"

extern "C" {
void VALUE(REAL* out, const REAL* in, long long size) { value_block(out, in, size); }

void GRADIENT(REAL* out, const REAL* in, const REAL* dy, long long size) {
  gradient_block(out, in, dy, size);
}

void SECOND_GRADIENT(REAL* out, const REAL* in, const REAL* dy, const REAL* dy2, long long size) {
  second_block(out, in, dy, dy2, size);
}
}

/* IEEE float32 for a module on a core with no FPU, rounded to nearest even. Zig's own is slower,
 * and takes seconds to build on each new computer. Floats arrive and leave as their bits. */
#include <stdint.h>

typedef uint32_t bits_t;

#define INLINE static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline))
#define SIGN 0x80000000u
#define INFINITE 0x7F800000u
#define NOT_A_NUMBER 0x7FC00000u

enum { BIAS = 127, TOP_EXPONENT = 255, FRACTION_BITS = 23, ROUND_BITS = 7 };

INLINE int32_t exponent_of(bits_t x) { return (int32_t)(x << 1 >> 24); }
INLINE uint32_t mantissa_of(bits_t x) { return (x << 8 | SIGN) >> 8; }
INLINE int is_normal(int32_t exponent) { return (uint32_t)(exponent - 1) < TOP_EXPONENT - 1; }
INLINE int is_zero(bits_t x) { return !(x << 1); }
INLINE int is_nan(bits_t x) { return x << 1 > INFINITE << 1; }

/* The lowest bit shows whether anything was shifted out. `by` is 0 to 31. */
INLINE uint32_t shift_down(uint32_t x, int32_t by) { return x >> by | (x >> by << by != x); }

/* `mantissa` has its leading one at bit 30. A carry out of it raises the exponent. */
INLINE bits_t pack(bits_t sign, int32_t exponent, uint32_t mantissa) {
  mantissa += (1 << (ROUND_BITS - 1)) - 1 + (mantissa >> ROUND_BITS & 1);
  return sign + ((uint32_t)(exponent - 1) << FRACTION_BITS) + (mantissa >> ROUND_BITS);
}

RARE bits_t pack_extreme(bits_t sign, int32_t exponent, uint32_t mantissa) {
  if (exponent > 0) {
    return sign | INFINITE;
  }
  return pack(sign, 1, exponent > -31 ? shift_down(mantissa, 1 - exponent) : 0);
}

INLINE bits_t rounded(bits_t sign, int32_t exponent, uint32_t mantissa) {
  return is_normal(exponent) ? pack(sign, exponent, mantissa)
                             : pack_extreme(sign, exponent, mantissa);
}

/* Gives a subnormal a leading one, and an exponent of 0 or less to match. It must not be zero. */
static uint32_t unpack(bits_t x, int32_t *exponent) {
  *exponent = exponent_of(x);
  if (*exponent) {
    return mantissa_of(x);
  }
  for (x <<= 9; !(x & SIGN); x <<= 1) {
    --*exponent;
  }
  return x >> 8;
}

bits_t __addsf3(bits_t a, bits_t b) {
  const bits_t large = a << 1 < b << 1 ? b : a, small = a ^ b ^ large;
  int32_t exponent = exponent_of(large), gap = exponent - exponent_of(small);
  uint32_t sum = mantissa_of(large) << (ROUND_BITS - 1), part = mantissa_of(small) << (ROUND_BITS - 1);
  if (exponent == TOP_EXPONENT) {
    return is_nan(large) || (a ^ b) == SIGN ? NOT_A_NUMBER : large;
  }
  if (gap == exponent) { /* The smaller is zero or subnormal. */
    if (!exponent) {
      const uint32_t size = (a ^ b) & SIGN ? (large << 1) - (small << 1) : (a << 1) + (b << 1);
      return size ? (large & SIGN) | size >> 1 : a & b & SIGN;
    }
    part = small << 9 >> (10 - ROUND_BITS - 1);
  }
  if (gap > FRACTION_BITS + 2) { /* It is under half of the last place, even below a power of 2. */
    return large;
  }
  part = shift_down(part, gap);
  sum = (a ^ b) & SIGN ? sum - part : sum + part;
  if (!sum) {
    return 0;
  }
  for (exponent++; !(sum >> 30); sum <<= 1) {
    exponent--;
  }
  return rounded(large & SIGN, exponent, sum);
}

bits_t __subsf3(bits_t a, bits_t b) { return __addsf3(a, b ^ SIGN); }

/* The top 32 of the 48 bits come from three multiplies that each fit a word. */
INLINE bits_t product(bits_t sign, int32_t exponent, uint32_t a, uint32_t b) {
  uint32_t top = (a >> 8) * (b >> 8) + (((a >> 8) * (b & 255) + ((a & 255) * b >> 8)) >> 8);
  top |= a * b << 16 != 0;
  if (top & SIGN) {
    top = top >> 1 | (top & 1);
    exponent++;
  }
  return rounded(sign, exponent - BIAS, top);
}

RARE bits_t multiply_extreme(bits_t a, bits_t b, bits_t sign) {
  const int has_zero = is_zero(a) || is_zero(b);
  if (exponent_of(a) == TOP_EXPONENT || exponent_of(b) == TOP_EXPONENT) {
    return has_zero || is_nan(a) || is_nan(b) ? NOT_A_NUMBER : sign | INFINITE;
  }
  if (has_zero) {
    return sign;
  }
  int32_t first, second;
  a = unpack(a, &first);
  b = unpack(b, &second);
  return product(sign, first + second, a, b);
}

bits_t __mulsf3(bits_t a, bits_t b) {
  const bits_t sign = (a ^ b) & SIGN;
  if (!is_normal(exponent_of(a)) || !is_normal(exponent_of(b))) {
    return multiply_extreme(a, b, sign);
  }
  return product(sign, exponent_of(a) + exponent_of(b), mantissa_of(a), mantissa_of(b));
}

bits_t __divsf3(bits_t a, bits_t b) {
  const bits_t sign = (a ^ b) & SIGN;
  const int is_infinite = a << 1 == INFINITE << 1 || is_zero(b);
  const int is_nothing = is_zero(a) || b << 1 == INFINITE << 1;
  if (is_nan(a) || is_nan(b) || (is_infinite && is_nothing)) {
    return NOT_A_NUMBER;
  }
  if (is_infinite || is_nothing) {
    return is_infinite ? sign | INFINITE : sign;
  }
  int32_t exponent, below;
  uint32_t rest = unpack(a, &exponent), quotient = 0;
  const uint32_t divisor = unpack(b, &below);
  /* A bit at a time, until there is one more than the result keeps. */
  for (exponent += BIAS - below + FRACTION_BITS + 2; !(quotient >> (FRACTION_BITS + 1)); exponent--) {
    quotient <<= 1;
    if (rest >= divisor) {
      rest -= divisor;
      quotient++;
    }
    rest <<= 1;
  }
  return rounded(sign, exponent, quotient << (ROUND_BITS - 1) | (rest != 0));
}

bits_t __floatunsisf(uint32_t value) {
  int32_t exponent = BIAS + 31;
  if (!value) {
    return 0;
  }
#pragma clang loop unroll(full)
  for (int by = 16; by; by >>= 1) {
    if (!(value >> (32 - by))) {
      value <<= by;
      exponent -= by;
    }
  }
  return pack(0, exponent, shift_down(value, 1));
}

bits_t __floatsisf(int32_t value) {
  return value < 0 ? SIGN | __floatunsisf(-(uint32_t)value) : __floatunsisf((uint32_t)value);
}

int32_t __fixsfsi(bits_t x) {
  const int32_t shift = BIAS + 31 - exponent_of(x);
  if (shift <= 0) {
    return x & SIGN ? INT32_MIN : INT32_MAX;
  }
  const int32_t size = shift < 32 ? (int32_t)((x << 8 | SIGN) >> shift) : 0;
  return x & SIGN ? -size : size;
}

/* Integers in the same order as the floats, with both zeros equal. */
INLINE int32_t rank(bits_t x) { return (int32_t)(x & SIGN ? SIGN - x : x); }

int __unordsf2(bits_t a, bits_t b) { return is_nan(a) || is_nan(b); }

#define ALSO(name, function) extern __typeof(function) name __attribute__((alias(#function)))

#ifdef __ARM_EABI__
#define COMPARISON(name, operator) \
  int name(bits_t a, bits_t b) { return rank(a) operator rank(b) && !is_nan(a) && !is_nan(b); }
COMPARISON(__aeabi_fcmpeq, ==)
COMPARISON(__aeabi_fcmplt, <)
COMPARISON(__aeabi_fcmple, <=)
COMPARISON(__aeabi_fcmpgt, >)
COMPARISON(__aeabi_fcmpge, >=)
ALSO(__aeabi_fcmpun, __unordsf2);
#ifndef __ARM_ARCH_6M__ /* It has these in soft_float_armv6m.S. */
ALSO(__aeabi_fadd, __addsf3);
ALSO(__aeabi_fsub, __subsf3);
ALSO(__aeabi_fmul, __mulsf3);
#endif
ALSO(__aeabi_fdiv, __divsf3);
ALSO(__aeabi_i2f, __floatsisf);
ALSO(__aeabi_ui2f, __floatunsisf);
ALSO(__aeabi_f2iz, __fixsfsi);
#else
/* The sign of a - b. For a NaN, each gives what makes its own comparison false. */
INLINE int order(bits_t a, bits_t b, int if_nan) {
  return is_nan(a) || is_nan(b) ? if_nan : (rank(a) > rank(b)) - (rank(a) < rank(b));
}
int __lesf2(bits_t a, bits_t b) { return order(a, b, 1); }
int __gesf2(bits_t a, bits_t b) { return order(a, b, -1); }
ALSO(__ltsf2, __lesf2);
ALSO(__eqsf2, __lesf2);
ALSO(__nesf2, __lesf2);
ALSO(__gtsf2, __gesf2);
#endif

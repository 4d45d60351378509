/* The integer arithmetic that a Cortex-M0 has no instruction for, under the names that Clang calls.
 * A division gives its quotient in the low word, and its remainder in the high one. */
#include <stdint.h>

#define ALSO(name, function) extern __typeof(function) name __attribute__((alias(#function)))

typedef union {
  uint64_t whole;
  struct {
    uint32_t low, high;
  };
} pair_t;

static uint64_t pair(uint32_t low, uint32_t high) { return (pair_t){.low = low, .high = high}.whole; }

uint64_t __aeabi_uidivmod(uint32_t rest, uint32_t divisor) {
  uint32_t quotient = 0;
  int place = 0;
  while (place < 28 && rest >> (place + 4) >= divisor) {
    place += 4;
  }
  for (place += 3; place >= 0; place--) {
    quotient <<= 1;
    if (rest >> place >= divisor) {
      rest -= divisor << place;
      quotient++;
    }
  }
  return pair(quotient, rest);
}

uint64_t __aeabi_idivmod(int32_t a, int32_t b) {
  const pair_t sizes = {__aeabi_uidivmod(a < 0 ? -(uint32_t)a : a, b < 0 ? -(uint32_t)b : b)};
  return pair((a ^ b) < 0 ? -sizes.low : sizes.low, a < 0 ? -sizes.high : sizes.high);
}

ALSO(__aeabi_uidiv, __aeabi_uidivmod);
ALSO(__aeabi_idiv, __aeabi_idivmod);

uint64_t __aeabi_lmul(uint64_t first, uint64_t second) {
  const pair_t a = {first}, b = {second};
  const uint32_t a0 = a.low & 0xFFFF, a1 = a.low >> 16, b0 = b.low & 0xFFFF, b1 = b.low >> 16;
  const uint32_t inner = a1 * b0 + (a0 * b0 >> 16), outer = a0 * b1 + (inner & 0xFFFF);
  uint32_t high = a1 * b1 + (inner >> 16);
  __asm__("" : "+r"(high)); /* Or Clang could see a long multiply here, and call this function. */
  return pair(a.low * b.low, high + (outer >> 16) + a.low * b.high + a.high * b.low);
}

uint64_t __aeabi_llsl(uint64_t value, int by) {
  const pair_t x = {value};
  return by >= 32 ? pair(0, x.low << (by - 32))
                  : pair(x.low << by, x.high << by | x.low >> 1 >> (31 - by));
}

uint64_t __aeabi_llsr(uint64_t value, int by) {
  const pair_t x = {value};
  return by >= 32 ? pair(x.high >> (by - 32), 0)
                  : pair(x.low >> by | x.high << 1 << (31 - by), x.high >> by);
}

uint64_t __aeabi_lasr(uint64_t value, int by) {
  const uint64_t flip = (int64_t)value < 0 ? UINT64_MAX : 0;
  return __aeabi_llsr(value ^ flip, by) ^ flip;
}

int __clzsi2(uint32_t value) {
  int zeros = !value;
  for (int by = 16; by; by >>= 1) {
    if (!(value >> (32 - by))) {
      value <<= by;
      zeros += by;
    }
  }
  return zeros;
}

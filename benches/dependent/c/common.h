// Each function takes the lengths that steer its loops, and then the arguments of the kernel of its name.

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// These differ from Rust's only on NaN. `fminf` would not, but gcc makes a call of it, which would flatter Rust.
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

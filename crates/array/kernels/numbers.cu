// The kernels that do arithmetic on items.
//
// Defines: ITEM, the type; SUM, the type that they are added in; RESULT, the type of a sum; and
// those of span.cuh and cumsum.cuh.
#include "cumsum.cuh"
#include "histogram.cuh"
#include "sum.cuh"

// All the kernels of a round but count_rows, which has variants. boost/trees.cuh tells their order.
#include "boost/partition.cuh"
#include "boost/search.cuh"
#include "boost/select.cuh"
#include "boost/update.cuh"

// One of CUB's sorts as a C library. Defines: WOODLOT_KEY, the type; and one of WOODLOT_RADIX,
// WOODLOT_PAIRS and WOODLOT_SEGMENTS.
#include <cstdint>

#if defined(WOODLOT_SEGMENTS)
#include <cub/device/device_segmented_sort.cuh>
#else
#include <cub/device/device_radix_sort.cuh>
#endif

// With no scratch it only sets `bytes`. `other` holds the values, or the offsets of the segments.
extern "C" int run(void* scratch, size_t* bytes, const WOODLOT_KEY* keys, WOODLOT_KEY* keys_out,
                   const uint32_t* other, uint32_t* values_out, int len, int segments) {
#if defined(WOODLOT_SEGMENTS)
  const int* offsets = reinterpret_cast<const int*>(other);
  const cudaError_t status = cub::DeviceSegmentedSort::SortKeys(
      scratch, *bytes, keys, keys_out, len, segments, offsets, offsets + 1);
#elif defined(WOODLOT_PAIRS)
  const cudaError_t status =
      cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, keys_out, other, values_out, len);
#else
  const cudaError_t status = cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, keys_out, len);
#endif
  return status != cudaSuccess ? status : cudaStreamSynchronize(0);
}

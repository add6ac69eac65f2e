// What replay does with the program's memory: fingerprints it, looks in it for addresses, and
// copies it.
//
// Each kernel takes a list of items. PARTS blocks share an item, and their threads stride over it.
// tracer/replay/device.rs has the same constants and struct.

using Word = unsigned long long;

constexpr unsigned PARTS = 16, THREADS = 256, STRIDE = PARTS * THREADS;

// A stretch of memory, and two words whose meaning each kernel gives.
struct Item {
  Word address, bytes, first, second;
};

struct Lists {
  Item* items;
  // In order of address, and apart.
  Item* regions;
  Word region_count;
};

__device__ Item& own_item(const Lists& lists) { return lists.items[blockIdx.x / PARTS]; }

__device__ unsigned own_start() { return blockIdx.x % PARTS * THREADS + threadIdx.x; }

// The item's word at `place`. The last is padded with zeros.
__device__ Word word_at(const Item& item, unsigned place) {
  if (item.address % 8 == 0 && 8 * place + 8 <= item.bytes) {
    return reinterpret_cast<const Word*>(item.address)[place];
  }
  Word word = 0;
  for (unsigned byte = 8 * place; byte < 8 * place + 8 && byte < item.bytes; byte++) {
    word |= Word{reinterpret_cast<const unsigned char*>(item.address)[byte]} << byte % 8 * 8;
  }
  return word;
}

// A one-to-one mixing, in which each bit of `word` changes about half of the result's.
__device__ Word mix(Word word, Word odd) {
  word = (word ^ word >> 32) * odd;
  word = (word ^ word >> 29) * odd;
  return word ^ word >> 32;
}

// Adds a hash of each word and its place to `first`, and another to `second`.
extern "C" __global__ void woodlot_fingerprint(Lists lists) {
  const Item item = own_item(lists);
  Word first = 0, second = 0;
#pragma unroll 4
  for (unsigned place = own_start(); 8 * place < item.bytes; place += STRIDE) {
    const Word word = word_at(item, place);
    first += mix(word + (place + 1) * 0xd1b54a32d192ed03, 0xbf58476d1ce4e5b9);
    second += mix(word ^ (place + 1) * 0xaef17502108ef2d9, 0x94d049bb133111eb);
  }
  if (own_start() / 32 * 32 * 8 >= item.bytes) return;
  for (int lanes = 16; lanes > 0; lanes /= 2) {
    first += __shfl_down_sync(~0u, first, lanes);
    second += __shfl_down_sync(~0u, second, lanes);
  }
  if (threadIdx.x % 32 == 0) {
    atomicAdd(&own_item(lists).first, first);
    atomicAdd(&own_item(lists).second, second);
  }
}

// Sets `first` in each region whose addresses some word of an item lies among.
extern "C" __global__ void woodlot_find_addresses(Lists lists) {
  const Item item = own_item(lists), last = lists.regions[lists.region_count - 1];
  const Word lowest = lists.regions[0].address, end = last.address + last.bytes;
#pragma unroll 4
  for (unsigned place = own_start(); 8 * place < item.bytes; place += STRIDE) {
    const Word word = word_at(item, place);
    if (word < lowest || word >= end) continue;
    Word low = 0, high = lists.region_count;
    while (high - low > 1) {
      const Word middle = (low + high) / 2;
      (lists.regions[middle].address <= word ? low : high) = middle;
    }
    Item& region = lists.regions[low];
    if (word - region.address < region.bytes) atomicOr(&region.first, Word{1});
  }
}

// Copies each item to the address `first`.
extern "C" __global__ void woodlot_copy(Lists lists) {
  const Item item = own_item(lists);
  const unsigned vectors = (item.address | item.first) % 16 == 0 ? item.bytes / 16 : 0;
#pragma unroll 4
  for (unsigned place = own_start(); place < vectors; place += STRIDE) {
    reinterpret_cast<uint4*>(item.first)[place] = reinterpret_cast<uint4*>(item.address)[place];
  }
  for (unsigned byte = 16 * vectors + own_start(); byte < item.bytes; byte += STRIDE) {
    reinterpret_cast<char*>(item.first)[byte] = reinterpret_cast<char*>(item.address)[byte];
  }
}

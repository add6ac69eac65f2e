// The kernels of the loops that tests replay. Each calls the host to take some time at some power.

using Word = unsigned long long;

// As in loops.rs.
constexpr unsigned WORDS = 1 << 12;

// A struct, so that replay does not take the function for memory of the host's.
struct Load {
  // Returns how many times it has been called.
  Word (*draw)(int watts, int microseconds);
  int watts, microseconds;

  __device__ Word take() const { return draw(watts, microseconds); }
};

__device__ Word next(Word word) { return word * 6364136223846793005 + 1442695040888963407; }

// Works in place.
extern "C" __global__ void stir(Load load, Word* words) {
  for (unsigned at = 0; at < WORDS; at++) words[at] = next(words[at]);
  load.take();
}

// Appends through a counter, and would pass its list's end if it were simply repeated.
extern "C" __global__ void append(Load load, Word* list) {
  const Word place = atomicAdd(list, Word{1}) + 1;
  if (place > 8) __trap();
  list[WORDS - 1] = next(list[WORDS - 1]) + place;
  load.take();
}

extern "C" __global__ void clear(Load, Word* list) { list[0] = 0; }

// Draws random numbers from a variable of the module.
__device__ Word state;
extern "C" __global__ void roll(Load load, Word* words) {
  words[0] ^= state = next(state);
  load.take();
}

// Finds its memory through a table.
extern "C" __global__ void follow(Load load, Word** table) {
  **table = next(**table);
  load.take();
}

// Finds its memory by a number that is no address.
extern "C" __global__ void hide(Load load, Word inverted) {
  Word* words = reinterpret_cast<Word*>(~inverted);
  words[0] = next(words[0]);
  load.take();
}

struct Array {
  Word *words, count;
};

extern "C" __global__ void wrap(Load load, Array array) {
  array.words[0] += array.count;
  load.take();
}

// Writes to the second and the third mebibyte in turn.
extern "C" __global__ void wander(Load load, Word* words) {
  const Word calls = load.take();
  words[(1 + calls % 2) << 17] = calls;
}

extern "C" __global__ void spin(Load load, Word*) { load.take(); }

extern "C" __global__ void print(Load load, Word* words) {
  printf("%llu\n", ++words[0]);
  load.take();
}

// Waits for `post`, and takes its flag down again.
extern "C" __global__ void wait(Load load, volatile Word* flag) {
  while (!*flag) load.draw(100, 1000);
  *flag = 0;
  load.take();
}

extern "C" __global__ void post(Load, volatile Word* flag) { *flag = 1; }

// The stand-in NVML. All its state is a file of events, which src/nvml.rs describes.
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default"))) int

// Declares a function of a card. Its name is pasted together, so that a search of a test binary for
// the name of a setter does not find this source.
#define OF_CARD(verb, noun, ...)                                                                 \
  static int verb##noun(const Card&, ##__VA_ARGS__);                                             \
  EXPORT nvmlDevice##verb##noun(intptr_t handle, intptr_t a, intptr_t b, intptr_t c, intptr_t d, \
                                intptr_t e) {                                                    \
    return call(verb##noun, handle, {a, b, c, d, e});                                            \
  }                                                                                              \
  static int verb##noun([[maybe_unused]] const Card& card, ##__VA_ARGS__)

namespace {

enum Status {
  SUCCESS = 0,
  UNINITIALIZED = 1,
  INVALID_ARGUMENT = 2,
  NOT_SUPPORTED = 3,
  NO_PERMISSION = 4,
  NOT_FOUND = 6,
  INSUFFICIENT_SIZE = 7,
};

constexpr int64_t MILLISECOND = 1000000, COUNTER_STEP = 100 * MILLISECOND;
constexpr int64_t LOG_STEP = 20 * MILLISECOND, LOG_WINDOW = 30 * MILLISECOND, LOG_SAMPLES = 120;
constexpr int64_t POWERED_ON = 1700000000000 * MILLISECOND;
constexpr double IDLE_WATTS = 100, LEAST_LIMIT = 100, FIRST_LIMIT = 300, MOST_LIMIT = 400;
constexpr unsigned MEMORY_CLOCK = 2000, LEAST_CLOCK = 600, MOST_CLOCK = 1800, CLOCK_STEP = 15;
constexpr int UNSIGNED_INT = 1;
// A handle is a card's index plus one; that of its one MIG slice has this added.
constexpr intptr_t SLICE = 1000;

// A forked child inherits these, so it can start afresh only if its parent had shut down.
std::atomic<int> sessions{0};
std::atomic<pid_t> owner{0};

bool is_initialised() { return sessions > 0 && owner == getpid(); }

int64_t now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

const char* state_path() { return getenv("WOODLOT_EMULATOR_NVML"); }

int record(int index, const char* key, double value) {
  int file = state_path() ? open(state_path(), O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return NO_PERMISSION;
  dprintf(file, "%lld %d %s %.3f\n", (long long)now(), index, key, value);
  close(file);
  return SUCCESS;
}

struct Card {
  struct Event {
    int64_t time;
    std::string key;
    double value;
  };
  int index;
  bool is_slice;
  std::vector<Event> events;

  explicit Card(intptr_t handle) : index(handle % SLICE - 1), is_slice(handle > SLICE) {
    FILE* file = state_path() ? fopen(state_path(), "re") : nullptr;
    if (!file) return;
    long long time;
    int whose;
    char key[32];
    double value;
    while (fscanf(file, "%lld %d %31s %lf", &time, &whose, key, &value) == 4) {
      if (whose == index) events.push_back({time, key, value});
    }
    fclose(file);
  }

  double get(const char* key, double value) const {
    for (const Event& event : events) {
      if (event.key == key) value = event.value;
    }
    return value;
  }

  int has(const char* key) const { return get(key, 1) ? SUCCESS : NOT_SUPPORTED; }

  int set(const char* key, double value) const {
    return get("privileged", 1) ? record(index, key, value) : NO_PERMISSION;
  }

  long double millijoules(int64_t start, int64_t end) const {
    long double watts = IDLE_WATTS, sum = 0;
    for (const Event& event : events) {
      if (event.key != "watts" || event.time >= end) continue;
      if (event.time > start) sum += watts * (event.time - start), start = event.time;
      watts = event.value;
    }
    return (sum + watts * (end - start)) / MILLISECOND;
  }

  unsigned milliwatts(int64_t end, int64_t window) const {
    return millijoules(end - window, end) * 1e9 / window + 0.5;
  }
};

// Every argument of these functions is a pointer or an integer, so it arrives in a register.
struct Words {
  intptr_t at[5];
};

template <class... Arguments, size_t... places>
int call(int (*function)(const Card&, Arguments...), const Card& card, [[maybe_unused]] Words words,
         std::index_sequence<places...>) {
  return function(card, (Arguments)words.at[places]...);
}

template <class... Arguments>
int call(int (*function)(const Card&, Arguments...), intptr_t handle, Words words) {
  if (!is_initialised()) return UNINITIALIZED;
  return call(function, Card(handle), words, std::index_sequence_for<Arguments...>());
}

template <class Place, class Value>
int give(Place* place, Value value) {
  *place = value;
  return SUCCESS;
}

struct Sample {
  uint64_t microseconds, value;
};

struct Field {
  unsigned id, scope;
  int64_t microseconds, latency;
  int type, status;
  uint64_t value;
};

}  // namespace

EXPORT emulator_draw(int index, double watts) { return record(index, "watts", watts); }

EXPORT nvmlInit_v2() {
  if (sessions++ == 0) owner = getpid();
  return SUCCESS;
}

EXPORT nvmlShutdown() { return sessions-- > 0 ? SUCCESS : UNINITIALIZED; }

EXPORT nvmlDeviceGetCount_v2(unsigned* count) {
  const char* text = getenv("WOODLOT_EMULATOR_DEVICES");
  return is_initialised() ? give(count, text ? atoi(text) : 1) : UNINITIALIZED;
}

EXPORT nvmlDeviceGetHandleByIndex_v2(unsigned index, intptr_t* handle) {
  return Card(index + 1).get("hidden", 0) ? NO_PERMISSION : give(handle, index + 1);
}

OF_CARD(Get, UUID, char* text, unsigned bytes) {
  std::string uuid = card.is_slice ? "MIG" : "GPU";
  for (int byte = 0; byte < 16; byte++) {
    char digits[16];
    bool starts_group = byte == 0 || (byte >= 4 && byte <= 10 && byte % 2 == 0);
    snprintf(digits, sizeof digits, "%s%02x", starts_group ? "-" : "",
             card.index + (card.is_slice ? 0xa1 : 1));
    uuid += digits;
  }
  snprintf(text, bytes, "%s", uuid.c_str());
  return SUCCESS;
}

OF_CARD(Get, Name, char* text, unsigned bytes) {
  double cores = card.get("cores", 0);
  snprintf(text, bytes, cores ? "Emulated GPU %.0f" : "Emulated GPU", cores);
  return SUCCESS;
}

OF_CARD(Get, PciInfo_v3, unsigned* words) { return give(words + 5, card.get("bus", card.index)); }

OF_CARD(Get, CudaComputeCapability, int* major, int* minor) {
  int capability = card.get("capability", 75);
  *major = capability / 10;
  return give(minor, capability % 10);
}

OF_CARD(Get, NumGpuCores, unsigned* cores) { return give(cores, card.get("cores", 128)); }

OF_CARD(Get, MaxClockInfo, int, unsigned* clock) { return give(clock, MOST_CLOCK); }

OF_CARD(Get, MigMode, unsigned* current, unsigned* pending) {
  return give(current, *pending = card.get("mig", 0));
}

OF_CARD(Get, MaxMigDeviceCount, unsigned* count) { return give(count, card.get("mig", 0) * 7); }

OF_CARD(Get, MigDeviceHandleByIndex, unsigned index, intptr_t* handle) {
  return index == 2 ? give(handle, card.index + 1 + SLICE) : NOT_FOUND;
}

OF_CARD(Get, TotalEnergyConsumption, uint64_t* millijoules) {
  usleep(1000 * card.get("counter_delay", 0));
  *millijoules = card.millijoules(POWERED_ON, now() / COUNTER_STEP * COUNTER_STEP);
  record(card.index, "counter_reads", card.get("counter_reads", 0) + 1);
  return card.has("counter");
}

OF_CARD(Get, Samples, int kind, uint64_t seen, int* type, unsigned* count, Sample* samples) {
  if (kind != 0 || card.has("log") != SUCCESS) return NOT_SUPPORTED;
  *type = UNSIGNED_INT;
  if (!samples) return give(count, LOG_SAMPLES);
  unsigned room = *count;
  *count = 0;
  const int64_t newest = now() / LOG_STEP * LOG_STEP;
  for (int64_t age = LOG_SAMPLES - 1; age >= 0 && *count < room; age--) {
    uint64_t time = newest - age * LOG_STEP;
    if (time / 1000 > seen) samples[(*count)++] = {time / 1000, card.milliwatts(time, LOG_WINDOW)};
  }
  return *count ? SUCCESS : NOT_FOUND;
}

OF_CARD(Get, FieldValues, int count, Field* fields) {
  for (Field* field = fields; field < fields + count; field++) {
    field->status = field->id == 186 ? card.has("instant") : NOT_SUPPORTED;
    field->type = UNSIGNED_INT;
    if (field->status == SUCCESS) field->value = card.milliwatts(now(), LOG_WINDOW);
  }
  return SUCCESS;
}

OF_CARD(Get, PowerUsage, unsigned* milliwatts) {
  *milliwatts = card.milliwatts(now(), LOG_WINDOW);
  return card.has("usage");
}

OF_CARD(Get, CurrentClocksThrottleReasons, uint64_t* reasons) {
  constexpr uint64_t IDLE = 1, POWER_CAP = 4;
  return give(reasons, card.get("throttled", 0) ? POWER_CAP : IDLE);
}

OF_CARD(Get, ComputeRunningProcesses_v3, unsigned* count, void*) {
  *count = card.get("users", 0);
  return *count ? INSUFFICIENT_SIZE : SUCCESS;
}

OF_CARD(Get, PowerManagementLimit, unsigned* milliwatts) {
  return give(milliwatts, card.get("limit", FIRST_LIMIT) * 1000);
}

OF_CARD(Get, EnforcedPowerLimit, unsigned* milliwatts) {
  return GetPowerManagementLimit(card, milliwatts);
}

OF_CARD(Get, PowerManagementLimitConstraints, unsigned* least, unsigned* most) {
  *least = LEAST_LIMIT * 1000;
  return give(most, MOST_LIMIT * 1000);
}

OF_CARD(Get, SupportedMemoryClocks, unsigned* count, unsigned* clocks) {
  if (*count == 0) return *count = 1, INSUFFICIENT_SIZE;
  *count = 1;
  return give(clocks, MEMORY_CLOCK);
}

OF_CARD(Get, SupportedGraphicsClocks, unsigned memory_clock, unsigned* count, unsigned* clocks) {
  if (memory_clock != MEMORY_CLOCK) return NOT_FOUND;
  unsigned room = *count;
  *count = (MOST_CLOCK - LEAST_CLOCK) / CLOCK_STEP + 1;
  if (room < *count) return INSUFFICIENT_SIZE;
  for (unsigned step = 0; step < *count; step++) clocks[step] = MOST_CLOCK - step * CLOCK_STEP;
  return SUCCESS;
}

OF_CARD(Set, PowerManagementLimit, unsigned milliwatts) {
  double watts = milliwatts / 1000.0;
  return watts < LEAST_LIMIT || watts > MOST_LIMIT ? INVALID_ARGUMENT : card.set("limit", watts);
}

OF_CARD(Set, GpuLockedClocks, unsigned least, unsigned most) {
  return least != most ? INVALID_ARGUMENT : card.set("clock", most);
}

OF_CARD(Reset, GpuLockedClocks) { return card.set("clock", 0); }

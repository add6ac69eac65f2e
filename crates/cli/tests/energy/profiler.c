// A profiler inside the program, which is linked with CUPTI as PyTorch's is.
#include <stdlib.h>

int cuptiSubscribe(void**, void*, void*);
int cuptiActivityRegisterCallbacks(void*, void*);
int cuptiActivityEnable(int);
int cuptiActivityFlushAll(int);
int cuptiActivityGetNextRecord(char*, size_t, char**);

static char buffer[1 << 20];
static int records;

static void lend(char** bytes, size_t* size, size_t* most) {
  *bytes = buffer;
  *size = sizeof buffer;
  *most = 0;
}

static void take(void* context, int stream, char* bytes, size_t size, size_t filled) {
  if (bytes != buffer) abort();
  // Nobody else may flush, so all the records come at once.
  records = 0;
  for (char* record = NULL; cuptiActivityGetNextRecord(bytes, filled, &record) == 0;) records++;
}

static void ignore(void) {}

int profile(void) {
  void* subscriber;
  if (cuptiSubscribe(&subscriber, ignore, NULL)) abort();
  return cuptiActivityRegisterCallbacks(lend, take) || cuptiActivityEnable(10);
}

int count_records(void) { return cuptiActivityFlushAll(1) ? -1 : records; }

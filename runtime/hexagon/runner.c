/* The runtime's side of the C ABI on Hexagon. A process makes one call.
 *
 * A job is a stream of 8-byte words and of data, which Python writes:
 *
 *   weights   their bytes and their data, which are region 0
 *   regions   their count; for each whether it is written, its bytes, its data
 *   slots     their count; for each a region, or -1 for a number, and an offset
 *   results   their count; for each its rank and the bytes of an element
 *   the number of threads, and the bytes of VTCM for each
 *
 * The answer is:
 *
 *   launches  for each its site, flops, bytes, and each thread's ticks; then -1
 *   the status, the site that failed or -1, and the message's length and text
 *   if all went well, each result's sizes and data, and each written region
 */

#include "runtime/hexagon/platform.h"

linstock_function linstock_run;

typedef struct {
  char *data;
  size_t bytes;
} Block;

typedef struct {
  Block block;
  int64_t isWritten;
} Region;

typedef struct {
  Block block, sizes;
  int64_t rank, elementBytes;
} Result;

typedef struct {
  linstock_hexagon_call services;
  int number, copies;
  void *vtcm;
  Block scratch;
  uint32_t ticks;
} Thread;

static Thread threads[LINSTOCK_HVX_THREADS];
static int threadCount;
static Block arenas, arguments;
static Result *results;
static linstock_slot *entrySlots;

/* The launch that is running. A null kernel sends the helpers home. */
static linstock_function *kernel;
static int64_t grid;

/* The first error. */
static int status;
static const char *message = "";
static int64_t failedSite = -1;

static void fail(linstock_call *call, int64_t reason, const char *text) {
  if (__sync_bool_compare_and_swap(&status, LINSTOCK_OK, (int)reason))
    message = text;
}

/* ---------------------------------- Memory -------------------------------- */

static void release(Block *block) {
  if (block->data)
    platformFree(block->data - LINSTOCK_MARGIN,
                 block->bytes + 2 * LINSTOCK_MARGIN);
  *block = (Block){0};
}

/* Loses the contents if it has to grow. Offsets have 31 bits. */
static void *reserve(Block *block, int64_t bytes) {
  if (block->data && bytes >= 0 && bytes <= block->bytes)
    return block->data;
  release(block);
  char *memory = bytes >= 0 && bytes < INT32_MAX - 2 * LINSTOCK_MARGIN
                     ? platformAllocate(bytes + 2 * LINSTOCK_MARGIN)
                     : NULL;
  if (memory)
    *block = (Block){memory + LINSTOCK_MARGIN, bytes};
  else
    fail(NULL, LINSTOCK_MEMORY_ERROR, "not enough memory for this call");
  return block->data;
}

static void *zeroed(Block *block, int64_t bytes) {
  if (!reserve(block, bytes))
    platformAbort("not enough memory for the job");
  return __builtin_memset(block->data, 0, bytes);
}

static void *allocate(linstock_call *call, int64_t number, int64_t bytes) {
  if ((number + 1) * sizeof(Block) > arenas.bytes) {
    Block more = {0};
    zeroed(&more, 2 * (number + 1) * sizeof(Block));
    if (arenas.data)
      __builtin_memcpy(more.data, arenas.data, arenas.bytes);
    release(&arenas);
    arenas = more;
  }
  return reserve((Block *)arenas.data + number, bytes);
}

static void *allocateResult(linstock_call *call, int64_t position,
                            const linstock_slot *sizes) {
  Result *result = &results[position];
  int64_t *kept = zeroed(&result->sizes, result->rank * sizeof(int64_t));
  int64_t bytes = result->elementBytes;
  for (int dim = 0; dim < result->rank; ++dim) {
    kept[dim] = sizes[dim].integer;
    if (kept[dim] < 0) {
      fail(call, LINSTOCK_VALUE_ERROR, "a result would have a negative size");
      return NULL;
    }
    bytes *= kept[dim] < INT32_MAX ? kept[dim] : INT32_MAX;
    bytes = bytes < INT32_MAX ? bytes : INT32_MAX;
  }
  return reserve(&result->block, bytes);
}

static void *vtcm(linstock_call *call) { return ((Thread *)call)->vtcm; }

static void startCopy(linstock_call *call, void *to, const void *from,
                      int32_t bytes) {
  Thread *thread = (Thread *)call;
  if (++thread->copies > LINSTOCK_DMA_DEPTH)
    platformAbort("too many DMAs at once");
  platformStartCopy(thread->number, to, from, bytes);
}

static void waitForCopies(linstock_call *call, int32_t pending) {
  for (Thread *thread = (Thread *)call; thread->copies > pending;
       --thread->copies)
    platformFinishCopy(thread->number);
}

/* --------------------------------- Launches ------------------------------- */

static int64_t readWord(void) {
  int64_t word;
  platformRead(&word, sizeof word);
  return word;
}

/* HVX threads run at one speed, so each takes a fixed share of the grid. */
static void runShare(Thread *thread) {
  int64_t begin = (grid * thread->number + threadCount - 1) / threadCount;
  int64_t end = (grid * (thread->number + 1) + threadCount - 1) / threadCount;
  uint32_t start = platformTicks(thread->number);
  for (int64_t point = begin; point < end && status == LINSTOCK_OK; ++point)
    kernel(&thread->services.call, (linstock_slot *)arguments.data, point,
           thread->scratch.data);
  thread->ticks = platformTicks(thread->number) - start;
  if (thread->copies && status == LINSTOCK_OK)
    platformAbort("a kernel did not wait for its DMA");
  waitForCopies(&thread->services.call, 0);
}

static void runKernel(void) {
  int helpers = grid > 1 ? threadCount - 1 : 0;
  for (int i = 1; i < LINSTOCK_HVX_THREADS; ++i)
    threads[i].ticks = 0;
  for (int i = 1; i <= helpers; ++i)
    platformSignal(i);
  runShare(&threads[0]);
  for (int i = 1; i <= helpers; ++i)
    platformAwait(0);
}

static int64_t launch(linstock_call *call, const linstock_launch *next,
                      int64_t count, const linstock_operand *operands,
                      const linstock_slot *bases) {
  for (; count-- > 0; ++next) {
    linstock_slot *slots =
        zeroed(&arguments, next->argument_count * sizeof(linstock_slot));
    for (int i = 0; i < next->argument_count; ++i)
      slots[i] = linstock_resolve(*operands++, bases);
    kernel = linstock_resolve(next->kernel, bases).pointer;
    grid = linstock_resolve(next->grid, bases).integer;
    for (int i = 0; i < threadCount; ++i)
      reserve(&threads[i].scratch,
              linstock_resolve(next->scratch_bytes, bases).integer);
    if (status == LINSTOCK_OK)
      runKernel();
    if (status != LINSTOCK_OK) {
      failedSite = next->site;
      return 0;
    }
    int64_t record[3 + LINSTOCK_HVX_THREADS] = {
        next->site, linstock_resolve(next->flops, bases).integer,
        linstock_resolve(next->bytes, bases).integer};
    for (int i = 0; i < LINSTOCK_HVX_THREADS; ++i)
      record[3 + i] = threads[i].ticks;
    platformWrite(record, sizeof record);
  }
  return 1;
}

static void work(int number) {
  if (number == 0) {
    linstock_run(&threads[0].services.call, entrySlots, 0, NULL);
    kernel = NULL;
    for (int i = 1; i < threadCount; ++i)
      platformSignal(i);
    return;
  }
  for (platformAwait(number); kernel; platformAwait(number)) {
    runShare(&threads[number]);
    platformSignal(0);
  }
}

/* ---------------------------------- The job ------------------------------- */

static void setUpThreads(void) {
  threadCount = readWord();
  void *shares[LINSTOCK_HVX_THREADS];
  platformShareVtcm(readWord(), shares);
  for (int i = 0; i < threadCount; ++i)
    threads[i] = (Thread){.services = {{launch, allocate, allocateResult, fail},
                                       vtcm,
                                       startCopy,
                                       waitForCopies},
                          .number = i,
                          .vtcm = shares[i]};
}

static Block readBlock(void) {
  Block block = {0};
  if (!reserve(&block, readWord()))
    platformAbort("not enough memory for the weights and the arguments");
  platformRead(block.data, block.bytes);
  return block;
}

void runJob(void) {
  Block weights = readBlock();
  int regionCount = 1 + readWord();
  Region *regions = zeroed(&(Block){0}, regionCount * sizeof(Region));
  regions[0].block = weights;
  for (int i = 1; i < regionCount; ++i) {
    regions[i].isWritten = readWord();
    regions[i].block = readBlock();
  }

  int slotCount = readWord();
  entrySlots = zeroed(&(Block){0}, slotCount * sizeof(linstock_slot));
  for (int i = 0; i < slotCount; ++i) {
    int region = readWord();
    entrySlots[i].integer =
        readWord() + (region < 0 ? 0 : (uintptr_t)regions[region].block.data);
  }

  int resultCount = readWord();
  results = zeroed(&(Block){0}, resultCount * sizeof(Result));
  for (int i = 0; i < resultCount; ++i) {
    results[i].rank = readWord();
    results[i].elementBytes = readWord();
  }

  setUpThreads();
  platformRunThreads(threadCount, work);

  size_t length = __builtin_strlen(message);
  int64_t outcome[] = {-1, status, failedSite, length};
  platformWrite(outcome, sizeof outcome);
  platformWrite(message, length);
  if (status != LINSTOCK_OK)
    return;
  for (int i = 0; i < resultCount; ++i) {
    platformWrite(results[i].sizes.data, results[i].sizes.bytes);
    platformWrite(results[i].block.data, results[i].block.bytes);
  }
  for (int i = 0; i < regionCount; ++i)
    if (regions[i].isWritten)
      platformWrite(regions[i].block.data, regions[i].block.bytes);
}

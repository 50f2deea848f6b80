/* The platform on a device: QuRT's threads, real VTCM and real DMA. It is
 * compiled with the Hexagon SDK, and has never run on hardware.
 *
 * Usage: run_main_on_hexagon 3 LIBRARY ANSWER JOB_PART...
 */

#include "runtime/hexagon/platform.h"

#include <HAP_compute_res.h>
#include <HAP_perf.h>
#include <HAP_power.h>
#include <hexagon_types.h>
#include <qurt.h>
#include <stdio.h>
#include <stdlib.h>

enum { kStackBytes = 256 << 10, kVtcmTimeoutMicroseconds = 1000000 };
/* The newest descriptor is kept after it is done, for the next to link to. */
enum { kDescriptors = 2 * LINSTOCK_DMA_DEPTH };

static struct {
  _Alignas(64) hexagon_udma_descriptor_type0_t descriptors[kDescriptors];
  unsigned started, finished;
  qurt_sem_t semaphore;
  qurt_thread_t id;
  void *stack;
} threads[LINSTOCK_HVX_THREADS];

static void (*threadBody)(int);
static FILE *input, *output;
static char **partsLeft;
static unsigned vtcmContext;

/* The log of a DSP is hard to reach, so the reason ends the answer. */
void platformAbort(const char *why) {
  fprintf(output, "\nlinstock abort: %s", why);
  fclose(output);
  exit(1);
}

void platformRead(void *data, size_t bytes) {
  for (char *next = data; bytes;) {
    if (!input && (!*partsLeft || !(input = fopen(*partsLeft++, "rb"))))
      platformAbort("cannot read the job");
    size_t done = fread(next, 1, bytes, input);
    next += done;
    if (bytes -= done) {
      fclose(input);
      input = NULL;
    }
  }
}

void platformWrite(const void *data, size_t bytes) {
  if (fwrite(data, 1, bytes, output) != bytes)
    platformAbort("cannot write the answer");
}

void *platformAllocate(size_t bytes) {
  return memalign(LINSTOCK_ALIGNMENT, bytes);
}

void platformFree(void *memory, size_t bytes) { free(memory); }

/* --------------------------------- Threads -------------------------------- */

static void runWithVectorUnit(int thread) {
  if (qurt_hvx_lock(QURT_HVX_MODE_128B) != QURT_EOK)
    platformAbort("cannot get an HVX unit");
  threadBody(thread);
  qurt_hvx_unlock();
}

static void startHelper(void *thread) {
  runWithVectorUnit((int)(intptr_t)thread);
  qurt_thread_exit(0);
}

void platformRunThreads(int count, void (*body)(int)) {
  /* A thread that finds no free unit would wait for ever. */
  if (count > (qurt_hvx_get_units() >> 8 & 0xff))
    platformAbort("the device has fewer HVX units than threads were asked for");
  threadBody = body;
  for (int i = 0; i < count; ++i)
    qurt_sem_init_val(&threads[i].semaphore, 0);
  for (int i = 1; i < count; ++i) {
    qurt_thread_attr_t attributes;
    qurt_thread_attr_init(&attributes);
    threads[i].stack = platformAllocate(kStackBytes);
    qurt_thread_attr_set_stack_addr(&attributes, threads[i].stack);
    qurt_thread_attr_set_stack_size(&attributes, kStackBytes);
    qurt_thread_attr_set_priority(
        &attributes, qurt_thread_get_priority(qurt_thread_get_id()));
    if (!threads[i].stack ||
        qurt_thread_create(&threads[i].id, &attributes, startHelper,
                           (void *)(intptr_t)i) != QURT_EOK)
      platformAbort("cannot start a thread");
  }
  runWithVectorUnit(0);
  for (int i = 1, status; i < count; ++i) {
    qurt_thread_join(threads[i].id, &status);
    free(threads[i].stack);
  }
}

void platformSignal(int thread) { qurt_sem_up(&threads[thread].semaphore); }
void platformAwait(int thread) { qurt_sem_down(&threads[thread].semaphore); }
uint32_t platformTicks(int thread) { return HAP_perf_get_time_us(); }

/* ------------------------------- VTCM and DMA ----------------------------- */

void platformShareVtcm(size_t bytes, void **shares) {
  compute_res_attr_t request;
  HAP_compute_res_attr_init(&request);
  HAP_compute_res_attr_set_vtcm_param(&request, bytes * LINSTOCK_HVX_THREADS,
                                      /*b_single_page=*/0);
  vtcmContext = HAP_compute_res_acquire(&request, kVtcmTimeoutMicroseconds);
  char *memory = HAP_compute_res_attr_get_vtcm_ptr(&request);
  if (!vtcmContext || !memory)
    platformAbort("cannot get the VTCM: lower LINSTOCK_VTCM_BYTES");
  for (int thread = 0; thread < LINSTOCK_HVX_THREADS; ++thread)
    shares[thread] = memory + thread * bytes;
}

void platformStartCopy(int thread, void *to, const void *from, size_t bytes) {
  hexagon_udma_descriptor_type0_t *ring = threads[thread].descriptors;
  unsigned number = threads[thread].started++;
  void *next = &ring[number % kDescriptors];
  ring[number % kDescriptors] = (hexagon_udma_descriptor_type0_t){
      .length = bytes, .order = 1, .src = (void *)from, .dst = to};
  __asm__ volatile("release(%0):at" ::"r"(next) : "memory");
  if (number == 0)
    __builtin_HEXAGON_Y6_dmstart(next);
  else
    __builtin_HEXAGON_Y6_dmlink(&ring[(number - 1) % kDescriptors], next);
}

void platformFinishCopy(int thread) {
  enum { kStateBits = 3, kStateError = 2 };
  volatile hexagon_udma_descriptor_type0_t *oldest =
      &threads[thread].descriptors[threads[thread].finished++ % kDescriptors];
  while (!oldest->dstate)
    if ((__builtin_HEXAGON_Y6_dmpoll() & kStateBits) == kStateError)
      platformAbort("a DMA failed");
}

int main(int argc, char **argv) {
  if (argc < 3 || !(output = fopen(argv[1], "wb")))
    return 1;
  char *parts[argc - 1];
  for (int i = 2; i <= argc; ++i)
    parts[i - 2] = i < argc ? argv[i] : NULL;
  partsLeft = parts;

  HAP_power_request_t power = {.type = HAP_power_set_HVX};
  power.hvx.power_up = 1;
  if (HAP_power_set(threads, &power))
    platformAbort("cannot power HVX up");
  runJob();
  HAP_compute_res_release(vtcmContext);
  return fclose(output) != 0;
}

/* Stands in for the SDK's headers, so that tests can compile device.c. */

#pragma once

#include <stddef.h>

typedef struct File FILE;
FILE *fopen(const char *, const char *);
int fclose(FILE *), fprintf(FILE *, const char *, ...);
size_t fread(void *, size_t, size_t, FILE *);
size_t fwrite(const void *, size_t, size_t, FILE *);
void *memalign(size_t, size_t), free(void *);
_Noreturn void exit(int);

typedef struct {
  int opaque;
} qurt_sem_t, qurt_thread_attr_t, compute_res_attr_t;
typedef unsigned qurt_thread_t;
enum { QURT_EOK, QURT_HVX_MODE_128B, HAP_power_set_HVX };

int qurt_hvx_lock(int), qurt_hvx_unlock(void), qurt_hvx_get_units(void);
void qurt_sem_init_val(qurt_sem_t *, unsigned short);
int qurt_sem_up(qurt_sem_t *), qurt_sem_down(qurt_sem_t *);
void qurt_thread_attr_init(qurt_thread_attr_t *);
void qurt_thread_attr_set_stack_addr(qurt_thread_attr_t *, void *);
void qurt_thread_attr_set_stack_size(qurt_thread_attr_t *, unsigned);
void qurt_thread_attr_set_priority(qurt_thread_attr_t *, unsigned short);
int qurt_thread_create(qurt_thread_t *, qurt_thread_attr_t *, void (*)(void *),
                       void *);
qurt_thread_t qurt_thread_get_id(void);
int qurt_thread_get_priority(qurt_thread_t), qurt_thread_join(unsigned, int *);
void qurt_thread_exit(int);

int HAP_compute_res_attr_init(compute_res_attr_t *);
int HAP_compute_res_attr_set_vtcm_param(compute_res_attr_t *, unsigned,
                                        unsigned char);
unsigned HAP_compute_res_acquire(compute_res_attr_t *, unsigned);
void *HAP_compute_res_attr_get_vtcm_ptr(compute_res_attr_t *);
int HAP_compute_res_release(unsigned);
unsigned long long HAP_perf_get_time_us(void);

typedef struct {
  int type;
  struct {
    int power_up;
  } hvx;
} HAP_power_request_t;
int HAP_power_set(void *, HAP_power_request_t *);

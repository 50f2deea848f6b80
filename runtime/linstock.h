/* Runs a model that Linstock has saved. Every function may be called from
 * several threads at once, on the same model.
 *
 * A function that returns an int gives 0 if it succeeds. Otherwise it has made
 * nothing, and linstock_error_text() says why.
 */

#ifndef LINSTOCK_H
#define LINSTOCK_H

/* NOLINTBEGIN: this is C. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct linstock_model linstock_model;

/* A dense, row-major tensor. A bool takes a byte. */
typedef struct linstock_tensor {
  const char *name;  /* Ignored in an input that is passed. */
  const char *dtype; /* PyTorch's name for it, such as "float32". */
  size_t rank;
  const int64_t *shape;
  void *data;
} linstock_tensor;

/* Loads the bundle in `folder`, which holds code and must be trusted. With 0
 * `threads`, it uses every CPU that the process may. */
int linstock_model_load(const char *folder, int threads,
                        linstock_model **model);
void linstock_model_free(linstock_model *model);

/* These describe what a call takes and gives, for as long as the model lives.
 * A size of -1 is dynamic, and the data is null. */
const linstock_tensor *linstock_model_inputs(const linstock_model *model,
                                             size_t *count);
const linstock_tensor *linstock_model_outputs(const linstock_model *model,
                                              size_t *count);

/* One inference. It writes to the inputs that the model wrote to in PyTorch.
 * A model that draws random numbers accepts one more input, a 0-d int64 seed.
 * Release the outputs with linstock_outputs_free(), before the model. */
int linstock_model_run(linstock_model *model, const linstock_tensor *inputs,
                       size_t count, const linstock_tensor **outputs);
void linstock_outputs_free(const linstock_tensor *outputs);

/* Why the last function that failed on this thread did. */
const char *linstock_error_text(void);

#ifdef __cplusplus
}
#endif

/* NOLINTEND */

#endif /* LINSTOCK_H */

/* classify BUNDLE IMAGE: prints the class that a model scores highest.
 *
 * IMAGE holds the model's one float32 input as it lies in memory, which is what
 * NumPy's `tofile` writes. */

#include "linstock.h"

#include <stdio.h>
#include <stdlib.h>

static size_t count_elements(const linstock_tensor *tensor) {
  size_t count = 1;
  for (size_t dim = 0; dim < tensor->rank; ++dim)
    count *= (size_t)tensor->shape[dim];
  return count;
}

static void fail(const char *why) {
  fprintf(stderr, "classify: %s\n", why);
  exit(1);
}

int main(int argc, char **argv) {
  if (argc != 3)
    fail("usage: classify BUNDLE IMAGE");
  linstock_model *model = NULL;
  if (linstock_model_load(argv[1], 0, &model))
    fail(linstock_error_text());

  size_t inputs = 0;
  const linstock_tensor *wanted = linstock_model_inputs(model, &inputs);
  if (inputs != 1)
    fail("the model must have one input");
  linstock_tensor image = *wanted;
  size_t pixels = count_elements(&image);
  image.dtype = "float32";
  image.data = calloc(pixels, sizeof(float));
  FILE *file = fopen(argv[2], "rb");
  if (!image.data || !file ||
      fread(image.data, sizeof(float), pixels, file) != pixels)
    fail("cannot read an image of the model's size");
  fclose(file);

  const linstock_tensor *outputs = NULL;
  if (linstock_model_run(model, &image, 1, &outputs))
    fail(linstock_error_text());
  const float *scores = outputs[0].data;
  size_t best = 0;
  for (size_t i = 1; i < count_elements(&outputs[0]); ++i)
    best = scores[i] > scores[best] ? i : best;
  printf("class %zu, score %f\n", best, scores[best]);

  linstock_outputs_free(outputs);
  free(image.data);
  linstock_model_free(model);
  return 0;
}

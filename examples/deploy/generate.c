/* generate FOLDER COUNT PROMPT...: continues each prompt by COUNT tokens,
 * taking the likeliest each time. Each prompt has a session and a thread of its
 * own.
 *
 * FOLDER is what `linstock compile` made of a decoder-only model. A prompt is
 * token ids with commas between them, and so is each line that is printed. */

#include "linstock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  linstock_session *session;
  pthread_t thread;
  /* Has room for the prompt and for `wanted` more. */
  int64_t *tokens;
  int64_t length, wanted;
} sequence;

static void fail(const char *why) {
  fprintf(stderr, "generate: %s\n", why);
  exit(1);
}

/* Reads `count` tokens into the cache at `position`, and predicts the next. */
static int64_t step(sequence *text, int64_t position, int64_t count) {
  linstock_tensor inputs[] = {
      {"tokens", "int64", 1, &count, text->tokens + position},
      {"position", "int64", 0, NULL, &position},
  };
  const linstock_tensor *outputs = NULL;
  if (linstock_session_run(text->session, "step", inputs, 2, &outputs))
    fail(linstock_error_text());
  const float *logits = outputs[0].data;
  int64_t best = 0;
  for (int64_t token = 1; token < outputs[0].shape[0]; ++token)
    best = logits[token] > logits[best] ? token : best;
  linstock_outputs_free(outputs);
  return best;
}

static void *extend(void *argument) {
  sequence *text = argument;
  for (int64_t position = 0, left = text->wanted; left > 0; --left) {
    text->tokens[text->length] = step(text, position, text->length - position);
    position = text->length++;
  }
  return NULL;
}

static void parse_prompt(const char *prompt, sequence *text) {
  text->tokens = calloc(strlen(prompt) + (size_t)text->wanted, sizeof(int64_t));
  if (!text->tokens)
    fail("not enough memory");
  for (char *end = NULL; !end || *end; prompt = end + 1) {
    text->tokens[text->length++] = strtoll(prompt, &end, 10);
    if (end == prompt || (*end && *end != ','))
      fail("a prompt must be token ids with commas between them");
  }
}

int main(int argc, char **argv) {
  char *end = NULL;
  int64_t wanted = argc < 4 ? 0 : strtoll(argv[2], &end, 10);
  if (wanted < 1 || *end)
    fail("usage: generate FOLDER COUNT PROMPT...");
  linstock_model *model = NULL;
  if (linstock_model_load(argv[1], /*threads=*/1, &model))
    fail(linstock_error_text());

  size_t count = (size_t)argc - 3;
  sequence *texts = calloc(count, sizeof(sequence));
  if (!texts)
    fail("not enough memory");
  for (size_t i = 0; i < count; ++i) {
    texts[i].wanted = wanted;
    parse_prompt(argv[3 + i], &texts[i]);
    if (linstock_session_create(model, &texts[i].session))
      fail(linstock_error_text());
    if (pthread_create(&texts[i].thread, NULL, extend, &texts[i]))
      fail("cannot start a thread");
  }
  for (size_t i = 0; i < count; ++i) {
    pthread_join(texts[i].thread, NULL);
    for (int64_t at = 0; at < texts[i].length; ++at)
      printf("%s%lld", at ? "," : "", (long long)texts[i].tokens[at]);
    printf("\n");
    linstock_session_free(texts[i].session);
    free(texts[i].tokens);
  }
  free(texts);
  linstock_model_free(model);
  return 0;
}

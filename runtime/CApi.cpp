#include "linstock.h"

#include "runtime/Bundle.h"

using namespace linstock::runtime;

static std::vector<linstock_tensor>
describe(std::span<const TensorSpec> specs) {
  std::vector<linstock_tensor> tensors;
  for (const TensorSpec &spec : specs)
    tensors.push_back({spec.name.c_str(), spec.dtype.c_str(), spec.shape.size(),
                       spec.shape.data(), nullptr});
  return tensors;
}

struct linstock_model {
  linstock_model(const char *folder, int threads)
      : bundle(folder, threads), inputs(describe(bundle.getInputs())),
        outputs(describe(bundle.getSignature().results)) {}

  Bundle bundle;
  std::vector<linstock_tensor> inputs, outputs;
};

namespace {

/// The caller sees the tensors from the second on. The first leads back here.
struct Outputs {
  std::vector<Result> results;
  std::vector<linstock_tensor> tensors;
};

} // namespace

static thread_local std::string errorText;

template <typename Action>
static int guarded(Action action) {
  try {
    action();
    return LINSTOCK_OK;
  } catch (const Error &error) {
    errorText = error.what();
    return error.status;
  } catch (const std::bad_alloc &) {
    errorText = "out of memory"; // Short enough to need none.
    return LINSTOCK_MEMORY_ERROR;
  } catch (const std::exception &error) {
    errorText = error.what();
    return LINSTOCK_RUNTIME_ERROR;
  }
}

static void requireGiven(bool isGiven, const std::string &what) {
  if (!isGiven)
    throw Error(LINSTOCK_TYPE_ERROR, what + " must not be null");
}

int linstock_model_load(const char *folder, int threads,
                        linstock_model **model) {
  return guarded([&] {
    requireGiven(folder && model, "the folder and the model");
    *model = new linstock_model(folder, threads);
  });
}

void linstock_model_free(linstock_model *model) { delete model; }

const linstock_tensor *linstock_model_inputs(const linstock_model *model,
                                             size_t *count) {
  *count = model->inputs.size();
  return model->inputs.data();
}

const linstock_tensor *linstock_model_outputs(const linstock_model *model,
                                              size_t *count) {
  *count = model->outputs.size();
  return model->outputs.data();
}

int linstock_model_run(linstock_model *model, const linstock_tensor *inputs,
                       size_t count, const linstock_tensor **outputs) {
  return guarded([&] {
    requireGiven(model && outputs && (inputs || !count),
                 "the model, the inputs and the outputs");
    std::vector<Argument> arguments;
    for (const linstock_tensor &input : std::span(inputs, count)) {
      requireGiven(input.dtype && (input.shape || !input.rank),
                   "an input's dtype and shape");
      arguments.push_back({input.data, input.dtype, {input.shape, input.rank}});
    }
    auto made = std::make_unique<Outputs>();
    made->results = model->bundle.run(std::move(arguments));
    made->tensors.emplace_back().data = made.get();
    for (size_t i = 0; i < made->results.size(); ++i) {
      linstock_tensor &tensor = made->tensors.emplace_back(model->outputs[i]);
      tensor.shape = made->results[i].shape.data();
      tensor.data = made->results[i].memory.data();
    }
    *outputs = made.release()->tensors.data() + 1;
  });
}

void linstock_outputs_free(const linstock_tensor *outputs) {
  if (outputs)
    delete static_cast<Outputs *>(outputs[-1].data);
}

const char *linstock_error_text() { return errorText.c_str(); }

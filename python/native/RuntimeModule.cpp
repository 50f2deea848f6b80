// The runtime alone, so that loading a bundle does not load the compiler.

#include "Errors.h"

#include "runtime/Bundle.h"
#include "runtime/Limits.h"
#include "runtime/Processor.h"
#include "runtime/Quota.h"
#include "runtime/Workers.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace linstock::runtime;

/// NumPy lacks some of PyTorch's dtypes, so each array comes with its own.
using Inputs = std::vector<
    std::pair<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>, std::string>>;

static std::vector<Result> run(Bundle &bundle, const Inputs &inputs,
                               std::vector<Timing> *profile) {
  std::vector<Argument> arguments;
  for (const auto &[array, dtype] : inputs)
    arguments.push_back({const_cast<void *>(array.data()),
                         dtype,
                         {array.shape_ptr(), array.ndim()}});
  nb::gil_scoped_release released;
  return bundle.run(std::move(arguments), profile);
}

/// Its bytes, and its shape.
static nb::tuple toPython(Result result) {
  auto *memory = new Block(std::move(result.memory));
  nb::capsule owner(
      memory, [](void *block) noexcept { delete static_cast<Block *>(block); });
  return nb::make_tuple(
      nb::ndarray<nb::numpy, uint8_t>(
          memory->data(), {static_cast<size_t>(memory->size())}, owner),
      result.shape);
}

NB_MODULE(_runtime, m) {
  m.doc() = "Linstock's runtime. Private.";
  connectErrors();

  m.def("optional_features", optionalFeatures);
  m.def("count_processors", countProcessors);
  m.def("read_processor_quota", readProcessorQuota);
  m.def("measure_limits", [](int threads) {
    shareOpenMPThreads();
    Limits limits = measureLimits(threads);
    return nb::make_tuple(limits.flopsPerSecond / 1e9,
                          limits.bytesPerSecond / 1e9);
  });

  nb::class_<Bundle>(m, "Bundle")
      .def(nb::init<const std::filesystem::path &, int>())
      .def_prop_ro("manifest", &Bundle::getManifest)
      .def_prop_ro("arena_bytes", &Bundle::arenaBytes)
      .def("run",
           [](Bundle &self, const Inputs &inputs) {
             nb::list list;
             for (Result &result : run(self, inputs, nullptr))
               list.append(toPython(std::move(result)));
             return list;
           })
      .def("profile", [](Bundle &self, const Inputs &inputs) {
        std::vector<Timing> timings;
        run(self, inputs, &timings);
        nb::list list;
        for (const auto &[site, flops, bytes, seconds] : timings)
          list.append(nb::make_tuple(site, flops, bytes, seconds));
        return list;
      });
}

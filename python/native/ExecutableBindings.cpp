#include "Bindings.h"
#include "Tensors.h"

#include "Driver/NativeProgram.h"
#include "Support/TemporaryFile.h"
#include "Target/Hexagon/HexagonBackend.h"
#include "runtime/Limits.h"
#include "runtime/Workers.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace mlir::linstock {

static void translateError(const std::exception_ptr &thrown, void *) {
  try {
    std::rethrow_exception(thrown);
  } catch (const runtime::Error &error) {
    PyErr_SetString(error.status == LINSTOCK_VALUE_ERROR    ? PyExc_ValueError
                    : error.status == LINSTOCK_INDEX_ERROR  ? PyExc_IndexError
                    : error.status == LINSTOCK_MEMORY_ERROR ? PyExc_MemoryError
                    : error.status == LINSTOCK_TYPE_ERROR ? PyExc_TypeError
                                                          : PyExc_RuntimeError,
                    error.what());
  }
}

static std::unique_ptr<runtime::Executable> load(NativeProgram &program,
                                                 int threads) {
  std::vector<const void *> constants;
  for (ArrayRef<char> data : valueOrRaise(program.getConstants()))
    constants.push_back(data.data());
  TemporaryFile library;
  raiseIfFailed(library.create(valueOrRaise(program.link())));
  runtime::shareOpenMPThreads();
  return std::make_unique<runtime::Executable>(
      library.path().str(), program.getSignature(), constants, threads);
}

static nb::bytes asBytes(StringRef data) {
  return nb::bytes(data.data(), data.size());
}

static SmallVector<runtime::Argument, 8> asArguments(const nb::list &capsules) {
  SmallVector<runtime::Argument, 8> arguments;
  for (nb::handle capsule : capsules)
    arguments.push_back(asArgument(capsule));
  return arguments;
}

static nb::list run(runtime::Executable &executable, const nb::list &capsules,
                    std::vector<runtime::Timing> *profile) {
  SmallVector<runtime::Argument, 8> arguments = asArguments(capsules);
  std::vector<runtime::Result> results;
  {
    nb::gil_scoped_release released;
    results = executable.run(arguments, profile);
  }
  nb::list list;
  for (auto [result, spec] :
       llvm::zip(results, executable.getSignature().results))
    list.append(asCapsule(std::move(result), spec.dtype));
  return list;
}

void bindExecutable(nb::module_ &m) {
  using namespace runtime;
  nb::register_exception_translator(translateError);

  m.def("measure_limits", [](int threads) {
    shareOpenMPThreads();
    Limits limits = measureLimits(threads);
    return nb::make_tuple(limits.flopsPerSecond / 1e9,
                          limits.bytesPerSecond / 1e9);
  });

  m.def("device_runtime", [] {
    nb::dict files;
    for (auto [name, contents] : hexagon::getDeviceRuntime())
      files[name.str().c_str()] = asBytes(contents);
    return files;
  });

  using Shape = std::vector<int64_t>;
  m.def("check_type", [](const std::string &name, const std::string &dtype,
                         const Shape &shape, const std::string &givenDtype,
                         const Shape &givenShape) {
    checkType({.name = name, .dtype = dtype, .shape = shape},
              {nullptr, givenDtype, givenShape});
  });

  nb::class_<TensorSpec>(m, "TensorSpec")
      .def_ro("name", &TensorSpec::name)
      .def_ro("dtype", &TensorSpec::dtype)
      .def_ro("element_bytes", &TensorSpec::elementBytes)
      .def_ro("shape", &TensorSpec::shape)
      .def_ro("is_written", &TensorSpec::isWritten)
      .def_ro("is_seed", &TensorSpec::isSeed);
  nb::class_<Site>(m, "Site")
      .def_ro("kernel", &Site::kernel)
      .def_ro("lines", &Site::lines);
  nb::class_<Signature>(m, "Signature")
      .def_ro("arguments", &Signature::arguments)
      .def_ro("results", &Signature::results)
      .def_ro("weight_bytes", &Signature::weightBytes)
      .def_ro("sites", &Signature::sites);
  nb::class_<Timing>(m, "Timing")
      .def_ro("site", &Timing::site)
      .def_ro("flops", &Timing::flops)
      .def_ro("bytes", &Timing::bytes)
      .def_ro("seconds", &Timing::seconds);

  auto ofTarget = [](auto member) {
    return [member](const NativeProgram &self) {
      return std::invoke(member, self.getTarget());
    };
  };
  nb::class_<NativeProgram>(m, "Program")
      .def_static("build",
                  [](const Module &linalg, const std::string &target) {
                    return valueOrRaise(NativeProgram::build(linalg, target));
                  })
      .def_prop_ro("signature", &NativeProgram::getSignature,
                   nb::rv_policy::copy)
      .def_prop_ro("runs_on_host", ofTarget(&Target::runsOnHost))
      .def_prop_ro("is_hexagon", ofTarget(&Target::isHexagon))
      .def_prop_ro("cpu", ofTarget(&Target::cpu))
      .def_prop_ro("scratchpad_bytes", ofTarget(&Target::scratchpadBytes))
      .def_prop_ro("has_floats", &NativeProgram::hasFloats)
      .def("llvm",
           [](const NativeProgram &self) {
             return valueOrRaise(self.emit(cpu::Output::LLVM));
           })
      .def("assembly",
           [](const NativeProgram &self) {
             return valueOrRaise(self.emit(cpu::Output::Assembly));
           })
      .def("library",
           [](const NativeProgram &self) {
             return asBytes(valueOrRaise(self.link()));
           })
      .def("object",
           [](const NativeProgram &self) {
             return asBytes(valueOrRaise(self.emit(cpu::Output::Object)));
           })
      .def("emulated",
           [](const NativeProgram &self) {
             return asBytes(valueOrRaise(self.linkForEmulator()));
           })
      .def("constants",
           [](NativeProgram &self) {
             nb::list list;
             for (ArrayRef<char> data : valueOrRaise(self.getConstants()))
               list.append(nb::bytes(data.data(), data.size()));
             return list;
           })
      .def("load", load);

  nb::class_<Executable>(m, "Executable")
      .def_prop_ro("arena_bytes", &Executable::arenaBytes)
      .def("weights",
           [](const Executable &self) {
             return nb::bytes(self.getWeights(),
                              self.getSignature().weightBytes);
           })
      .def("check",
           [](const Executable &self, const nb::list &capsules) {
             self.check(asArguments(capsules));
           })
      .def("run",
           [](Executable &self, const nb::list &capsules) {
             return run(self, capsules, nullptr);
           })
      .def("profile", [](Executable &self, const nb::list &capsules) {
        std::vector<Timing> timings;
        run(self, capsules, &timings);
        return timings;
      });
}

} // namespace mlir::linstock

#include "Bindings.h"
#include "Errors.h"
#include "Tensors.h"

#include "Driver/NativeProgram.h"
#include "Support/TemporaryFile.h"
#include "Target/Hexagon/HexagonBackend.h"
#include "runtime/Workers.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace mlir::linstock {

/// Without a `code` to run, the executable only packs its weights.
static std::unique_ptr<runtime::Executable>
load(NativeProgram &program, const std::optional<nb::bytes> &code,
     int threads) {
  std::vector<const void *> constants;
  for (ArrayRef<char> data : valueOrRaise(program.getConstants()))
    constants.push_back(data.data());
  TemporaryFile library;
  raiseIfFailed(code ? library.create({code->c_str(), code->size()})
                     : library.create(valueOrRaise(program.linkPacker())));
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
  connectErrors();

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
      .def_ro("lines", &Site::lines)
      .def_ro("note", &Site::note);
  nb::class_<Signature>(m, "Signature")
      .def_ro("arguments", &Signature::arguments)
      .def_ro("results", &Signature::results)
      .def_ro("weight_bytes", &Signature::weightBytes)
      .def_ro("sites", &Signature::sites)
      .def_ro("is_parallel", &Signature::isParallel);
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
  auto withOptions = [](auto function) {
    return [function](const Module &linalg, const std::string &target,
                      bool winograd, const std::string &quantize) {
      return valueOrRaise(function(linalg, {target, winograd, quantize}));
    };
  };
  nb::class_<NativeProgram>(m, "Program")
      .def_static("build", withOptions(NativeProgram::build), nb::arg(),
                  nb::arg(), nb::arg("winograd") = true,
                  nb::arg("quantize") = "")
      .def_static("nests", withOptions(NativeProgram::printNests))
      .def("tiles",
           [](const NativeProgram &self) { return self.getTiles().print(); })
      .def_prop_ro("signature", &NativeProgram::getSignature,
                   nb::rv_policy::copy)
      .def_prop_ro("runs_on_host", ofTarget(&Target::runsOnHost))
      .def_prop_ro("is_hexagon", ofTarget(&Target::isHexagon))
      .def_prop_ro(
          "architecture",
          [](const NativeProgram &self) {
            return StringRef(self.getTarget().triple).split('-').first.str();
          })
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
      .def(
          "select_features",
          [](const NativeProgram &self, const std::vector<std::string> &names) {
            return valueOrRaise(cpu::selectFeatures(self.getTarget(), names));
          })
      .def("load", load, nb::arg().none(), nb::arg());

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

// RUN: linstock-opt %s --torch-backend-to-tosa-backend-pipeline | FileCheck %s --check-prefix=WIDE
// RUN: linstock-opt %s --torch-backend-to-tosa-backend-pipeline=narrow-i64 | FileCheck %s --check-prefix=NARROW

// WIDE: specification_version = "1.1.draft", level = "8k", profiles = [pro_fp], extensions = [int64]
// WIDE: tosa.add {{.*}} -> tensor<3xi64>
// NARROW: specification_version=1.0
// NARROW: tosa.add {{.*}} -> tensor<3xi32>
func.func @main(%x: !torch.vtensor<[3],si64>) -> !torch.vtensor<[3],si64> {
  %one = torch.constant.int 1
  %y = torch.aten.add.Tensor %x, %x, %one : !torch.vtensor<[3],si64>, !torch.vtensor<[3],si64>, !torch.int -> !torch.vtensor<[3],si64>
  return %y : !torch.vtensor<[3],si64>
}
